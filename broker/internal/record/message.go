package record

import (
	"cmp"
	"slices"
	"strings"

	"github.com/relay/relay/envelope"
)

// Entry is a part with its text.
type Entry struct {
	*Part
	Text string
}

// Message is the parts of one message, or some of them, in order.
type Message []Entry

// First returns the first part. All have the same id, sender and recipient.
func (m Message) First() *Part { return m[0].Part }

// Last returns the latest part.
func (m Message) Last() *Part { return m[len(m)-1].Part }

// Find returns where the part with an index is, or would be.
func (m Message) Find(index int) (at int, found bool) {
	return slices.BinarySearchFunc(m, index, func(e Entry, index int) int { return cmp.Compare(e.Index, index) })
}

// With returns m changed by the event of one of its parts or texts. It may write into m.
func (m Message) With(e Event) Message {
	if e.Text != nil {
		if at, found := m.Find(e.Text.Index); found {
			m[at].Text = e.Text.Text
		}
		return m
	}
	at, found := m.Find(e.Part.Index)
	if !found {
		return slices.Insert(m, at, Entry{Part: e.Part})
	}
	m[at].Part = e.Part
	return m
}

// Any reports whether any part is wanted.
func (m Message) Any(wanted func(*Part) bool) bool {
	return slices.ContainsFunc(m, func(e Entry) bool { return wanted(e.Part) })
}

// Only returns the parts that are wanted.
func (m Message) Only(wanted func(*Part) bool) (parts Message) {
	for _, e := range m {
		if wanted(e.Part) {
			parts = append(parts, e)
		}
	}
	return parts
}

// In returns the parts that are in a state.
func (m Message) In(state envelope.State) Message {
	return m.Only(func(p *Part) bool { return p.State == state })
}

// Pending returns the parts that may still be read.
func (m Message) Pending() Message { return m.Only(func(p *Part) bool { return p.State.Pending() }) }

// Current returns the parts that make up the message as people see it. If any
// part is pending or was read, that leaves out those which ended unread.
func (m Message) Current() Message {
	if len(m) == 1 {
		return m
	}
	if parts := m.Only(func(p *Part) bool { return p.State.Pending() || p.State.Read() }); parts != nil {
		return parts
	}
	if parts := m.Only(func(p *Part) bool { return p.MovedTo == 0 }); parts != nil {
		return parts
	}
	return m
}

// State returns the state of the parts together: that of the one which has furthest to go.
func (m Message) State() envelope.State {
	state := m.First().State
	for _, e := range m[1:] {
		if progress(e.State) < progress(state) {
			state = e.State
		}
	}
	if state.Read() && !m.Any((*Part).Unanswered) && m.Any(func(p *Part) bool { return p.Answer != 0 }) {
		return envelope.Answered
	}
	return state
}

func progress(state envelope.State) int {
	order := [...]envelope.State{envelope.Held, envelope.Queued, envelope.Delivered, envelope.Answered}
	if at := slices.Index(order[:], state); at >= 0 {
		return at
	}
	return len(order)
}

// Text returns the texts, each on a new line.
func (m Message) Text() string {
	texts := make([]string, len(m))
	for i, e := range m {
		texts[i] = e.Text
	}
	return strings.Join(texts, "\n")
}

// Bytes returns the length of Text.
func (m Message) Bytes() int {
	bytes := max(0, len(m)-1)
	for _, e := range m {
		bytes += e.Bytes
	}
	return bytes
}

// Hop returns the highest hop of the parts.
func (m Message) Hop() (hop int) {
	for _, e := range m {
		hop = max(hop, e.Hop)
	}
	return hop
}

// Quiet reports whether none of the parts wakes anybody.
func (m Message) Quiet() bool { return !m.Any(func(p *Part) bool { return !p.Quiet }) }

// Involves reports whether the session sent m, or is its recipient and may see some of it.
func (m Message) Involves(id SessionID) bool {
	return m.First().From.ID == id || m.First().To.ID == id && m.Any((*Part).Received)
}
