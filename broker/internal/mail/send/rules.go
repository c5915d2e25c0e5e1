package send

import (
	"cmp"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// judge applies every rule but the slot's. It spends nothing. If a limit stops an
// answer that also asks, the person gets the question, and p goes on as the answer alone.
func (s *Sender) judge(p *Send) (terms, error) {
	t := s.termsOf(p)
	if err := cmp.Or(s.checkParties(p), s.route(p.To).Check(p)); err != nil {
		return t, err
	}
	err := s.checkLimits(p, t)
	switch {
	case err != nil && t.answers():
		p.stopped = s.logged(p, err)
		return s.termsOf(p), nil
	case err != nil:
		return t, err
	case t.Free || t.answers():
		return t, s.checkWait(p, t)
	}
	return t, cmp.Or(s.checkWait(p, t), s.guards.CheckRate(p.Session, s.rateTime(p)))
}

// checkLimits applies the limits on unattended work. Another machine has applied its own to an answer.
func (s *Sender) checkLimits(p *Send, t terms) (err error) {
	switch {
	case t.Free || p.Forwarded != nil && (t.answers() || t.asksBack):
		return nil
	case t.asksBack:
		err = s.guards.CheckRound(p.Session, p.To)
	case !t.AnyDepth:
		err = s.guards.CheckHop(p.Session, t.Depth)
	}
	appeals := p.To.IsPerson() && p.asks() && s.guards.MayAppeal(p.Session)
	if err == nil && costs(p, t) && !appeals {
		err = s.guards.CheckAllowance(p.Session)
	}
	return err
}

// checkWait refuses a wait that would never end, or drops it if the sender yields or the send is an answer.
// An answer that goes to a waiting asker sets that asker going again.
func (s *Sender) checkWait(p *Send, t terms) error {
	if p.Request.Until == "" || t.answers() && s.followers.AskerWaits(p.Parent, t.target) {
		return nil
	}
	err := s.waits.CheckDeadlock(p.Session, p.To)
	if !p.Request.Yield && !t.answers() {
		return err
	}
	p.noWait = err
	return nil
}

func (s *Sender) checkParties(p *Send) error {
	switch from, to := p.Session, p.To; {
	case from == to && from.IsAgent():
		return protocol.Errorf(protocol.SelfMessage, "%s is your own session, as is every command that runs under it", from.Name).Advise(advice.ListSessions)
	case from == to:
		return protocol.Errorf(protocol.SelfMessage, "%s is your own session", from.Name).Advise(advice.NameScript)
	case !to.Listed() || s.dir.Get(to.ID) == nil:
		return protocol.Errorf(protocol.UnknownSession, "%s no longer exists", to.Name).Advise(advice.ListSessions)
	case p.Parent != nil && !p.Parent.Parts.Involves(p.Parent.First().To.ID) && p.Forwarded == nil: // It ended unread while the reply waited.
		return errNotReceived(p.Parent)
	case !s.dir.Reaches(from, to) && !s.forPerson(p.Parent):
		return s.dir.OutOfReach(from)
	case s.inbound(p) == protocol.InboundRefuse || s.dir.Reach(to) == protocol.ReachOff:
		return protocol.Errorf(protocol.Refused, "%s takes no messages", to.Name).Hintf("that is its policy, which only the owner can change")
	case p.asks() && !s.dir.Reaches(to, from):
		return protocol.Errorf(protocol.Refused, "%s could not answer you, because its reach is set to %s", to.Name, s.dir.Reach(to)).AdviseFor(advice.WidenReach, to.Name)
	}
	return nil
}

// costs reports whether the send counts against an allowance. A question to a shell here is free.
func costs(p *Send, t terms) bool {
	return p.Session.IsAgent() && p.Forwarded == nil && !t.Free && (!p.asks() || p.To.Kind != envelope.Shell || p.To.Remote())
}

// inbound returns the policy that p meets. What the owner has written or approved needs no further leave.
func (s *Sender) inbound(p *Send) protocol.Inbound {
	if p.attended() {
		return protocol.InboundAccept
	}
	return s.dir.Inbound(p.To)
}

// rateTime returns the moment at which the send counts against its sender's rate.
func (s *Sender) rateTime(p *Send) time.Time {
	if p.Forwarded != nil {
		return p.Forwarded.At
	}
	return s.step.Now()
}
