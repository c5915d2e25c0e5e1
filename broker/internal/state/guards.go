package state

import (
	"cmp"
	"time"

	"github.com/relay/relay/protocol"
	"github.com/relay/relay/ratelimit"
)

func (s *State) termsOf(p *sending) (terms, error) {
	t, from := terms{link: p.origin}, p.session
	if p.req.ReplyTo != 0 {
		parent, err := s.visible(p.call, nil, p.req.ReplyTo) // Whose it is has been checked.
		if err != nil {
			return t, err
		}
		if t.parent = parent; parent.Answer == 0 {
			t.first, t.answers = parent, parent.Question
			t.link = link{parent.Hop, parent.ID, parent.Root()}
			if parent.Prompts != from.guard.Prompts {
				t.depth = 0
			}
			if p.req.NewChain {
				t.link = link{}
			}
		}
	}
	if p.far != nil {
		t.depth = p.origin.depth
	}
	t.hop, _ = ratelimit.Next(t.depth, s.settings.MaxHops)
	if t.free = t.answers && !p.req.Ask; t.free {
		t.hop = min(t.hop, s.settings.MaxHops)
	}
	back := s.pairs[pairKey{p.to.ID, from.ID}]
	progress := back != nil && back.open != nil
	if p.far != nil {
		progress = p.far.Progress && s.askedOf(p.to, from.Machine)
	}
	t.weightless = t.free || !p.req.Ask && progress
	return t, nil
}

// checkGuards applies every rule but the slot's. It spends nothing.
func (s *State) checkGuards(p *sending, t terms) error {
	from, to := p.session, p.to
	switch {
	case from == to && from.agent():
		return protocol.Errorf(protocol.SelfMessage, "%s is your own session, as is every command that runs under it", from.Name).
			Hintf("relayctl sessions lists the others")
	case from == to:
		return protocol.Errorf(protocol.SelfMessage, "%s is your own session", from.Name).
			Hintf("relayctl sessions lists the others; a second script in one worktree needs a name of its own (--as NAME)")
	case to.Gone || s.session(to.ID) == nil:
		return protocol.Errorf(protocol.UnknownSession, "%s no longer exists", to.Name).Hintf("relayctl sessions lists who is there")
	case !s.reaches(from, to):
		return errReach(from, s.reach(from))
	case s.inbound(to) == protocol.InboundRefuse || s.reach(to) == protocol.ReachOff:
		return protocol.Errorf(protocol.Refused, "%s takes no messages", to.Name).Hintf("that is its policy, which only the owner can change")
	case t.free:
		return s.checkFar(p)
	}
	err := cmp.Or(s.checkFar(p), s.checkHop(from, t.depth))
	if err == nil && s.costs(p, t) {
		err = s.checkAllowance(from)
	}
	if err == nil && p.req.Until != "" && !t.answers && s.closesCircle(from, to) {
		err = errDeadlock(to)
	}
	return cmp.Or(err, s.checkRate(from, p.at(s.now)))
}

// originOf returns where in its chain a sender stands.
func (s *State) originOf(from *session, newChain bool) (link, error) {
	if from.agent() && newChain {
		return link{}, protocol.Errorf(protocol.Forbidden, "%s is an agent, and only a shell may start a new chain", from.Name).
			Hintf("leave out --new-chain; a prompt from your user starts one")
	}
	if depth := s.depth(from); depth > 0 && !newChain {
		return link{depth, from.guard.Cause, from.guard.Chain}, nil
	}
	return link{}, nil
}

func (s *State) checkHop(from *session, depth int) error {
	hop, ok := ratelimit.Next(depth, s.settings.MaxHops)
	if ok {
		return nil
	}
	hint := "stop here and report to your user"
	if !from.agent() {
		hint = "pass --new-chain if this is a fresh start"
	}
	return protocol.Errorf(protocol.HopLimit, "this would be hop %d of a chain, and the limit is %d", hop, s.settings.MaxHops).
		Hintf("%s; for work over many rounds, begin with ask, whose answers add no hops", hint)
}

func (s *State) checkAllowance(x *session) error {
	if !x.agent() || s.spent(x) < s.settings.Allowance {
		return nil
	}
	who := s.payer(x).Name
	if who != x.Name {
		who += ", with its helpers,"
	}
	return protocol.Errorf(protocol.AllowanceSpent, "%s has sent %d messages since its user last spoke", who, s.settings.Allowance).
		Hintf("stop here and report to your user, whose next prompt refills the allowance (so does: relayctl resume %s)", x.Name)
}

func (s *State) checkRate(from *session, at time.Time) error {
	delay := from.bucket.Delay(s.rate(from), at)
	if delay <= 0 {
		return nil
	}
	e := protocol.Errorf(protocol.RateLimited, "%s is sending too fast", from.Name)
	e.RetryAfter = protocol.ToMillis(delay)
	return e.Hintf("wait %s, or put more into each message", e.RetryAfter.Duration().Round(time.Millisecond))
}

// costs reports whether the send counts against an allowance. A far sender's is on its own machine.
func (s *State) costs(p *sending, t terms) bool {
	return p.session.agent() && p.far == nil && !t.free && (!p.req.Ask || p.to.agent() || p.to.far())
}

// spent returns how much of its allowance x has used. A fresh start refills it
// only for an agent that has no way to report a prompt.
func (s *State) spent(x *session) int {
	if x = s.payer(x); !x.Agent.Hooks && x.guard.Starts != x.Agent.Starts {
		return 0
	}
	return x.guard.Spent
}

// spend takes one from the allowance, if x has one.
func (s *State) spend(x *session) {
	if x = s.payer(x); !x.agent() {
		return
	}
	g := x.guard
	g.Spent, g.Starts = s.spent(x)+1, x.Agent.Starts
	s.putGuard(g)
}

// refresh does what a person's prompt does: the chain and the allowance start
// again, and mail from before now counts as hop 0.
func (s *State) refresh(x *session) {
	g := x.guard
	g.Depth, g.Cause, g.Chain, g.Spent = 0, 0, 0, 0
	g.Prompts, g.Sendbacks = g.Prompts+1, 0
	s.putGuard(g)
	if shared := s.payer(x).guard; shared.Spent > 0 {
		shared.Spent = 0
		s.putGuard(shared)
	}
	x.cutShort, x.refusals = false, nil
}

func (s *State) rate(x *session) ratelimit.Rate {
	if x.agent() {
		return ratelimit.Rate{PerSecond: s.settings.AgentRate, Burst: s.settings.AgentBurst}
	}
	return ratelimit.Rate{PerSecond: s.settings.ShellRate, Burst: s.settings.ShellBurst}
}

// closesCircle reports whether to is blocked on from, directly or through
// others. A session with a reader is not blocked, whatever else waits in it.
func (s *State) closesCircle(from, to *session) bool {
	if len(to.waits) == 0 || len(from.readers) > 0 {
		return false
	}
	seen := map[*session]bool{to: true}
	for next := []*session{to}; len(next) > 0; {
		x := shift(&next)
		if len(x.readers) > 0 {
			continue
		}
		for _, w := range x.waits {
			if w.on == from {
				return true
			}
			if w.on != nil && !seen[w.on] {
				seen[w.on] = true
				next = append(next, w.on)
			}
		}
	}
	return false
}

func errDeadlock(to *session) error {
	return protocol.Errorf(protocol.Deadlock, "%s is itself waiting for you, so waiting for it would never end", to.Name).
		Hintf("read your messages and answer them first")
}
