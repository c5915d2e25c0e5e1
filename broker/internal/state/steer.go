package state

import (
	"slices"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// Cancel withdraws an unread message: the owner any, and an agent its own.
func (s *State) Cancel(c *Call, req protocol.IDRequest) (envelope.Message, error) {
	x, err := s.inspector(c)
	if err != nil {
		return envelope.Message{}, err
	}
	row, err := s.visible(c, x, req.ID)
	switch {
	case err != nil:
	case x != nil && x.agent() && row.From.ID != x.ID:
		err = protocol.Errorf(protocol.Forbidden, "%s was sent to you, and only its sender or the owner can withdraw it", row.ID)
	case row.State == envelope.Cancelled, row.Cancelling && c.Checked && !row.State.Pending():
	case !row.State.Pending():
		err = protocol.Errorf(protocol.Refused, "%s is already %s, so it cannot be withdrawn", row.ID, row.State).About(row.ID).
			Hintf("send a correction instead")
	case machineOf(row.To) != "" && !c.Checked:
		err = &Need{Machine: machineOf(row.To)}
	case machineOf(row.To) != "" && s.machine != "" && c.Absent == nil:
		row = s.askToCancel(s.message(row.ID))
	case machineOf(row.To) != "":
		s.askToCancel(s.message(row.ID)) // Nobody can answer that now, but somebody may come.
		row = s.end(s.message(row.ID), envelope.Cancelled)
	case s.message(row.ID).lease != nil:
		err = protocol.Errorf(protocol.InFlight, "%s is being read at this moment, so it cannot be withdrawn", row.ID).About(row.ID).
			Hintf("send a correction instead")
	default:
		row = s.end(s.message(row.ID), envelope.Cancelled)
	}
	if err != nil {
		return envelope.Message{}, err
	}
	return s.withText(c, x, row)
}

// withText shows a message. If its text is only in history by now, the call
// comes again, so whatever it has done must be safe to ask for twice.
func (s *State) withText(c *Call, x *session, row *record.Message) (envelope.Message, error) {
	text, err := s.textOf(c, row)
	if err != nil {
		return envelope.Message{}, err
	}
	return s.shown(c, x, row, text), nil
}

// Approve lets a held message through. If that asks for a helper, it answers once the helper runs.
func (s *State) Approve(c *Call, req protocol.ApproveRequest, done func(envelope.Message, error)) {
	x, row, err := s.held(c, "approve", req.ID, envelope.Queued)
	switch {
	case err != nil:
		done(envelope.Message{}, err)
	case row.State != envelope.Held:
		done(s.withText(c, x, row))
	case req.Bytes != 0 && req.Bytes != row.Bytes:
		done(envelope.Message{}, protocol.Errorf(protocol.Refused, "text has joined %s since you saw it", row.ID).Hintf("read it again first"))
	case s.requestedBy(row) != nil:
		helper, m := s.requestedBy(row), s.message(row.ID)
		text := m.text
		s.grant(helper)
		s.awaitLaunch(c, nil, helper, 0, func(err error) { done(s.shown(c, x, m.Message, text), err) })
	default:
		next := *row
		next.State = envelope.Queued
		if to := s.session(row.To.ID); to != nil {
			to.bell.news = true
		}
		done(s.withText(c, x, s.putMessage(next)))
	}
}

// Deny ends a held message.
func (s *State) Deny(c *Call, req protocol.IDRequest) (envelope.Message, error) {
	x, row, err := s.held(c, "deny", req.ID, envelope.Denied)
	if err != nil {
		return envelope.Message{}, err
	}
	if row.State == envelope.Held {
		row = s.end(s.message(row.ID), envelope.Denied)
	}
	return s.withText(c, x, row)
}

// held returns a message that is held, or is already as the owner wants it.
func (s *State) held(c *Call, command string, id envelope.ID, wanted envelope.State) (*session, *record.Message, error) {
	x, err := s.owner(c, command, wanted == envelope.Queued)
	if err != nil {
		return nil, nil, err
	}
	row, err := s.visible(c, x, id)
	if err == nil && machineOf(row.To) != "" {
		return nil, nil, protocol.Errorf(protocol.Usage, "%s is for another machine, and only the owner there can %s it", id, command)
	}
	if err == nil && row.State != envelope.Held && row.State != wanted {
		err = protocol.Errorf(protocol.Usage, "%s is %s, not held", id, row.State).About(id).Hintf("relayctl queues shows what is held")
	}
	return x, row, err
}

// target returns the session that one of the owner's commands is about.
func (s *State) target(c *Call, command string, loosens bool, address string) (*session, error) {
	caller, err := s.owner(c, command, loosens)
	if err != nil {
		return nil, err
	}
	return s.local(c, caller, address)
}

// Resume lets a stopped session go on, as a person's prompt would.
func (s *State) Resume(c *Call, req protocol.NameRequest) (protocol.Session, error) {
	x, err := s.target(c, "resume", true, req.Name)
	if err != nil {
		return protocol.Session{}, err
	}
	s.refresh(x)
	return s.sessionView(c.Place, nil, x), nil
}

// Policy sets what a session takes in and whom it may reach.
func (s *State) Policy(c *Call, req protocol.PolicyRequest) (protocol.Session, error) {
	if req.Inbound != "" && req.Inbound != protocol.PolicyDefault && !req.Inbound.Valid() {
		return protocol.Session{}, protocol.Errorf(protocol.Usage, "%q is not an inbound policy", req.Inbound).Hintf("use accept, hold, refuse or default")
	}
	if req.Reach != "" && req.Reach != protocol.PolicyDefault && !req.Reach.Valid() {
		return protocol.Session{}, protocol.Errorf(protocol.Usage, "%q is not a reach", req.Reach).Hintf("use off, self, repo, all or default")
	}
	x, err := s.owner(c, "policy", true)
	switch {
	case err == nil && req.Name != "":
		x, err = s.local(c, x, req.Name)
	case err == nil && x == nil:
		if x, err = s.peek(c); x == nil && err == nil {
			x, err = s.createShell(c)
		}
	}
	if err != nil {
		return protocol.Session{}, err
	}
	row := *x.Session
	row.Inbound, row.Reach = setting(row.Inbound, req.Inbound), setting(row.Reach, req.Reach)
	if row.Inbound != x.Inbound || row.Reach != x.Reach {
		s.putSession(row)
	}
	if s.reach(x) == protocol.ReachOff {
		for _, w := range slices.Clone(x.waits) {
			s.failWait(w, errReach(x, protocol.ReachOff))
		}
	}
	return s.sessionView(c.Place, nil, x), nil
}

func setting[T ~string](old, wanted T) T {
	switch wanted {
	case "":
		return old
	case protocol.PolicyDefault:
		return ""
	}
	return wanted
}

// Forget removes a session that nobody is behind. Its unread mail is cancelled,
// and stays in history.
func (s *State) Forget(c *Call, req protocol.NameRequest) (protocol.Session, error) {
	x, err := s.owner(c, "forget", false)
	if err == nil {
		x, err = s.named(c, x, req.Name)
	}
	if err != nil {
		return protocol.Session{}, err
	}
	if x.inUse() {
		return protocol.Session{}, protocol.Errorf(protocol.Refused, "%s is in use, so it cannot be forgotten", x.Name).Hintf("stop it first, or remove its socket")
	}
	view := s.sessionView(c.Place, nil, x)
	s.forget(x)
	return view, nil
}

func (x *session) inUse() bool {
	return x.state().Live() || len(x.waits) > 0 || x.serving() || x.Socket != ""
}

func (s *State) forget(x *session) {
	s.releaseWaitsOn(x, protocol.Errorf(protocol.Gone, "%s was forgotten", x.Name))
	for _, m := range slices.Clone(x.inbox) {
		if x.far() {
			s.askToCancel(m)
		}
		s.end(m, envelope.Cancelled)
	}
	s.dropClaims(x)
	s.notifyRest(x, protocol.RestExited)
	s.emit(record.Event{Forget: x.ID})
}
