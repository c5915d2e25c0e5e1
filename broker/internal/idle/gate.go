package idle

import (
	"cmp"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/internal/config"
)

func (t *Turns) startGate(x *directory.Session) {
	if turn := t.turn(x); turn.gate == nil && t.deps.Settings.Gated(config.SessionIdle) {
		turn.gate = &Gate{call.NewGate(config.SessionIdle, x, x.Place), x}
		t.gates = append(t.gates, turn.gate)
	}
	t.storeJudging(x)
}

// storeJudging stores whether a gate is judging x's turn, so that a restart can take that up.
func (t *Turns) storeJudging(x *directory.Session) {
	turn := t.turn(x)
	t.edit(x, func(row *record.Turn) {
		row.Judging, row.Reply = turn.gate != nil, ""
		if row.Judging && len(t.deps.Mail.Owed(x)) > 0 {
			row.Reply = turn.reply
		}
	})
}

func (t *Turns) resumeGates() {
	for _, x := range t.deps.Directory.All() {
		if row := t.row(x); row.Judging {
			t.ended(agents.TurnEnd{Session: x, Finished: true, Reply: row.Reply})
		}
	}
}

// TakeGates returns the idle gates that are to be run.
func (t *Turns) TakeGates() []*Gate { return step.Take(&t.gates) }

// Judged takes the verdict of an idle gate, unless the agent has moved on since.
func (t *Turns) Judged(g *Gate, v call.Verdict) {
	x := g.session
	if turn := t.turns[x]; turn == nil || turn.gate != g {
		return
	}
	t.turn(x).gate = nil
	t.storeJudging(x)
	t.deps.Mail.Recheck(x)
	switch {
	case !v.Refused:
		t.edit(x, func(row *record.Turn) { row.Sendbacks = 0 })
		t.Passed.Raise(x)
	case t.row(x).Sendbacks < MaxSendbacks:
		t.edit(x, func(row *record.Turn) { row.Sendbacks++ })
		t.turn(x).neglected = nil // It may yet answer.
		t.deps.Mail.Notices.Tell(x, "The session_idle gate of this repository sends you back to work:\n"+cmp.Or(v.Text, "It gave no reason."))
	default:
		t.deps.Alerts.Raise(alert.GateUnmet, x, nil)
	}
}
