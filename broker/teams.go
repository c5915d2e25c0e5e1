package broker

import (
	"strings"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/broker/internal/hostwatch"
	"github.com/relay/relay/broker/internal/launch"
	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

func (r request) addTask(req protocol.TaskAddRequest) (task protocol.Task, err error) {
	if req.Title, err = protocol.CleanText(req.Title, r.Settings.MaxMessageBytes); err != nil {
		return task, err
	}
	return atOnce((*state.State).AddTask)(r, req)
}

func (r request) finishTask(req protocol.TaskDoneRequest) (task protocol.Task, err error) {
	if req.Result, err = protocol.OptionalText(req.Result, r.Settings.MaxMessageBytes); err != nil {
		return task, err
	}
	return atOnce((*state.State).FinishTask)(r, req)
}

func (r request) spawn(req protocol.SpawnRequest) (helper protocol.Helper, err error) {
	if err := hostwatch.CheckHelperHost(req.Host); err != nil {
		return helper, err
	}
	if req.Prompt, err = protocol.OptionalText(req.Prompt, r.Settings.MaxMessageBytes); err != nil {
		return helper, err
	}
	if r.failed.Err() != nil {
		return helper, r.storageError()
	}
	r.lookAtHelpers() // One that has just ended does not count toward a limit.
	return inTime((*state.State).Spawn)(r, req)
}

// lastWords makes an agent's last reply fit for an answer, and says so if it has to cut it.
func lastWords(reply string, limit int) string {
	const cut = "\n[The rest of this reply is too long for a message.]"
	if reply = strings.TrimSpace(envelope.Mend(reply)); len(reply) > limit {
		return envelope.Prefix(envelope.Prefix(reply, max(0, limit-len(cut)))+cut, limit)
	}
	return reply
}

// launch takes a helper from wherever its launch had got to, even under an earlier broker.
func (e *engine) launch(row *record.Session, resumed bool) {
	var err error
	if row.Place.ID == 0 {
		if err = launch.AddWorktree(e.running, row.Helper, resumed); err == nil {
			c := &state.Call{Caller: protocol.Caller{Dir: row.Helper.Path}}
			e.place(c)
			if _, err := query(e.loop, func(s *state.State) bool { s.Placed(row.ID, c); return true }); err != nil {
				return
			}
		}
	}
	var pane identity.Process
	terminal := e.terminal(row)
	if err == nil {
		pane, err = terminal.Open(e.running, row.Helper)
	}
	if e.running.Err() == nil {
		e.loop.post(func(s *state.State) { s.Launched(row.ID, pane, terminal.Attach(), err) })
	}
}

func (e *engine) terminal(row *record.Session) launch.Terminal {
	return launch.NewTerminal(e.home, e.Socket, row)
}

// lookAtHelpers notices a helper whose program has ended, whether or not it ever reported.
func (e *engine) lookAtHelpers() {
	for _, row := range *e.loop.helpers.Load() {
		if row.Helper.Stage == protocol.HelperStarted && !row.Helper.Pane.Alive() {
			e.loop.post(func(s *state.State) { s.HelperEnded(row.ID) })
		}
	}
}
