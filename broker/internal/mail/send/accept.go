package send

import (
	"cmp"
	"fmt"
	"time"

	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/deliver"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
	"github.com/relay/relay/ratelimit"
)

// accept stores a send that has passed the rules, if there is room for it. pending is what is in the slot, or nil.
func (s *Sender) accept(p *Send, t terms, action ratelimit.Action, pending *mail.Message) {
	if err := s.checkRoom(p, action, pending); err != nil {
		s.refuse(p, err)
		return
	}
	if p.Session.IsPerson() && !p.To.Remote() && (p.attended() || t.answers()) {
		s.guards.Refresh(p.To) // The person's text counts as a prompt. Another machine's does if it was asked for.
	}
	row, text := s.draft(p, t), p.Request.Text
	key := record.Key{Appended: action == ratelimit.Join}
	alreadyHeld := key.Appended && pending.Held()
	row.Direct = action == ratelimit.Pass
	if action == ratelimit.Evict {
		key.Replaces = pending.ID
		s.mail.End(pending, envelope.Replaced)
	}
	m := pending
	if key.Appended {
		s.mail.Join(m, row, text)
	} else {
		m = s.mail.Add(row, text)
	}
	part := m.Parts.Last()
	key.Message, key.Part = m.ID, part.Index

	if t.first {
		s.markAnswered(p, t.target, part)
	}
	if !t.answers() {
		s.noteInstead(p, record.Instead{ID: m.ID})
	}
	s.noteTalk(p, t, part)
	if !t.Free && !t.answers() {
		s.guards.TakeToken(p.Session, s.rateTime(p))
	}
	if costs(p, t) {
		s.guards.Spend(p.Session)
	}
	if part.State == envelope.Held && !alreadyHeld {
		s.alerts.Raise(alert.Held, p.To, part)
	}
	s.route(p.To).Carry(Accepted{p, m, t.target})
	s.keys.remember(p, key)
	s.acknowledge(p, m, key)
}

func (s *Sender) checkRoom(p *Send, action ratelimit.Action, pending *mail.Message) error {
	growth := len(p.Request.Text)
	if action == ratelimit.Evict {
		growth -= pending.Parts.Pending().Bytes()
	}
	if action == ratelimit.Join && !s.mail.Fits(pending, p.Request.Text) {
		return protocol.Errorf(protocol.TooLarge, "together with the unread message %s, the text is longer than the limit of %d bytes", pending.ID, s.settings.MaxMessageBytes).
			About(pending.ID).Advise(advice.WaitForSlot)
	}
	return s.mail.CheckRoom(growth)
}

// draft returns the row of a new part for p, whose recipient may be unknown.
func (s *Sender) draft(p *Send, t terms) record.Part {
	from, req := p.Session, p.Request
	row := record.Part{
		From: from.Party(), FromKind: from.Kind, FromFolder: from.Place.Folder(), Via: p.Label(),
		State: envelope.Queued, Hop: t.Hop, Weight: t.Weight, Cause: t.Cause, Chain: t.Chain, ReplyTo: req.ReplyTo,
		Question: p.asks(), Open: p.asks(), Quiet: req.Quiet && !t.answers(),
		SentAt: s.step.Nanos(), ExpiresAt: s.step.Now().Add(cmp.Or(req.TTL.Duration(), s.settings.MessageTTL)).UnixNano(),
	}
	if f := p.Forwarded; f != nil {
		row.FromFolder, row.Via, row.Origins = f.Folder, f.Via, []record.Origin{f.Origin}
	}
	if p.To.IsPerson() && req.TTL == 0 {
		row.ExpiresAt = record.Never
	}
	if p.stopped != nil {
		row.QuestionStopped = p.stopped.Code
	}
	if t.answers() {
		row.Answers = []envelope.ID{req.ReplyTo}
	}
	if p.To != nil {
		row.To, row.Prompts = p.To.Party(), s.guards.Prompts(p.To)
		row.Owed = p.asks() && p.To.IsAgent() && !p.To.Remote()
		if s.inbound(p) == protocol.InboundHold {
			row.State = envelope.Held
		}
	}
	return row
}

// markAnswered records the first reply to a part of p's parent.
func (s *Sender) markAnswered(p *Send, target, answer *record.Part) {
	parent := p.Parent
	s.mail.UpdatePart(parent, target.Index, func(row *record.Part) {
		row.Answer, row.AnswerPart, row.AnsweredAt = answer.ID, answer.Index, s.step.Nanos()
		row.Open, row.Owed = false, false
		if row.State == envelope.Delivered {
			row.State = envelope.Answered
		}
	})
	// A reply shows that its writer has seen the text, as in a list. Of joined texts, that is sure only of a question.
	seen := target.Question || len(parent.Parts) == 1
	if target.State == envelope.Queued && parent.Free() && seen && target.Extra == 0 && p.Forwarded == nil {
		s.readers.MarkRead(p.Session, parent, func(row *record.Part) bool { return row.Index == target.Index })
	}
}

