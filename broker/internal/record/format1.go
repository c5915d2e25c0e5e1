package record

import (
	"maps"
	"slices"
	"strings"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// These fields are only in rows that format 1 wrote. Upgrade moves what they hold,
// except for the bounds of an answer, which AnswerIn reads where they are.

type sessionFormat1 struct {
	OldHelper *Helper     `cbor:"11,keyasint,omitempty"`
	OldNotify []SessionID `cbor:"12,keyasint,omitempty"`
	OldSocket string      `cbor:"14,keyasint,omitempty"`
}

type guardFormat1 struct {
	OldSendbacks int    `cbor:"10,keyasint,omitempty"`
	OldJudging   bool   `cbor:"11,keyasint,omitempty"`
	OldReply     string `cbor:"12,keyasint,omitempty"`
}

type partFormat1 struct {
	// OldAnswerFrom and OldAnswerTo bound the first reply within the text of Answer.
	OldAnswerFrom int `cbor:"30,keyasint,omitempty"`
	OldAnswerTo   int `cbor:"31,keyasint,omitempty"`
	// OldOutcomes are what another machine has said of stretches of the text.
	OldOutcomes []outcomeFormat1 `cbor:"38,keyasint,omitempty"`
}

type outcomeFormat1 struct {
	From   int            `cbor:"1,keyasint,omitempty"`
	To     int            `cbor:"2,keyasint"`
	State  envelope.State `cbor:"3,keyasint"`
	Reason protocol.Code  `cbor:"4,keyasint,omitempty"`
	At     int64          `cbor:"5,keyasint"`
}

// Outdated reports whether the event has a row of format 1 that Upgrade would rewrite.
func (e Event) Outdated() bool {
	switch {
	case e.Session != nil:
		return e.Session.OldHelper != nil || len(e.Session.OldNotify) > 0 || e.Session.OldSocket != ""
	case e.Guard != nil:
		return e.Guard.guardFormat1 != guardFormat1{}
	case e.Part != nil: // Joined text on its way to another machine.
		return e.Part.Extra > 0 && e.Part.State.Pending() && strings.Contains(e.Part.To.Name, "@")
	}
	return false
}

// Upgrade takes the events that rebuild the live state of a format 1 store, each row
// once and messages last, and returns those that make it format 2. History needs none:
// a message of format 1 reads as a message of one part.
func Upgrade(live []Event) (events []Event) {
	sessions, guards := map[SessionID]*Session{}, map[SessionID]guardFormat1{}
	keys := map[envelope.ID][]Key{}
	var message *Part
	for _, e := range live {
		switch {
		case e.Session != nil:
			sessions[e.Session.ID] = e.Session
		case e.Guard != nil && e.Outdated():
			row := *e.Guard
			guards[row.Session], row.guardFormat1 = row.guardFormat1, guardFormat1{}
			events = append(events, Event{Guard: &row})
		case e.Key != nil:
			keys[e.Key.Message] = append(keys[e.Key.Message], *e.Key)
		case e.Part != nil:
			message = e.Part
		case e.Text != nil && Event{Part: message}.Outdated():
			events = append(events, upgradeMessage(*message, e.Text.Text, keys[message.ID])...)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(sessions)) {
		events = append(events, upgradeSession(*sessions[id], guards[id], sessions)...)
	}
	return events
}

// upgradeSession gives each feature's share of a session a row of its own.
func upgradeSession(row Session, guard guardFormat1, all map[SessionID]*Session) []Event {
	old := row.sessionFormat1
	row.sessionFormat1 = sessionFormat1{}
	events := []Event{{Session: &row}}
	if old.OldHelper != nil {
		helper := *old.OldHelper
		helper.Session = row.ID
		events = append(events, Event{Helper: &helper})
		if row.Place.ID == 0 {
			row.Gone, row.Reserved = false, true
		}
		if helper.Stage != protocol.HelperEnded {
			row.ReachOf, row.Payer = helper.Parent, helper.Lead
			if all[helper.Lead] != nil && endedHelper(all[helper.Parent]) {
				row.ReachOf = helper.Lead
			}
		}
	}
	if old.OldSocket != "" {
		events = append(events, Event{Container: &Container{Session: row.ID, Socket: old.OldSocket}})
	}
	if len(old.OldNotify) > 0 || guard != (guardFormat1{}) {
		turn := Turn{Session: row.ID, Notify: old.OldNotify, Sendbacks: guard.OldSendbacks, Judging: guard.OldJudging, Reply: guard.OldReply}
		events = append(events, Event{Turn: &turn})
	}
	return events
}

// endedHelper reports whether a session of format 1, which may be nil, is a helper that has ended.
func endedHelper(row *Session) bool {
	return row != nil && row.OldHelper != nil && row.OldHelper.Stage == protocol.HelperEnded
}

// AnswerIn returns the first reply to p, given the part that has it. shared is set
// if format 1 stored other texts in the same row, which are then left out.
func (p *Part) AnswerIn(row Entry) (answer Entry, shared bool) {
	from, to := p.OldAnswerFrom, p.OldAnswerTo
	if row.Extra == 0 || from < 0 || from >= to || to > len(row.Text) {
		return row, false
	}
	part := *row.Part
	part.ReplyTo, part.Bytes = p.ID, to-from
	return Entry{&part, row.Text[from:to]}, true
}

// upgradeMessage returns the parts of a joined message, and its retry keys. A sender that
// comes back with a key waits on the whole text, as it did before, and so on the last part.
func upgradeMessage(whole Part, text string, keys []Key) (events []Event) {
	parts := splitLines(whole, text)
	for _, e := range parts {
		events = append(events, Event{Part: e.Part}, Event{Text: &Text{ID: e.ID, Index: e.Index, Text: e.Text}})
	}
	for _, key := range keys {
		key.Part = len(parts) - 1
		events = append(events, Event{Key: &key})
	}
	return events
}

// splitLines makes parts of a joined message that is on its way to another machine, which
// reports on each send apart. Format 1 did not keep where one send's text ends, but it
// is always at the end of a line, so each line that is not empty ends a part.
func splitLines(whole Part, text string) (parts Message) {
	for index, start := 0, 0; start < len(text); index++ {
		rest := text[start:]
		length := firstLine(rest)

		part := whole
		part.Index, part.Extra, part.Offset, part.Bytes = index, 0, start, length
		part.OldOutcomes = nil
		if index > 0 {
			part.Handling, part.Answers = Handling{}, nil
		}
		if length < len(rest) { // A question is asked by the whole text, so it is in the last part.
			part.Question, part.Open, part.Answer, part.AnsweredAt = false, false, 0, 0
			part.partFormat1 = partFormat1{}
		}
		for _, outcome := range whole.OldOutcomes {
			if (Origin{From: outcome.From, To: outcome.To}).Covers(&part) {
				part.Conclude(outcome.State, outcome.At)
				part.Reason = outcome.Reason
			}
		}
		parts = append(parts, Entry{&part, rest[:length]})
		start += length + len("\n")
	}
	return parts
}

// firstLine returns the length of text up to the end of its first line that is
// not empty, or all of it if only empty lines follow that.
func firstLine(text string) int {
	_, after, _ := strings.Cut(strings.TrimLeft(text, "\n"), "\n")
	if strings.TrimLeft(after, "\n") == "" {
		return len(text)
	}
	return len(text) - len(after) - len("\n")
}
