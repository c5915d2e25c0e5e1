package state

import (
	"cmp"
	"slices"
	"strings"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

var farEnds = []envelope.State{envelope.Delivered, envelope.Refused, envelope.Expired, envelope.Cancelled, envelope.Replaced, envelope.Denied, envelope.Failed}

// learn applies what another machine says of a message that was sent to it.
func (s *State) learn(c *Call, machine string, news record.Status) error {
	m, err := s.sent(c, machine, news.Origin)
	if m == nil {
		return err
	}
	if news.State.Read() {
		news.State = envelope.Delivered
	}
	switch row := *m; {
	case news.State == "":
		if row.Question && row.Answer == 0 && !row.Lapsed && (news.Reason == protocol.Gone || news.Reason == protocol.Unanswered) {
			row.Lapsed = row.State.Read()
			s.writeOff(*s.putMessage(row), news.Reason)
		}
	case news.State.Pending() && row.State.Pending():
		row.FarHeld = news.State == envelope.Held
		s.putMessage(row)
	case !slices.Contains(farEnds, news.State):
	// This machine may have ended it in ignorance of its delivery.
	case row.State.Pending(), news.State.Read() && (row.State == envelope.Expired || row.State == envelope.Replaced):
		s.learnPart(row, news)
	}
	return nil
}

// learnPart notes the outcome of some of a message's text. Text that joined it
// travelled apart, so the message stays queued until all of it is accounted for.
func (s *State) learnPart(row record.Message, news record.Status) {
	part := record.Part{From: news.Origin.From, To: news.Origin.Bytes, State: news.State, At: min(max(news.At, row.SentAt), s.now.UnixNano())}
	if part.From < 0 || part.From >= part.To || part.To > row.Bytes || slices.ContainsFunc(row.Parts, func(p record.Part) bool { return p.From < part.To && part.From < p.To }) {
		return
	}
	if part.State == envelope.Refused {
		if part.Reason = news.Reason; news.Reason == "" || len(news.Reason) > 32 || strings.Trim(string(news.Reason), "abcdefghijklmnopqrstuvwxyz_") != "" {
			part.Reason = protocol.Refused
		}
	}
	row.Parts = append(slices.Clone(row.Parts), part)
	slices.SortFunc(row.Parts, func(a, b record.Part) int { return cmp.Compare(a.From, b.From) })
	unknown := row.Bytes
	for _, p := range row.Parts {
		unknown -= p.To - p.From
	}
	if unknown > 0 {
		s.putMessage(row)
	} else {
		s.conclude(row)
	}
}

// conclude ends a message all of whose parts have an outcome. If those differ, the
// message keeps what was read, and each other part goes into history as a message of its own.
func (s *State) conclude(row record.Message) *record.Message {
	parts, kept := row.Parts, row.Parts[0]
	if at := slices.IndexFunc(parts, func(p record.Part) bool { return p.State.Read() }); at >= 0 {
		kept = parts[at]
	}
	var text string
	for _, p := range parts {
		var piece string
		if m := s.message(row.ID); m != nil && m.State.Pending() {
			piece = strings.ToValidUTF8(m.text[p.From:p.To], "")
		}
		if p.State == kept.State {
			text, kept.At = text+piece, max(kept.At, p.At)
		} else {
			s.endPart(record.Message{
				ID: s.marks.Message + 1, From: row.From, To: row.To, FromKind: row.FromKind, FromFolder: row.FromFolder,
				Hop: row.Hop, Cause: row.Cause, Chain: row.Chain, SentAt: s.now.UnixNano(),
			}, p, piece)
		}
	}
	if len(text) == row.Bytes {
		text = ""
	}
	return s.endPart(row, kept, text)
}

// endPart stores row with a part's outcome, and with text unless that is empty.
func (s *State) endPart(row record.Message, p record.Part, text string) *record.Message {
	if text = strings.TrimPrefix(text, "\n"); text != "" {
		row.Bytes = len(text)
	}
	row.State, row.Reason, row.Parts, row.EndedAt = p.State, p.Reason, nil, p.At
	if !p.State.Read() {
		row.Open = false
	} else if row.DeliveredAt, row.EndedAt = p.At, 0; row.Answer != 0 {
		row.State = envelope.Answered
	}
	// A shell can look the message up. An agent would never know.
	from, untold := s.session(row.From.ID), len(s.followers[row.ID]) == 0
	stored := s.putMessage(row)
	if text != "" {
		s.putText(row.ID, text)
	}
	if p.State == envelope.Refused && from != nil && from.agent() && untold {
		s.tell(from, farRefusal(stored).Message+" ("+string(p.Reason)+").")
	}
	return stored
}

// endParts ends the rest of a message of which some has been read on another machine.
func (s *State) endParts(row record.Message, state envelope.State) *record.Message {
	var parts []record.Part
	at := 0
	for _, p := range append(slices.Clone(row.Parts), record.Part{From: row.Bytes}) {
		if p.From > at {
			parts = append(parts, record.Part{From: at, To: p.From, State: state, At: s.now.UnixNano()})
		}
		if at = p.To; p.To > 0 {
			parts = append(parts, p)
		}
	}
	row.Parts = parts
	return s.conclude(row)
}

func farRefusal(m *record.Message) *protocol.Error {
	return protocol.Errorf(m.Reason, "%s to %s was refused by %s", m.ID, m.To.Name, machineOf(m.To)).About(m.ID).
		Hintf("relayctl sessions lists who is there, and relayctl log on that machine has the refusal")
}
