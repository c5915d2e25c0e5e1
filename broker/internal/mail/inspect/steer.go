package inspect

import (
	"cmp"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// Steering ends messages unread, and lets held and stopped ones through.
type Steering struct {
	*Inspector
	step    *step.Runner
	remote  Withdrawer
	granter Granter
	keeper  Keeper
}

// Keeper has the messages that wait for the person, among them those that a limit has stopped.
type Keeper interface {
	// Approve calls done with the id of the message that carries m's text.
	Approve(m *mail.Message, done func(envelope.ID, error))
	Drop(m *mail.Message)
	// Dismiss is told before anyone but its sender withdraws m.
	Dismiss(m *mail.Message)
}

func stopped(m *mail.Message) bool {
	first := m.First()
	return first.State == envelope.Refused && first.Reason.Stops() && first.ExpiresAt == 0 // One that another machine refused has had an expiry.
}

// Withdrawer asks for a message back that has left for another machine.
type Withdrawer interface {
	WithdrawNeeds(*call.Call, *mail.Message) call.Needs
	Withdraw(*call.Call, *mail.Message)
}

// Granter carries out the held messages that ask for more than their delivery.
type Granter interface {
	// Grant reports false if m is no such message. Otherwise it calls done once it has an outcome.
	Grant(who call.Caller, m *mail.Message, done func(error)) bool
}

// NewSteering returns the steering of what in shows.
func NewSteering(s *step.Runner, in *Inspector, remote Withdrawer, granter Granter, keeper Keeper) *Steering {
	return &Steering{in, s, remote, granter, keeper}
}

func (s *Steering) leftMachine(m *mail.Message) bool {
	to := s.dir.Get(m.First().To.ID)
	return to != nil && to.Remote()
}

// CancelNeeds returns what Cancel lacks.
func (s *Steering) CancelNeeds(c *call.Call, req protocol.IDRequest) call.Needs {
	if m := s.mail.Get(req.ID); m != nil && m.Pending() && s.leftMachine(m) {
		return s.remote.WithdrawNeeds(c, m)
	}
	return s.Needs(c, req.ID)
}

// Cancel withdraws an unread message: the owner any, and an agent its own.
func (s *Steering) Cancel(c *call.Call, req protocol.IDRequest) (none envelope.Message, err error) {
	who, m, err := s.find(c, req.ID)
	if err != nil {
		return none, err
	}
	switch state := m.Parts.Current().State(); {
	case who.Session.IsAgent() && !who.Is(m.First().From.ID):
		return none, protocol.Errorf(protocol.Forbidden, "%s was sent to you, and only its sender or the owner can withdraw it", m.ID)
	case state == envelope.Cancelled:
	case !m.Pending():
		return none, protocol.Errorf(protocol.Refused, "%s is already %s, so it cannot be withdrawn", m.ID, state).About(m.ID).Hintf("send a correction instead")
	case s.leftMachine(m):
		s.remote.Withdraw(c, m)
	case m.Leased():
		return none, protocol.Errorf(protocol.InFlight, "%s is being read at this moment, so it cannot be withdrawn", m.ID).About(m.ID).Hintf("send a correction instead")
	default:
		if !who.Is(m.First().From.ID) {
			s.keeper.Dismiss(m)
		}
		return s.end(who, m, envelope.Cancelled, m.Parts.Pending()), nil
	}
	return s.view(who, m), nil
}

// end ends some of m's parts, and returns them under the id that they have in the history.
func (s *Steering) end(who call.Caller, m *mail.Message, state envelope.State, parts record.Message) envelope.Message {
	meant := func(p *record.Part) bool {
		_, found := parts.Find(p.Index)
		return found
	}
	s.mail.Conclude(m, state, meant)
	s.mail.Separate(m)
	ended := m.Parts.Only(meant)
	v := s.views.Inspected(who.Place, m.Parts, ended)
	v.ID = cmp.Or(ended.First().MovedTo, v.ID)
	return v
}

// Approve lets a held or a stopped message through. If that asks for more, it answers once that is done.
func (s *Steering) Approve(c *call.Call, req protocol.ApproveRequest, done func(envelope.Message, error)) {
	who, m, err := s.held(c, "approve", req.ID, envelope.Queued)
	if err == nil && m.Held() && req.Bytes != 0 && req.Bytes != m.Parts.Current().Bytes() && req.Bytes != m.Parts.Pending().Bytes() {
		err = protocol.Errorf(protocol.Refused, "text has joined %s since you saw it", m.ID).Hintf("read it again first")
	}
	if err != nil {
		done(envelope.Message{}, err)
		return
	}
	if stopped(m) {
		s.keeper.Approve(m, func(_ envelope.ID, err error) { done(s.view(who, m), err) })
		return
	}
	if s.granter.Grant(who, m, func(err error) { done(s.view(who, m), err) }) {
		return
	}
	s.mail.Update(m, func(p *record.Part) bool {
		if p.State != envelope.Held {
			return false
		}
		p.State = envelope.Queued
		return true
	})
	s.step.Settle() // So that the answer tells of the doorbell.
	done(s.view(who, m), nil)
}

// Deny ends what is held of a message, or takes a stopped one out of the inbox.
func (s *Steering) Deny(c *call.Call, req protocol.IDRequest) (envelope.Message, error) {
	who, m, err := s.held(c, "deny", req.ID, envelope.Denied)
	switch {
	case err != nil:
		return envelope.Message{}, err
	case m.Held():
		return s.end(who, m, envelope.Denied, m.Parts.In(envelope.Held)), nil
	case stopped(m):
		s.keeper.Drop(m)
	}
	return s.view(who, m), nil
}

// held returns a message that is held or stopped, or is already as the owner wants it.
func (s *Steering) held(c *call.Call, command string, id envelope.ID, wanted envelope.State) (call.Caller, *mail.Message, error) {
	who, err := s.callers.Owner(c, command, wanted == envelope.Queued)
	if err != nil {
		return who, nil, err
	}
	m, err := s.mail.History().Visible(who.Session, id)
	switch {
	case err != nil, stopped(m):
	case s.leftMachine(m):
		err = protocol.Errorf(protocol.Usage, "%s is for another machine, and only the owner there can %s it", id, command)
	case !m.Held() && m.Parts.Current().State() != wanted:
		err = protocol.Errorf(protocol.Usage, "%s is %s, not held", id, m.Parts.Current().State()).About(id).Advise(advice.ListQueues)
	}
	return who, m, err
}
