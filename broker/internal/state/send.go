package state

import (
	"errors"
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/format1/record"
	slots "github.com/relay/relay/broker/internal/format1/slot"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/ratelimit"
)

// A sending is a send on its way to a verdict.
type sending struct {
	wait
	req  protocol.SendRequest
	done func(protocol.Receipt, error)
	// The sender is wait.session.
	to     *session
	parked bool
	// far is set if the send comes from another machine.
	far *record.Mail

	// origin is where in its chain the sender stood when the send arrived.
	origin link
	// grace runs while the send lingers for the reader of the message met.
	grace   *timer
	met     *lease
	overdue bool
}

// A link is a point in a chain, from which a message takes the next hop.
type link struct {
	depth        int
	cause, chain envelope.ID
}

// terms are how the rules apply to a send at the moment that it is decided.
type terms struct {
	link
	hop int
	// parent is the message to which this is a reply, and first the same if it is the first.
	parent, first *record.Message
	// answers is set for the first reply to a question. It is free unless it
	// asks in turn, or two agents could trade questions for ever.
	answers, free bool
	// weightless text leaves the recipient's depth alone.
	weightless bool
	// direct is set for an answer that goes straight to its waiting asker.
	direct bool
}

// Send decides a send, now or once the pair's slot allows. The text is clean.
func (s *State) Send(c *Call, req protocol.SendRequest, done func(protocol.Receipt, error)) {
	p := &sending{req: req, done: done}
	p.wait = wait{call: c, unlink: func() { s.unqueue(p) }, fail: func(err error) { done(protocol.Receipt{}, err) }}
	if err := s.admit(p); err != nil {
		p.fail(err)
		return
	}
	if !s.answerRetry(p) {
		if err := s.findRecipient(p); err != nil {
			s.refuse(p, err)
			return
		}
		s.attempt(p)
	}
}

// admit checks the request, and finds the sender and its place in its chain.
func (s *State) admit(p *sending) (err error) {
	req, c := p.req, p.call
	switch {
	case req.To == "" && req.ReplyTo == 0:
		return protocol.Errorf(protocol.Usage, "the message has no recipient").Hintf("give to, or reply_to")
	case !req.IfPending.Valid():
		return protocol.Errorf(protocol.Usage, "%q is not a choice for a pending message", req.IfPending).Hintf("use fail, wait, append or replace")
	case len(req.Key) > protocol.MaxKeyBytes:
		return protocol.Errorf(protocol.Usage, "a key has at most %d bytes", protocol.MaxKeyBytes)
	case req.TTL < 0 || req.Timeout < 0:
		return protocol.Errorf(protocol.Usage, "a time limit cannot be negative")
	case req.Until != "" && (c.Token == 0 || req.Until != protocol.UntilRead && (req.Until != protocol.UntilAnswered || !req.Ask)):
		return protocol.Errorf(protocol.Usage, `until is "read", or with ask "answered", and needs a call number`)
	case req.Until != "" && len(c.Conn.follows) >= MaxWaits:
		return protocol.Errorf(protocol.Limit, "this connection already waits on %d messages", MaxWaits)
	}
	if p.session, err = s.actor(c); err != nil {
		return err
	}
	from := p.session
	c.renew = req.Renew
	if err := checkWaits(from); err != nil && (req.Until != "" || req.IfPending == protocol.Wait) {
		return err
	}
	if p.origin, err = s.originOf(from, req.NewChain); err == nil && from.agent() && c.As != "" {
		err = identity.CheckName(c.As)
	}
	return err
}

func (s *State) findRecipient(p *sending) (err error) {
	c, from := p.call, p.session
	if p.req.ReplyTo == 0 {
		if reach := s.reach(from); reach == protocol.ReachSelf {
			return errReach(from, reach)
		}
		p.to, err = s.recipient(c, from, p.req.To)
		return err
	}
	parent, err := s.visible(c, from, p.req.ReplyTo)
	switch {
	case err != nil:
		return err
	case parent.FromKind == envelope.Relay:
		return protocol.Errorf(protocol.Usage, "%s is a notice from relay itself, and takes no answer", parent.ID)
	case parent.From.ID == from.ID:
		return protocol.Errorf(protocol.SelfMessage, "%s is your own message, so a reply would go to you", parent.ID).
			Hintf("to add to it, send another message to %s", parent.To.Name)
	case parent.To.ID != from.ID:
		return protocol.Errorf(protocol.Forbidden, "%s was sent to %s, and you are %s", parent.ID, parent.To.Name, from.Name).
			Hintf("reply from that session, or use send")
	case !parent.Involves(from.ID):
		return protocol.Errorf(protocol.UnknownMessage, "%s is %s, so you have not received it", parent.ID, parent.State).Hintf("use send")
	}
	to := s.session(parent.From.ID)
	if to != nil {
		if err := s.vouch(c, to); err != nil {
			return err
		}
	}
	if to == nil || to.Gone {
		return protocol.Errorf(protocol.UnknownSession, "%s, which sent %s, no longer exists", parent.From.Name, parent.ID).
			Hintf("relayctl sessions lists who is there")
	}
	if f := s.search(where(c, from), p.req.To); len(f.found) == 1 && f.found[0] != to && identity.Fold(p.req.To) != identity.Fold(to.Name) {
		return protocol.Errorf(protocol.Usage, "%s came from %s, not from %s", parent.ID, to.Name, f.found[0].Name).
			Hintf("give either to or reply_to")
	}
	p.to = to
	return nil
}