// Approve sends the text of a stopped message again, as the start of a chain, and passes on the new message's id.
func (s *Sender) Approve(stopped record.Entry, done func(envelope.ID, error)) {
	from, to := s.dir.Get(stopped.From.ID), s.dir.Get(stopped.To.ID)
	if from == nil || to == nil && !forAll(stopped.To.Name) {
		done(0, protocol.Errorf(protocol.UnknownSession, "%s or %s no longer exists, so %s cannot be delivered", stopped.From.Name, stopped.To.Name, stopped.ID))
		return
	}
	c := call.Internal()
	c.As = stopped.Via
	s.attempt(&Send{
		Caller: call.As(c, from), To: to, Approved: true, done: func(r protocol.Receipt, err error) { done(r.ID, err) },
		Request: protocol.SendRequest{Text: stopped.Text, Ask: stopped.Question, Quiet: stopped.Quiet, ReplyTo: stopped.ReplyTo},
	})
}

// Ask stores a question that no guard and no slot applies to, and has it wait for
// the owner's approval for as long as hold says, unless that is zero.
func (s *Sender) Ask(who call.Caller, from guard.Position, to *directory.Session, text string, hold time.Duration) {
	p := &Send{Caller: who, Position: from, To: to, Request: protocol.SendRequest{Text: text, Ask: true, TTL: protocol.ToMillis(hold)}}
	row := s.draft(p, s.termsOf(p))
	if hold > 0 {
		row.State = envelope.Held
	}
	if m := s.mail.Add(row, text); m.Held() {
		s.alerts.Raise(alert.Held, to, m.First())
	}
}

// acknowledge gives the sender its receipt, and starts its wait if it stays.
func (s *Sender) acknowledge(p *Send, m *mail.Message, key record.Key) {
	part := cmp.Or(m.Part(key.Part), m.Parts.Last())
	if part.QuestionStopped != "" {
		s.finish(p, protocol.Receipt{}, onlyAnswered(p.stopped, part))
		return
	}
	if p.noWait != nil && !p.Request.Yield {
		e := *protocol.AsError(p.noWait)
		e.Message, e.Sent = fmt.Sprintf("%s; your answer was sent all the same, as %s", e.Message, m.ID), m.ID
		s.finish(p, protocol.Receipt{}, &e)
		return
	}
	shown := m.Parts.Only(func(other *record.Part) bool {
		return other == part || other.Index < part.Index && other.State.Pending() && part.State.Pending()
	})
	r := protocol.Receipt{Message: s.views.Header(p.Place, m.Parts, shown), Appended: key.Appended, Replaces: key.Replaces}
	if to := s.dir.Get(part.To.ID); to != nil {
		r.Outlook, r.Note = s.outlook(p, to, m, part)
		if !to.Remote() {
			r.ToState = to.State()
		}
		r.UnreadFrom = s.mail.CountFree(m.Pair().Back())
	} else if part.Audience != nil {
		r.Outlook, r.Note = protocol.OutlookQuiet, fmt.Sprintf("it wakes nobody; each agent here, or that starts within %s, gets it with its next mail, task or prompt",
			envelope.Age(time.Duration(part.ExpiresAt-part.SentAt)))
		r.ExpiresAt = record.Time(part.ExpiresAt)
	}
	if r.Yielded = p.noWait != nil; p.Request.Until != "" && !r.Yielded {
		s.followers.Reserve(p.Caller, m, deliver.Follow{Until: p.Request.Until, Part: part.Index, Renew: p.Request.Renew})
	}
	s.finish(p, r, nil)
}

// onlyAnswered returns the error for an answer whose question was stopped. On a retry, stopped is nil.
func onlyAnswered(stopped *protocol.Error, answer *record.Part) error {
	e := *cmp.Or(stopped, protocol.Errorf(answer.QuestionStopped, "a limit has been reached"))
	e.Message, e.Sent = fmt.Sprintf("%s, so your text went as the answer %s, and not as a question", e.Message, answer.ID), answer.ID
	return &e
}

// outlook says what will happen to a part that p has sent.
func (s *Sender) outlook(p *Send, to *directory.Session, m *mail.Message, part *record.Part) (protocol.Outlook, string) {
	switch {
	case part.State == envelope.Held:
		return protocol.OutlookHeld, "held until the owner approves it"
	case part.State.Read():
		return protocol.OutlookReading, "already " + string(part.State)
	case !part.State.Pending():
		return protocol.OutlookNobody, "already " + string(part.State)
	case p.Parent != nil && p.Parent.Parts.Any(func(q *record.Part) bool { return q.Answer == part.ID && s.followers.AskerWaits(p.Parent, q) }):
		return protocol.OutlookReading, "a reader is waiting"
	case !m.Wakes() && to.LiveAgent() && !to.Remote():
		return protocol.OutlookQuiet, "it wakes nobody, and comes with that session's next mail or prompt"
	}
	return s.route(to).Outlook(to)
}
