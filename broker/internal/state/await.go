package state

import (
	"slices"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// MaxWaits bounds the requests that one connection may have open, and the waits of one session.
const MaxWaits = 1024

// A follower is a sender that stays for its message to be read or answered.
type follower struct {
	wait
	sent  envelope.ID
	until protocol.Until
	// id is the message followed: the one sent, and then its answer.
	id envelope.ID
	// from and to bound the answer within that message's text.
	from, to int
	// done is nil until an Await collects. Meanwhile over, outcome and err keep the result.
	done    func(envelope.Message, error)
	over    bool
	outcome envelope.Message
	err     error
}

// reserve starts a sender's wait in the step that accepts its message, so that
// neither a quick answer nor a question coming the other way can miss it.
func (s *State) reserve(c *Call, from *session, m *record.Message, until protocol.Until) {
	if old := c.Conn.follows[c.Token]; old != nil && !old.over {
		s.failWait(&old.wait, errAbandoned)
	}
	if c.Conn.follows == nil {
		c.Conn.follows = map[uint64]*follower{}
	}
	c.Conn.follows[c.Token] = s.follow(c, from, m, until)
}

func (s *State) follow(c *Call, from *session, m *record.Message, until protocol.Until) *follower {
	f := &follower{sent: m.ID, id: m.ID, until: until}
	f.wait = wait{
		call: c, session: from,
		unlink: func() { leave(s.followers, f.id, f) },
		fail:   func(err error) { f.conclude(envelope.Message{}, err) },
	}
	if until == protocol.UntilAnswered {
		f.question = m.ID
	}
	s.park(&f.wait)
	s.block(&f.wait, s.session(m.To.ID))
	s.followers[m.ID] = append(s.followers[m.ID], f)
	s.agenda.followed = append(s.agenda.followed, m)
	return f
}

func (f *follower) conclude(outcome envelope.Message, err error) {
	f.over, f.outcome, f.err = true, outcome, err
	if f.done != nil {
		f.done(outcome, err)
	}
}

// Await collects a wait that a send began, or begins one afresh, as after a restart.
func (s *State) Await(c *Call, req protocol.AwaitRequest, done func(envelope.Message, error)) {
	f := c.Conn.follows[c.Token]
	if f != nil && f.sent == req.ID && !c.dead() {
		delete(c.Conn.follows, c.Token)
	} else {
		var err error
		if f, err = s.refollow(c, req); err != nil {
			done(envelope.Message{}, err)
			return
		}
	}
	if f.done = done; f.over {
		done(f.outcome, f.err)
		return
	}
	s.limit(&f.wait, req.Timeout, func() error {
		hint := "it stays queued; relayctl cancel " + req.ID.String() + " withdraws it"
		if f.until == protocol.UntilAnswered {
			hint = "the question stands, and a late answer arrives as an ordinary message"
		}
		return protocol.Errorf(protocol.Timeout, "%s was not %s in time", req.ID, f.until).About(req.ID).Hintf("%s", hint)
	})
}

func (s *State) refollow(c *Call, req protocol.AwaitRequest) (*follower, error) {
	x, err := s.actor(c)
	if err != nil {
		return nil, err
	}
	m, err := s.visible(c, x, req.ID)
	switch {
	case err != nil:
		return nil, err
	case req.Until != protocol.UntilRead && req.Until != protocol.UntilAnswered:
		return nil, protocol.Errorf(protocol.Usage, `until is "read" or "answered"`)
	case m.From.ID != x.ID:
		return nil, protocol.Errorf(protocol.Forbidden, "%s is not your message", m.ID)
	}
	if err := checkWaits(x); err != nil {
		return nil, err
	}
	c.renew = req.Renew
	s.releaseUnseen(c, x)
	if to := s.session(m.To.ID); to != nil && (req.Until == protocol.UntilAnswered && m.Answer == 0 || m.State.Pending()) && s.closesCircle(x, to) {
		return nil, errDeadlock(to)
	}
	return s.follow(c, x, m, req.Until), nil
}

func (s *State) askerWaits(question envelope.ID) bool {
	return slices.ContainsFunc(s.followers[question], func(f *follower) bool { return f.until == protocol.UntilAnswered })
}

func (s *State) tellFollowers(m *record.Message) {
	if live := s.message(m.ID); live != nil {
		m = live.Message
	} else if m.State.Pending() {
		return // A later row of it is on the agenda.
	}
	for _, f := range slices.Clone(s.followers[m.ID]) {
		if err := s.advance(f, m); err != nil {
			s.failWait(&f.wait, err)
		}
	}
}

// advance concludes f if the row m of the message that it follows allows.
func (s *State) advance(f *follower, m *record.Message) (err error) {
	if f.id == f.sent && f.until == protocol.UntilAnswered && m.Answer != 0 {
		leave(s.followers, f.id, f)
		f.id, f.from, f.to = m.Answer, m.AnswerFrom, m.AnswerTo
		s.block(&f.wait, nil)
		s.followers[f.id] = append(s.followers[f.id], f)
		if m, err = s.visibleAnswer(f); err != nil {
			return err
		}
	}
	var text string
	shared := f.id != f.sent && f.to-f.from < m.Bytes
	switch {
	case m.State == envelope.Refused:
		return farRefusal(m)
	case !m.State.Pending() && !m.State.Read():
		return protocol.Errorf(endCode(m), "%s ended unread", m.ID).About(m.ID)
	case m.State == envelope.Held, f.id == f.sent && (f.until == protocol.UntilAnswered || !m.State.Read()):
		return nil
	case f.id != f.sent:
		if text, err = s.textOf(f.call, m); err != nil {
			return err
		}
		if live := s.message(m.ID); shared {
			text = text[min(f.from, len(text)):min(f.to, len(text))]
		} else if live != nil && m.State.Pending() && live.lease == nil {
			s.hand(f.call, f.session, []*message{live}, true)
		}
	}
	s.unpark(&f.wait)
	outcome := s.shown(f.call, f.session, m, text)
	if shared {
		// The asker gets only its answer, with a mark that acknowledges nothing: the rest is still unread.
		outcome.ReplyTo, outcome.Answers, outcome.Appends, outcome.Bytes = f.sent, nil, 0, len(text)
	}
	f.conclude(outcome, nil)
	return nil
}

func (s *State) visibleAnswer(f *follower) (*record.Message, error) {
	m, err := s.lookup(f.call, f.id)
	if err == nil && m == nil {
		err = protocol.Errorf(protocol.UnknownMessage, "the answer %s has left the history", f.id)
	}
	return m, err
}

// endCode returns the error code for a message that ended unread. The codes
// are spelled as the states are.
func endCode(m *record.Message) protocol.Code {
	if m.State == "" {
		return protocol.UnknownMessage
	}
	return protocol.Code(m.State)
}
