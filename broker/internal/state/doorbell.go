package state

import (
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

const (
	// maxRings is how many rings may go unanswered before relay waits for new mail.
	maxRings = 3
	// ringBatch is how long a ring to an idle agent also stands for mail that follows it.
	ringBatch = 5 * time.Second
	// ringsKept bounds the rings that a message lists.
	ringsKept = 8
)

// bell is the state of an agent's doorbell since it last read its mail.
type bell struct {
	// news is set by new mail, and rested when the agent goes idle.
	news, rested bool
	// unanswered counts the rings since the last new mail. The latest was at rungAt.
	unanswered int
	rungAt     time.Time
	// dropped counts the rings for mail that was begun and not finished.
	dropped int
	// due is set while a ring waits for a hook to carry it.
	due bool
}

// Ring asks for an agent's doorbell to be rung. Report the outcome to Rang.
type Ring struct {
	Session record.SessionID
	Agent   record.Agent
	Unread  int
	Serial  uint64

	messages []*record.Message
	asOf     uint64
	done     func(protocol.RingResult, error)
}

func (s *State) offered(x *session) []*record.Message {
	var rows []*record.Message
	for _, m := range x.inbox {
		if s.onOffer(m) {
			rows = append(rows, m.Message)
		}
	}
	return rows
}

// considerRinging rings once for a batch of mail, and again each time the agent
// goes idle without reading it.
func (s *State) considerRinging(x *session) {
	b := &x.bell
	news, rested := b.news, b.rested
	b.news, b.rested = false, false
	if !slices.ContainsFunc(x.inbox, s.onOffer) {
		b.unanswered = 0 // The mail that was rung for is gone, so that ring stands for no other.
		return
	}
	if !news && !rested || !x.liveAgent() || s.reach(x) == protocol.ReachOff {
		return
	}
	if news && b.unanswered > 0 && b.unanswered < maxRings && !rested &&
		(x.Agent.State != protocol.Idle || s.now.Sub(b.rungAt) < ringBatch) {
		b.unanswered = 1
		return
	}
	if news {
		b.unanswered = 0
	}
	switch {
	case b.unanswered >= maxRings:
	case b.unanswered > 0 && x.Agent.Gated: // A held ring is not lost, and each one asks the user again.
	case x.Agent.Inbox == "":
		b.due = true
	default:
		s.dispatch(x, s.ring(x))
	}
}

// owesHookRing reports whether x's next hook is to carry a doorbell. Taking an
// answer silences the bell, so where only hooks ring, mail may be left that no ring stands for.
// A hook is no way round a host's gate.
func (s *State) owesHookRing(x *session) bool {
	unrung := x.Agent.Inbox == "" && x.bell.unanswered == 0 && s.reach(x) != protocol.ReachOff
	return (x.bell.due || unrung) && !x.Agent.Gated && !x.Agent.OneShot && slices.ContainsFunc(x.inbox, s.onOffer)
}

func (s *State) ring(x *session) *Ring {
	s.bells++
	x.bell.unanswered++
	x.bell.rungAt, x.bell.due = s.now, false
	messages := s.offered(x)
	return &Ring{Session: x.ID, Agent: x.Agent, Unread: len(messages), Serial: s.bells, messages: messages, asOf: s.changes.messages}
}

// Rang records what came of a ring. After a failure, the agent's next hook
// carries the doorbell instead.
func (s *State) Rang(r *Ring, failure error) {
	outcome := "rung"
	x := s.session(r.Session)
	switch {
	case failure != nil:
		outcome = "failed: " + failure.Error()
		if x != nil {
			x.bell.due = true
		}
	case r.Agent.Gated:
		outcome = "rung, but the host holds it until crossSessionInbound is accept"
	}
	s.noteRing(r, outcome)
	if r.done != nil && x != nil {
		r.done(protocol.RingResult{Name: x.Name, Unread: r.Unread, Rung: failure == nil, Outcome: outcome}, nil)
	} else if r.done != nil {
		r.done(protocol.RingResult{}, protocol.Errorf(protocol.Gone, "the session was forgotten"))
	}
}

func (s *State) noteRing(r *Ring, outcome string) {
	for _, rung := range r.messages {
		latest, _ := s.changes.since(r.asOf, rung.ID)
		if m := s.message(rung.ID); m != nil {
			latest = m.Message
		}
		if latest != nil {
			row := *latest
			kept := row.Rings[max(0, len(row.Rings)+1-ringsKept):]
			row.Rings = append(slices.Clone(kept), record.Ring{At: s.now.UnixNano(), Outcome: outcome})
			s.putMessage(row)
		}
	}
}

// RingByHand rings an agent again, however often it has been rung.
func (s *State) RingByHand(c *Call, req protocol.NameRequest, done func(protocol.RingResult, error)) {
	x, err := s.target(c, "ring", false, req.Name)
	if err != nil {
		done(protocol.RingResult{}, err)
		return
	}
	result := protocol.RingResult{Name: x.Name, Unread: len(s.offered(x))}
	switch {
	case !x.agent():
		err = protocol.Errorf(protocol.Usage, "%s is a shell, and only agents have doorbells", x.Name).Hintf("a shell reads with relayctl recv")
	case !x.liveAgent():
		err = protocol.Errorf(protocol.Gone, "%s is offline", x.Name).Hintf("it is rung when it starts again")
	case x.Agent.OneShot:
		result.Outcome = "not rung: it is a one-shot run"
	case result.Unread == 0:
		result.Outcome = "not rung: it has no unread mail"
	case x.Agent.Inbox == "":
		x.bell = bell{due: true}
		result.Outcome = "it cannot be woken, and will be told on its next turn"
	default:
		x.bell = bell{}
		r := s.ring(x)
		r.done = done
		s.dispatch(x, r)
		return
	}
	done(result, err)
}

// waiting says why a pending message has not been read.
func (s *State) waiting(m *message) string {
	x := s.session(m.To.ID)
	switch {
	case machineOf(m.To) != "":
		return s.farWaiting(m.Message)
	case s.requestedBy(m.Message) != nil && x.Helper.Fork:
		return "held: asks to start a " + string(x.Helper.Host) + " helper, with its uncommitted changes"
	case s.requestedBy(m.Message) != nil:
		return "held: asks to start a " + string(x.Helper.Host) + " helper"
	case m.State == envelope.Held:
		return "held for approval"
	case x != nil && x.starting():
		return "its helper is starting, and may have a question for you"
	case m.lease != nil:
		return "being read"
	case x == nil:
		return "its session was lost with a damaged store"
	case x.Gone:
		return "its worktree was removed"
	case m.RetryAt > s.now.UnixNano():
		return "its reader failed; will be tried again"
	case !x.liveAgent():
		return string(x.state())
	case x.Agent.OneShot:
		return "a one-shot run, which is not rung"
	case x.Agent.State == protocol.NeedsInput:
		return "needs input"
	case x.Agent.State == protocol.Busy:
		return "busy"
	case x.bell.unanswered >= maxRings:
		return "ringing given up"
	case x.Agent.Gated:
		return "doorbell held by its host"
	case x.bell.due || x.bell.unanswered == 0:
		return "waits for its next turn"
	}
	return "rung, not yet read"
}
