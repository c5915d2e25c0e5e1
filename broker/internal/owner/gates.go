// Package owner runs the shell commands from the owner's settings: gates, and notify_command.
// Without a notify_command, it notifies the owner on the desktop.
// What a command is about goes in on its standard input, never into its command line.
package owner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/rs/zerolog"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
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

// command prepares a script to run in dir, with input as one line of JSON.
func command[T any](script, dir string, input T) (*job.Job, error) {
	line, err := json.Marshal(input, jsontext.AllowInvalidUTF8(true))
	j := job.New(script)
	j.Cmd.Dir, j.Cmd.Stdin = dir, bytes.NewReader(append(line, '\n'))
	return j, err
}

// Gates runs gates. It is safe for concurrent use.
type Gates struct {
	settings *config.Settings
	places   *identity.Cache
	// home is where a gate runs that has no worktree.
	home string
	log  zerolog.Logger
	// running has a token for each gate that is.
	running chan struct{}
}

// NewGates returns the gates of the settings.
func NewGates(settings *config.Settings, places *identity.Cache, home string, log zerolog.Logger) *Gates {
	return &Gates{settings: settings, places: places, home: home, log: log, running: make(chan struct{}, maxGates)}
}

// Run runs the commands that the settings have for a gate's repository, until one refuses. The verdict means nothing if ctx has ended.
func (gs *Gates) Run(ctx context.Context, g *call.Gate) (v call.Verdict) {
	for _, gates := range gs.settings.Gates {
		script := gates.Command(g.Event)
		if place, _ := gs.places.Locate(gates.Repo); script == "" || place.Group() != g.Group {
			continue
		}
		v = cmp.Or(gs.runOne(ctx, g, script), v)
		if v.Refused || v.TimedOut {
			break
		}
	}
	return v
}

func (gs *Gates) runOne(ctx context.Context, g *call.Gate, script string) (v call.Verdict) {
	select {
	case <-ctx.Done():
		return call.Verdict{TimedOut: true}
	case gs.running <- struct{}{}:
		defer func() { <-gs.running }()
	}
	ctx, cancel := context.WithTimeout(ctx, gs.settings.GateTimeout)
	defer cancel()
	reason := &job.Tail{Limit: reasonBytes}
	j, err := command(script, cmp.Or(g.Worktree, gs.home), g)
	if err == nil {
		j.Cmd.Stderr = reason
		err = j.Run(ctx)
	}
	switch exit, _ := errors.AsType[*exec.ExitError](err); {
	case err == nil:
		return v
	case ctx.Err() != nil:
		v = call.Verdict{TimedOut: true, Text: fmt.Sprintf("the %s gate did not end within %s", g.Event, gs.settings.GateTimeout)}
	case exit != nil && exit.ExitCode() == refusalStatus:
		return call.Verdict{Refused: true, Text: strings.TrimSpace(envelope.Mend(reason.String()))}
	default:
		v.Text = fmt.Sprintf("the %s gate failed (%v), and only exit status 2 refuses", g.Event, err)
	}
	gs.log.Warn().Msg(v.Text)
	return v
}

// Misplaced returns the repo paths in the settings that do not exist.
func (gs *Gates) Misplaced() (paths []string) {
	for _, gates := range gs.settings.Gates {
		if _, err := gs.places.Locate(gates.Repo); err != nil {
			paths = append(paths, gates.Repo)
		}
	}
	return paths
}
