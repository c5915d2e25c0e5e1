package state

import (
	"cmp"
	"slices"

	"github.com/relay/relay/broker/internal/format1/record"
	slots "github.com/relay/relay/broker/internal/format1/slot"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// accept stores a send that has passed the guards, if there is room for it.
// The pair's slot holds pending, which may be nil.
func (s *State) accept(p *sending, t terms, action slots.Action, pending *message) {
	row, text := s.draft(p, t), p.req.Text
	key := record.Key{}
	growth := len(text)
	switch action {
	case slots.Join:
		row, text = joined(*pending.Message, row), pending.text+"\n"+text
		key.Appended = true
		growth++
	case slots.Evict:
		key.Replaces = pending.ID
		growth -= pending.Bytes
	default:
		row.Direct = t.direct
	}
	if err := s.checkRoom(text, growth, pending); err != nil {
		s.refuse(p, err)
		return
	}

	if key.Replaces != 0 {
		s.end(pending, envelope.Replaced)
	}
	if pair := s.pairs[p.key()]; pair != nil && pair.open != nil && pair.open.ID != row.ID {
		closed := *pair.open.Message
		closed.Open = false
		s.putMessage(closed)
	}
	row.Bytes = len(text)
	stored := s.putMessage(row)
	s.putText(row.ID, text)
	if t.first != nil {
		s.markAnswered(*t.first, row.ID, len(text)-len(p.req.Text), len(text))
	}
	if !t.free {
		p.session.bucket.Take(s.rate(p.session), p.at(s.now))
	}
	if s.costs(p, t) {
		s.spend(p.session)
	}
	if p.to.far() {
		s.forward(p, t, stored, key)
	}
	key.Message = row.ID
	s.rememberKey(p, key)
	if row.State != envelope.Held {
		p.to.bell.news = true
	} else if !key.Appended || pending.State != envelope.Held {
		s.notice(NoticeHeld, p.to, stored)
	}
	s.acknowledge(p, stored, key)
}

func (s *State) checkRoom(text string, growth int, pending *message) error {
	if len(text) > s.settings.MaxMessageBytes && pending != nil {
		return protocol.Errorf(protocol.TooLarge, "together with the unread message %s, the text is longer than the limit of %d bytes", pending.ID, s.settings.MaxMessageBytes).
			About(pending.ID).Hintf("%s stays as it is; send this with --if-pending wait", pending.ID)
	}
	if growth > 0 && s.pendingBytes+int64(growth) > int64(s.settings.MaxPendingBytes) {
		return protocol.Errorf(protocol.Limit, "unread messages already take %d bytes (max_pending_bytes)", s.pendingBytes).
			Hintf("relayctl queues lists them: read or cancel some, or raise the setting")
	}
	return nil
}

// draft returns the row of a new message for p.
func (s *State) draft(p *sending, t terms) record.Message {
	from := p.session
	row := record.Message{
		ID: s.marks.Message + 1, From: party(from), FromKind: from.Kind, FromFolder: from.Place.Folder(),
		State: envelope.Queued, Hop: t.hop, Cause: t.cause, Chain: t.chain, ReplyTo: p.req.ReplyTo,
		Question: p.req.Ask, Open: p.req.Ask, SentAt: s.now.UnixNano(),
		ExpiresAt: s.now.Add(cmp.Or(p.req.TTL.Duration(), s.settings.MessageTTL)).UnixNano(),
	}
	if from.agent() && p.call.As != "" && identity.Fold(p.call.As) != identity.Fold(from.Name) {
		row.Via = p.call.As
	}
	if p.far != nil {
		row.FromFolder, row.Via, row.Origins = p.far.Folder, p.far.Via, []record.Origin{p.far.Origin}
	}
	if t.answers {
		row.Answers = []envelope.ID{p.req.ReplyTo}
	}
	if !t.weightless {
		row.Weight = t.hop
	}
	if p.to != nil {
		row.To, row.Prompts = party(p.to), p.to.guard.Prompts
		if s.inbound(p.to) == protocol.InboundHold {
			row.State = envelope.Held
		}
		if row.Owed = row.Question && p.to.agent() && !p.to.far(); s.requestedBy(&row) != nil {
			row.State, row.ExpiresAt = envelope.Held, s.now.Add(approvalLife).UnixNano()
		}
	}
	return row
}

// joined returns the row of an unread message after the text of next joins it.
func joined(m, next record.Message) record.Message {
	if m.Prompts != next.Prompts && next.Weight > 0 {
		m.Weight, m.Prompts = 0, next.Prompts
	}
	m.Hop, m.Weight = max(m.Hop, next.Hop), max(m.Weight, next.Weight)
	m.ExpiresAt = max(m.ExpiresAt, next.ExpiresAt)
	m.ReplyTo = cmp.Or(m.ReplyTo, next.ReplyTo)
	m.Answers, m.Origins = slices.Concat(m.Answers, next.Answers), mergeOrigins(m.Origins, next.Origins)
	m.Cancelling, m.Lapsed = false, false
	m.Appends, m.Tries, m.RetryAt = m.Appends+1, 0, 0
	if next.Question {
		m.Question, m.Open, m.Owed, m.Answer, m.AnsweredAt = true, true, next.Owed, 0, 0
	}
	if next.State == envelope.Held {
		m.State = envelope.Held
	}
	if m.Via != next.Via {
		m.Via = ""
	}
	return m
}

func party(x *session) record.Party {
	p := record.Party{ID: x.ID, Name: x.Name}
	if !x.Chosen {
		p.Repo = x.Place.RepoName()
	}
	return p
}

func (s *State) markAnswered(m record.Message, answer envelope.ID, from, to int) {
	m.Answer, m.AnsweredAt, m.Open, m.Owed = answer, s.now.UnixNano(), false, false
	m.AnswerFrom, m.AnswerTo = from, to
	if m.State == envelope.Delivered {
		m.State = envelope.Answered
	}
	s.putMessage(m)
	// A reply shows that its writer has seen the message, as in a list, unless more text has joined that.
	if live := s.message(m.ID); live != nil && live.free() && m.Appends == 0 {
		x := s.session(m.To.ID)
		if x != nil && !x.far() {
			s.ack(x, []protocol.Mark{{ID: m.ID}})
		}
	}
}

// end closes a pending message that was never read.
func (s *State) end(m *message, state envelope.State) *record.Message {
	row := *m.Message
	if len(row.Parts) > 0 {
		return s.endParts(row, state)
	}
	row.State, row.EndedAt, row.Open, row.Owed = state, s.now.UnixNano(), false, false
	stored := s.putMessage(row)
	if x := s.requestedBy(stored); x != nil {
		how := "was " + string(state)
		if row.ExpiresAt <= s.now.UnixNano() {
			how = "had no approval within 10 minutes"
		}
		s.abort(x, endCode(stored), "the request "+row.ID.String()+" "+how)
	}
	return stored
}

// acknowledge gives the sender its receipt, and starts its wait if it stays.
func (s *State) acknowledge(p *sending, m *record.Message, key record.Key) {
	r := protocol.Receipt{Message: s.view(where(p.call, p.session), m, ""), Appended: key.Appended, Replaces: key.Replaces}
	if to := s.session(m.To.ID); to != nil {
		if !to.far() {
			r.ToState = to.state()
		}
		r.Outlook, r.Note = s.outlook(to, m)
	}
	if p.req.Until != "" {
		s.reserve(p.call, p.session, m, p.req.Until)
	}
	s.finish(p, r, nil)
}

// outlook says what will happen to a message for x.
func (s *State) outlook(x *session, m *record.Message) (protocol.Outlook, string) {
	switch {
	case m.State == envelope.Held:
		return protocol.OutlookHeld, "held until the owner approves it"
	case !m.State.Pending():
		return protocol.OutlookReading, "already " + string(m.State)
	case x.far():
		return protocol.OutlookFar, "it goes to " + x.Machine + " through the hub, and stays queued until it is read there"
	case len(x.readers) > 0 || s.askerWaits(m.ReplyTo) || x.state() == protocol.Listening:
		return protocol.OutlookReading, "a reader is waiting"
	case !x.state().Live():
		return protocol.OutlookNobody, "nobody is there (" + string(x.state()) + "), so it waits to be read"
	case x.Agent.OneShot:
		return protocol.OutlookNobody, "it is a one-shot run, which is not rung, and sees the message only if it reads its mail"
	case x.Agent.Inbox == "":
		return protocol.OutlookNextTurn, "it cannot be woken, and will see the message on its next turn"
	case x.Agent.Gated:
		return protocol.OutlookGated, "its host holds the doorbell until its user sets crossSessionInbound to accept"
	}
	return protocol.OutlookWaking, "it is being woken"
}
