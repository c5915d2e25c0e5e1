package send

import (
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
	"github.com/relay/relay/ratelimit"
)

// attempt accepts p, refuses it, or leaves it parked on its pair.
func (s *Sender) attempt(p *Send) {
	if s.answerRetry(p) {
		return
	}
	if p.To == nil {
		s.broadcast(p)
		return
	}
	t, err := s.judge(p)
	if err != nil {
		s.refuse(p, err)
		return
	}
	pending := s.mail.Slot(p.pair())
	switch action := s.meet(p, t, pending).Decide(); action {
	case ratelimit.Refuse:
		s.refuse(p, errInFlight(p, pending))
	case ratelimit.Linger:
		s.linger(p, pending)
	case ratelimit.Block:
		s.block(p, pending)
	default:
		s.accept(p, t, action, pending)
	}
}

// meet gathers what the slot's rule has to know.
func (s *Sender) meet(p *Send, t terms, pending *mail.Message) ratelimit.Meeting {
	m := ratelimit.Meeting{Choice: p.Request.IfPending, Answers: t.answers(), Continues: p.asks() && p.betweenAgents(), CannotWait: p.Forwarded != nil}
	if pending == nil {
		return m
	}
	m.Slot, m.Fits, m.PartlyRead = ratelimit.Unread, s.mail.Fits(pending, p.Request.Text), pending.PartlyRead()
	m.Quiet = pending.Parts.Pending().Quiet()
	m.AskerWaits = t.answers() && s.followers.AskerWaits(p.Parent, t.target)
	m.HoldsAnswer = pending.Parts.Any(func(part *record.Part) bool { return len(part.Answers) > 0 && part.State.Pending() })
	if lease := pending.First().Lease; lease != nil && p.overdue && p.met == lease {
		m.Slot = ratelimit.Overdue
	} else if lease != nil {
		m.Slot = ratelimit.Leased
	}
	// What is for or from the person is never refused for a full slot, and replaces no question.
	if p.To.IsPerson() || p.attended() {
		if m.Choice != protocol.Replace || pending.Parts.Pending().Any((*record.Part).Unanswered) {
			m.Choice = protocol.Append
		}
		m.Closed = !m.Fits || p.asks() && s.Shown.Ask(pending)
	}
	return m
}

// linger gives each lease that p meets a grace of its own.
func (s *Sender) linger(p *Send, pending *mail.Message) {
	s.park(p, pending)
	if lease := pending.First().Lease; p.met != lease {
		p.met, p.overdue = lease, false
		p.grace.Stop()
		p.grace = s.step.After(ratelimit.Grace, func() {
			p.overdue = true
			s.recheck(p.pair())
		})
	}
}

func (s *Sender) block(p *Send, pending *mail.Message) {
	if err := s.waits.CheckDeadlock(p.Session, p.To); err != nil && !pending.Leased() {
		s.refuse(p, err)
		return
	}
	s.park(p, pending)
	p.parked.BlockOn(p.To)
}

func (s *Sender) park(p *Send, pending *mail.Message) {
	if p.parked != nil {
		return
	}
	if p.Parent != nil {
		s.mail.Pin(p.Parent)
	}
	p.parked = s.parked.Add(p.pair(), p.Caller, p, p.done)
	p.parked.Limit(p.Request.Timeout, func() error {
		return s.logged(p, protocol.Errorf(protocol.Timeout, "%s has not read %s, so the new text was not sent", p.To.Name, pending.ID).
			About(pending.ID).Advise(advice.WaitLonger))
	})
}

func (s *Sender) unparked(p *Send) {
	p.parked = nil
	p.grace.Stop()
	if p.Parent != nil {
		s.mail.Unpin(p.Parent)
	}
}

// follow moves the sends that wait behind m to its new recipient.
func (s *Sender) follow(m *mail.Message) {
	for _, w := range s.parked.At(mail.Pair{From: m.Pair().From, To: m.First().FirstTo}) {
		w.Request.To = s.dir.Get(m.Pair().To)
		s.parked.Move(w, m.Pair())
		w.BlockOn(w.Request.To)
	}
}

// recheck has the pair's parked sends decided again, in order of arrival.
func (s *Sender) recheck(pair mail.Pair) {
	if s.stale[pair] || !s.parked.Has(pair) {
		return
	}
	s.stale[pair] = true
	s.step.Later(step.Senders, func() {
		delete(s.stale, pair)
		for _, w := range s.parked.At(pair) {
			p := w.Request
			pending := s.mail.Slot(pair)
			stillBlocked := pending != nil && p.Request.IfPending == protocol.Wait && p.Parent == nil && !pending.Parts.Pending().Quiet()
			if !stillBlocked {
				s.attempt(p)
			} else if !s.answerRetry(p) {
				s.block(p, pending) // Its reader may have given the message back, and left a circle.
			}
			if p.parked == nil { // A waiting reader takes that message before the next send meets it.
				s.recheck(pair)
				return
			}
		}
	})
}

func errInFlight(p *Send, pending *mail.Message) error {
	how := "unread"
	if pending.Leased() {
		how = "being read"
	} else if pending.Held() {
		how = "held for approval"
	}
	return protocol.Errorf(protocol.InFlight, "your message %s to %s is still %s", pending.ID, p.To.Name, how).About(pending.ID).Advise(advice.JoinOrWait)
}
