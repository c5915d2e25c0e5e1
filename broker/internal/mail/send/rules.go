package send

import (
	"cmp"
	"time"

	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/ratelimit"
)

// terms are how the rules apply to a send at the moment that it is decided.
type terms struct {
	ratelimit.Terms
	guard.Position
	// target is the part that the send is a reply to, and first is set if that has had no reply yet.
	target *record.Part
	first  bool
}

// answers reports whether the send is the first reply to a question.
func (t terms) answers() bool { return t.first && t.target.Question }

func (s *Sender) termsOf(p *Send) terms {
	t := terms{Position: p.Position}
	if p.Parent != nil {
		t.target = p.Parent.ReplyTarget()
		if p.Forwarded != nil {
			t.target = p.Forwarded.ReplyPart
		}
		t.first = t.target.Answer == 0
	}
	if t.first && !p.Request.NewChain {
		t.Position = s.positionAfter(p)
	}
	kind := ratelimit.Message{Asks: p.Request.Ask, Answers: t.answers()}
	if p.Forwarded != nil {
		t.Depth, kind.Progress = p.Position.Depth, p.Forwarded.Progress
	} else if p.To != nil {
		kind.Progress = s.mail.Asking(p.pair().Back())
	}
	t.Terms = kind.Terms(t.Depth, s.settings.MaxHops)
	return t
}

// positionAfter returns where a first reply starts from: the hop of its parent, unless a person has prompted since.
func (s *Sender) positionAfter(p *Send) guard.Position {
	position, prompts := guard.Position{Cause: p.Parent.ID, Chain: p.Parent.First().Root()}, s.guards.Prompts(p.Session)
	for _, e := range p.Parent.Parts.Only((*record.Part).Received) {
		if e.Prompts == prompts {
			position.Depth = max(position.Depth, e.Hop)
		}
	}
	return position
}

// checkRules applies every rule but the slot's. It spends nothing.
func (s *Sender) checkRules(p *Send, t terms) error {
	if err := cmp.Or(s.checkParties(p), s.route(p.To.Machine).Check(p)); err != nil || t.Free {
		return err
	}
	err := s.guards.CheckHop(p.Session, t.Depth)
	if err == nil && costs(p, t) {
		err = s.guards.CheckAllowance(p.Session)
	}
	if err == nil && p.Request.Until != "" && !t.answers() {
		err = s.waits.CheckDeadlock(p.Session, p.To)
	}
	return cmp.Or(err, s.guards.CheckRate(p.Session, s.rateTime(p)))
}

func (s *Sender) checkParties(p *Send) error {
	switch from, to := p.Session, p.To; {
	case from == to && from.IsAgent():
		return protocol.Errorf(protocol.SelfMessage, "%s is your own session, as is every command that runs under it", from.Name).Advise(protocol.ListSessions)
	case from == to:
		return protocol.Errorf(protocol.SelfMessage, "%s is your own session", from.Name).Advise(protocol.NameScript)
	case !to.Listed() || s.dir.Get(to.ID) == nil:
		return protocol.Errorf(protocol.UnknownSession, "%s no longer exists", to.Name).Advise(protocol.ListSessions)
	case !s.dir.Reaches(from, to):
		return s.dir.OutOfReach(from)
	case s.dir.Inbound(to) == protocol.InboundRefuse || s.dir.Reach(to) == protocol.ReachOff:
		return protocol.Errorf(protocol.Refused, "%s takes no messages", to.Name).Hintf("that is its policy, which only the owner can change")
	case p.Request.Ask && !s.dir.Reaches(to, from):
		return protocol.Errorf(protocol.Refused, "%s could not answer you, because its reach is set to %s", to.Name, s.dir.Reach(to)).AdviseFor(protocol.WidenReach, to.Name)
	}
	return nil
}

// costs reports whether the send counts against an allowance. A question to a shell here is free.
func costs(p *Send, t terms) bool {
	return p.Session.IsAgent() && p.Forwarded == nil && !t.Free && (!p.Request.Ask || p.To.IsAgent() || p.To.Remote())
}

// rateTime returns the moment at which the send counts against its sender's rate.
func (s *Sender) rateTime(p *Send) time.Time {
	if p.Forwarded != nil {
		return p.Forwarded.At
	}
	return s.step.Now()
}
