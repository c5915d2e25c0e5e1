package record

import (
	"testing"

	"github.com/relay/relay/envelope"
)

// joined returns a message of the parts, whose texts are "a", "b" and so on.
func joined(parts ...Part) (m Message) {
	for i, p := range parts {
		p.Index, p.Bytes = i, 1
		m = append(m, Entry{&p, string(rune('a' + i))})
	}
	return m
}

func TestAMessageIsBuiltFromItsRowsInAnyOrder(t *testing.T) {
	var m Message
	for _, e := range []Event{
		{Part: &Part{Index: 2, Bytes: 4, Hop: 1}},
		{Part: &Part{Index: 0, Bytes: 5, Hop: 2}},
		{Text: &Text{Index: 0, Text: "first"}},
		{Text: &Text{Index: 2, Text: "last"}},
		{Text: &Text{Index: 1, Text: "of no part"}},
		{Part: &Part{Index: 0, Bytes: 5, Hop: 3}},
	} {
		m = m.With(e)
	}
	if m.Text() != "first\nlast" || m.Bytes() != len(m.Text()) || m.Hop() != 3 || m.First().Index != 0 || m.Last().Index != 2 {
		t.Fatalf("text %q of %d bytes, at hop %d", m.Text(), m.Bytes(), m.Hop())
	}
}

func TestTheTextAndStateThatPeopleSeeOfJoinedParts(t *testing.T) {
	held, queued, read := Part{State: envelope.Held}, Part{State: envelope.Queued}, Part{State: envelope.Delivered}
	denied, expired := Part{State: envelope.Denied}, Part{State: envelope.Expired}
	asked, answered := Part{State: envelope.Delivered, Question: true}, Part{State: envelope.Answered, Question: true, Answer: 9}
	moved := Part{State: envelope.Denied, MovedTo: 9}
	for i, c := range []struct {
		message Message
		text    string
		state   envelope.State
	}{
		{joined(queued, held), "a\nb", envelope.Held},
		{joined(read, queued), "a\nb", envelope.Queued},
		{joined(answered, queued), "a\nb", envelope.Queued},
		{joined(read, read), "a\nb", envelope.Delivered},
		{joined(read, answered), "a\nb", envelope.Answered},
		{joined(answered, asked), "a\nb", envelope.Delivered},
		{joined(queued, denied), "a", envelope.Queued},
		{joined(expired, read), "b", envelope.Delivered},
		{joined(expired, denied), "a\nb", envelope.Expired},
		{joined(moved, expired), "b", envelope.Expired},
		{joined(moved, moved), "a\nb", envelope.Denied},
	} {
		if m := c.message.Current(); m.Text() != c.text || m.State() != c.state {
			t.Errorf("case %d: %q is %s, want %q, %s", i, m.Text(), m.State(), c.text, c.state)
		}
	}
}

func TestARecipientIsInvolvedOnlyInWhatItMayRead(t *testing.T) {
	for state, want := range map[envelope.State]bool{
		envelope.Queued: true, envelope.Delivered: true, envelope.Answered: true, envelope.Held: false, envelope.Refused: false, envelope.Cancelled: false,
	} {
		m := joined(Part{From: Party{ID: 1}, To: Party{ID: 2}, State: state})
		if !m.Involves(1) || m.Involves(2) != want || m.Involves(3) {
			t.Errorf("%s: sender %t, recipient %t, stranger %t", state, m.Involves(1), m.Involves(2), m.Involves(3))
		}
	}
}

func TestAPartIsLiveWhileItIsUnreadOrAnOpenQuestion(t *testing.T) {
	for i, c := range []struct {
		part           Part
		outcome, state envelope.State
		live           bool
	}{
		{Part{}, envelope.Delivered, envelope.Delivered, false},
		{Part{Open: true}, envelope.Delivered, envelope.Delivered, true},
		{Part{Owed: true}, envelope.Delivered, envelope.Delivered, true},
		{Part{Answer: 9}, envelope.Delivered, envelope.Answered, false},
		{Part{Open: true, Owed: true}, envelope.Expired, envelope.Expired, false},
	} {
		p := c.part
		p.State = envelope.Queued
		if !p.Live() {
			t.Errorf("case %d: it is not live while queued", i)
		}
		p.Conclude(c.outcome, 5)
		if p.State != c.state || p.Live() != c.live || (p.DeliveredAt == 5) != c.state.Read() || (p.EndedAt == 5) == c.state.Read() {
			t.Errorf("case %d: %+v", i, p)
		}
	}
}

func TestAMarkCountsTheTextsThatFormat1KeptInOneRow(t *testing.T) {
	if mark := (&Part{Index: 1, Extra: 2}).Mark(); mark != 3 {
		t.Fatalf("the mark is %d", mark)
	}
}
