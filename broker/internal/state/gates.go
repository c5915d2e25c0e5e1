package state

import (
	"cmp"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// maxSendbacks is how many times running an idle gate may send an agent back to work.
const maxSendbacks = 3

// Gate asks for the owner's command for an event to be run, if the repository has one.
// As JSON it is that command's input.
type Gate struct {
	Event    config.GateEvent `json:"event"`
	Session  string           `json:"session"`
	Worktree string           `json:"worktree"`
	Task     *protocol.Task   `json:"task,omitzero"`
	Group    uint64           `json:"-"`

	session *session
}

// Verdict is what a gate said. Text is a refusal's reason, or else a warning.
type Verdict struct {
	Refused bool
	// TimedOut is set when it said nothing in time.
	TimedOut bool
	Text     string
}

func (s *State) gate(event config.GateEvent, x *session, place identity.Place) *Gate {
	if !s.settings.Gated(event) {
		return nil
	}
	if x.Boxed {
		place.Path = "" // Its files may be the box's own work, which must not run outside it.
	}
	return &Gate{Event: event, Session: x.Name, Worktree: place.Path, Group: place.Group(), session: x}
}

// passGate needs a verdict on a task as it would be, and then acts on it.
func (s *State) passGate(c *Call, event config.GateEvent, x *session, place identity.Place, t *record.Task) (warning string, err error) {
	switch g := s.gate(event, x, place); {
	case g == nil:
		return "", nil
	case c.Verdict == nil:
		g.Task = new(s.taskView(place, t))
		return "", &Need{Gate: g}
	case c.Verdict.TimedOut:
		return "", protocol.Errorf(protocol.Refused, "%s", c.Verdict.Text).Hintf("try again, or ask the owner to raise gate_timeout")
	case c.Verdict.Refused:
		return "", protocol.Errorf(protocol.Refused, "the %s gate refused: %s", event, cmp.Or(c.Verdict.Text, "it gave no reason")).Hintf("mend that, and try again")
	}
	return c.Verdict.Text, nil
}

// Judged takes the verdict of an idle gate, unless the agent has moved on since.
func (s *State) Judged(g *Gate, v Verdict) {
	x := g.session
	if x.turn.gate != g {
		return
	}
	x.turn.gate = nil
	s.noteJudging(x)
	s.agenda.inboxes = append(s.agenda.inboxes, x)
	guard := x.guard
	switch {
	case !v.Refused:
		guard.Sendbacks = 0
	case guard.Sendbacks < maxSendbacks:
		guard.Sendbacks++
		for _, m := range x.owed {
			m.neglected = false
		}
		s.tell(x, "The session_idle gate of this repository sends you back to work:\n"+cmp.Or(v.Text, "It gave no reason."))
	default:
		s.notice(NoticeGateUnmet, x, nil)
	}
	if guard != x.guard {
		s.putGuard(guard)
	}
}
