package tasks

import (
	"cmp"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// A proposal is a change that has passed every rule but its gate. Making one changes nothing.
type proposal struct {
	change
	rows []record.Task
	// event is the gate that each row has to pass, in the worktree of doer.
	event config.GateEvent
	doer  directory.Viewpoint
}

// gateNeeds asks for the verdict on the next row that has none, unless an earlier one has been refused.
func (l *lists) gateNeeds(p proposal) call.Needs {
	next := len(p.Call.Verdicts)
	if !l.Settings.Gated(p.event) || next >= len(p.rows) || p.refusal() != nil {
		return call.Needs{}
	}
	gate := call.NewGate(p.event, p.doer.Session, p.doer.Place)
	gate.Task = new(l.Board.View(p.doer.Place, &p.rows[next]))
	gate.Task.ID = cmp.Or(l.Board.Get(gate.Task.ID), &record.Task{}).ID // A new task's id is not certain yet.
	return call.Needs{Gate: gate}
}

// refusal returns the refusal of p's gate, if there is one.
func (p proposal) refusal() error {
	for i, v := range p.Call.Verdicts {
		var e *protocol.Error
		switch {
		case v.TimedOut:
			e = protocol.Errorf(protocol.Refused, "%s", v.Text).Hintf("try again, or ask the owner to raise gate_timeout")
		case v.Refused:
			e = protocol.Errorf(protocol.Refused, "the %s gate refused: %s", p.event, cmp.Or(v.Text, "it gave no reason")).Hintf("mend that, and try again")
		default:
			continue
		}
		return protocol.InPlan(e, i, len(p.rows))
	}
	return nil
}

// judge returns the refusal of p's gate. If there is none, it passes the gate's warnings on.
func (p proposal) judge() error {
	for _, v := range p.Call.Verdicts {
		p.Warn(v.Text)
	}
	return p.refusal()
}
