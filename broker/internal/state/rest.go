package state

import (
	"slices"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// A restWatcher waits for a session to come to rest.
type restWatcher struct {
	wait
	done func(protocol.Rest, error)
}

// Wait answers once a session has read its mail and gone idle, needs input, or has exited.
func (s *State) Wait(c *Call, req protocol.WaitRequest, done func(protocol.Rest, error)) {
	caller, x, err := s.waitTarget(c, req.Name)
	if err != nil {
		done(protocol.Rest{}, err)
		return
	}
	rest := protocol.Rest{Name: s.addressOf(where(c, caller), x), Outcome: restOf(x)}
	switch {
	case rest.Outcome != protocol.RestLater:
	case req.Notify:
		err = s.subscribe(caller, x)
	case s.closesCircle(caller, x):
		err = errDeadlock(x)
	default:
		if err = checkWaits(caller); err == nil {
			w := &restWatcher{done: done}
			w.wait = wait{
				call: c, session: caller,
				unlink: func() { x.watchers = without(x.watchers, w) },
				fail:   func(err error) { done(protocol.Rest{}, err) },
			}
			s.park(&w.wait)
			s.block(&w.wait, x)
			x.watchers = append(x.watchers, w)
			s.limit(&w.wait, req.Timeout, func() error {
				return protocol.Errorf(protocol.Timeout, "the time ran out before %s was done; it is %s, with %d unread", rest.Name, x.state(), len(s.offered(x))).Hintf("relayctl queues shows what it has not read")
			})
			return
		}
	}
	done(rest, err)
}

func (s *State) waitTarget(c *Call, address string) (caller, x *session, err error) {
	if caller, err = s.actor(c); err == nil {
		x, err = s.local(c, caller, address)
	}
	switch {
	case err != nil:
	case x == caller:
		err = protocol.Errorf(protocol.SelfMessage, "%s is your own session, so the wait would never end", x.Name)
	case !s.reaches(caller, x):
		err = errReach(caller, s.reach(caller))
	}
	return caller, x, err
}

// subscribe has x's next rest told to caller, once however often it asks.
func (s *State) subscribe(caller, x *session) error {
	if slices.Contains(x.Notify, caller.ID) {
		return nil
	}
	if err := s.checkAllowance(caller); err != nil {
		return err
	}
	s.spend(caller)
	row := *x.Session
	row.Notify = append(slices.Clone(row.Notify), caller.ID)
	s.putSession(row)
	return nil
}

func restOf(x *session) protocol.RestOutcome {
	switch state := x.state(); {
	case x.starting():
	case state == protocol.Offline:
		return protocol.RestExited
	case state == protocol.NeedsInput:
		return protocol.RestNeedsInput
	case state != protocol.Busy && !x.turn.reading && x.turn.gate == nil &&
		!slices.ContainsFunc(x.inbox, func(m *message) bool { return m.State == envelope.Queued }):
		return protocol.RestIdle
	}
	return protocol.RestLater
}

// checkRest tells those who wait on x, if it has come to rest.
func (s *State) checkRest(x *session) {
	if len(x.watchers)+len(x.Notify) == 0 || s.session(x.ID) == nil {
		return
	}
	outcome := restOf(x)
	if outcome == protocol.RestLater {
		return
	}
	for _, w := range slices.Clone(x.watchers) {
		s.unpark(&w.wait)
		w.done(protocol.Rest{Name: s.addressOf(where(w.call, w.session), x), Outcome: outcome}, nil)
	}
	s.notifyRest(x, outcome)
}

func (s *State) notifyRest(x *session, outcome protocol.RestOutcome) {
	for _, id := range x.Notify {
		if to := s.session(id); to != nil {
			s.tell(to, protocol.Rest{Name: s.addressOf(to.Place, x), Outcome: outcome}.Summary()+".")
		}
	}
	if row := *x.Session; len(row.Notify) > 0 {
		row.Notify = nil
		s.putSession(row)
	}
}

// tell sends x a message from relay itself. It leaves x's depth alone, and joins any that is unread.
func (s *State) tell(x *session, text string) {
	text = envelope.Prefix(text, s.settings.MaxMessageBytes)
	row := record.Message{
		ID: s.marks.Message + 1, From: record.Party{Name: string(envelope.Relay)}, FromKind: envelope.Relay, To: party(x), State: envelope.Queued,
		Hop: 1, Prompts: x.guard.Prompts, SentAt: s.now.UnixNano(), ExpiresAt: s.now.Add(s.settings.MessageTTL).UnixNano(),
	}
	if last := s.pairs[pairOf(&row)].slot(); last != nil && last.lease == nil && s.fits(last, text) {
		row, text = joined(*last.Message, row), last.text+"\n"+text
	}
	row.Bytes, x.bell.news = len(text), true
	s.putMessage(row)
	s.putText(row.ID, text)
}
