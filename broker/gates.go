package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/job"
)

const (
	// maxGates bounds the gates that run at once. The others wait, which does not count toward their time limit.
	maxGates = 8
	// reasonBytes is how much of a gate's standard error goes back to the session: its end.
	reasonBytes = 4 << 10
	// refusalStatus is the one exit status with which a gate refuses.
	refusalStatus = 2
)

// judge runs the commands that the settings have for a gate's repository, until one refuses.
func (e *engine) judge(g *state.Gate) (v state.Verdict) {
	for _, gates := range e.Settings.Gates {
		script := gates.Command(g.Event)
		if place, _ := e.atlas.Locate(gates.Repo); script == "" || place.Group() != g.Group {
			continue
		}
		if next := e.runGate(g, script); next != (state.Verdict{}) {
			v = next
		}
		if v.Refused || v.TimedOut {
			break
		}
	}
	return v
}

func (e *engine) runGate(g *state.Gate, script string) state.Verdict {
	select {
	case <-e.running.Done():
		return state.Verdict{TimedOut: true}
	case e.gates <- struct{}{}:
		defer func() { <-e.gates }()
	}
	ctx, cancel := context.WithTimeout(e.running, e.Settings.GateTimeout)
	defer cancel()
	input, err := json.Marshal(g, jsontext.AllowInvalidUTF8(true))
	j, reason := e.command(script, input), &job.Tail{Limit: reasonBytes}
	j.Cmd.Dir, j.Cmd.Stderr = cmp.Or(g.Worktree, j.Cmd.Dir), reason
	err = errors.Join(err, j.Run(ctx))
	var v state.Verdict
	switch exit, _ := errors.AsType[*exec.ExitError](err); {
	case ctx.Err() != nil:
		v = state.Verdict{TimedOut: true, Text: fmt.Sprintf("the %s gate did not end within %s", g.Event, e.Settings.GateTimeout)}
	case exit != nil && exit.ExitCode() == refusalStatus:
		return state.Verdict{Refused: true, Text: strings.TrimSpace(envelope.Mend(reason.String()))}
	case err == nil:
		return v
	default:
		v.Text = fmt.Sprintf("the %s gate failed (%v), and only exit status 2 refuses", g.Event, err)
	}
	e.Log.Warn().Msg(v.Text)
	return v
}

// misplacedGates returns the repo paths in the settings that do not exist.
func (e *engine) misplacedGates() (paths []string) {
	for _, gates := range e.Settings.Gates {
		if _, err := e.atlas.Locate(gates.Repo); err != nil {
			paths = append(paths, gates.Repo)
		}
	}
	return paths
}