// attempt accepts p, refuses it, or leaves it parked on its pair.
func (s *State) attempt(p *sending) {
	if s.answerRetry(p) {
		return
	}
	t, err := s.termsOf(p)
	if err == nil {
		err = s.checkGuards(p, t)
	}
	if err != nil {
		s.refuse(p, err)
		return
	}
	pending, choice := s.pairs[p.key()].slot(), p.req.IfPending
	switch {
	case pending == nil:
	case t.answers && s.askerWaits(t.first.ID):
		t.direct = true
		s.accept(p, t, slots.Take, pending)
		return
	case t.answers && !s.fits(pending, p.req.Text): // An answer always arrives.
		s.accept(p, t, slots.Take, pending)
		return
	case t.answers, choice == protocol.Replace && len(pending.Answers) > 0: // Its asker has yet to see it.
		choice = protocol.Append
	}
	action := p.slotState(pending).Decide(choice)
	if p.far != nil && action == slots.Linger {
		// The hub's queue cannot wait for a reader.
		if action = slots.Refuse; choice == protocol.Append || choice == protocol.Replace {
			action = slots.Take
		}
	}
	switch action {
	case slots.Refuse:
		s.refuse(p, errInFlight(p, pending))
	case slots.Linger:
		s.linger(p, pending)
	case slots.Block:
		if pending.lease == nil && s.closesCircle(p.session, p.to) {
			s.refuse(p, errDeadlock(p.to))
			return
		}
		s.queue(p, pending)
		s.block(&p.wait, p.to)
	default:
		s.accept(p, t, action, pending)
	}
}

// fits reports whether text can join m without making it too long.
func (s *State) fits(m *message, text string) bool {
	return m.Bytes+len("\n")+len(text) <= s.settings.MaxMessageBytes
}

// at returns the moment at which the send counts against its sender's rate.
func (p *sending) at(now time.Time) time.Time {
	if p.far != nil {
		return time.Unix(0, p.session.sentAt)
	}
	return now
}

func (p *sending) key() pairKey { return pairKey{p.session.ID, p.to.ID} }

func (p *sending) slotState(pending *message) slots.Slot {
	switch {
	case pending == nil:
		return slots.Free
	case pending.lease == nil:
		return slots.Unread
	case p.overdue && p.met == pending.lease:
		return slots.Overdue
	}
	return slots.Leased
}

// linger gives each lease that p meets a Grace of its own.
func (s *State) linger(p *sending, pending *message) {
	s.queue(p, pending)
	if p.met != pending.lease {
		p.met, p.overdue = pending.lease, false
		s.timers.stop(p.grace)
		p.grace = s.after(slots.Grace, func() {
			p.overdue = true
			s.agenda.pairs = append(s.agenda.pairs, p.key())
		})
	}
}

func (s *State) queue(p *sending, pending *message) {
	if p.parked {
		return
	}
	p.parked = true
	pair := s.pair(p.key())
	pair.parked = append(pair.parked, p)
	s.park(&p.wait)
	id := pending.ID
	s.limit(&p.wait, p.req.Timeout, func() error {
		late := protocol.Errorf(protocol.Timeout, "%s has not read %s, so the new text was not sent", p.to.Name, id).About(id).
			Hintf("wait longer, or use --if-pending append")
		s.logRefusal(p, late)
		return late
	})
}

func (s *State) unqueue(p *sending) {
	pair := s.pairs[p.key()]
	pair.parked, p.parked = without(pair.parked, p), false
	s.dropPairIfEmpty(pair)
	s.timers.stop(p.grace)
}

// retryParked decides the pair's parked sends again, in order of arrival. A
// waiting reader takes each new message before the next send meets it.
func (s *State) retryParked(key pairKey) {
	pair := s.pairs[key]
	if pair == nil {
		return
	}
	for _, p := range slices.Clone(pair.parked) {
		if pair.slot() != nil && p.req.IfPending == protocol.Wait && p.req.ReplyTo == 0 {
			continue
		}
		if s.attempt(p); !p.parked {
			s.agenda.pairs = append(s.agenda.pairs, key)
			return
		}
	}
}

// finish answers p.
func (s *State) finish(p *sending, receipt protocol.Receipt, err error) {
	if p.parked {
		s.unpark(&p.wait)
	}
	p.done(receipt, err)
}

func (s *State) refuse(p *sending, err error) {
	if e, ok := errors.AsType[*protocol.Error](err); ok {
		logged := *e
		s.logRefusal(p, &logged)
		err = &logged
	}
	s.finish(p, protocol.Receipt{}, err)
}

// depth returns how far along its chain x stands now.
func (s *State) depth(x *session) int {
	var reset time.Duration
	if !x.Agent.Hooks {
		reset = s.settings.DepthReset
	}
	return ratelimit.Depth{Hops: x.guard.Depth, Since: time.Unix(0, x.guard.DepthAt)}.At(s.now, reset)
}

func errInFlight(p *sending, pending *message) error {
	how := "unread"
	if pending.State == envelope.Held {
		how = "held for approval"
	} else if pending.lease != nil {
		how = "being read"
	}
	return protocol.Errorf(protocol.InFlight, "your message %s to %s is still %s", pending.ID, p.to.Name, how).About(pending.ID).
		Hintf("add to it with relayctl post, use --if-pending wait or replace, or run: relayctl cancel %s", pending.ID)
}
