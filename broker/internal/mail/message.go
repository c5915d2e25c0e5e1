package mail

import (
	"cmp"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/envelope"
)

// Message is a message in memory. It is there while any part is live, and while it is pinned.
type Message struct {
	ID envelope.ID
	// Parts changes in place. Clone it to keep it.
	Parts record.Message

	// These count its parts that are so.
	queued, waking, held, open, owed, read, kept int

	// expiry fires at its next offer or its expiry, whichever is first.
	expiry *step.Timer
	pins   int
}

// First returns the first part, which has the Handling.
func (m *Message) First() *record.Part { return m.Parts.First() }

// Part returns the part with an index, or nil.
func (m *Message) Part(index int) *record.Part {
	if at, found := m.Parts.Find(index); found {
		return m.Parts[at].Part
	}
	return nil
}

// Pair returns its sender and recipient.
func (m *Message) Pair() Pair { return Pair{m.First().From.ID, m.First().To.ID} }

// Pending reports whether any of it may still be read.
func (m *Message) Pending() bool { return m.queued+m.held > 0 }

// Queued reports whether any of it waits for a reader.
func (m *Message) Queued() bool { return m.queued > 0 }

// Wakes reports whether any of it waits for a reader, and is not quiet.
func (m *Message) Wakes() bool { return m.waking > 0 }

// Held reports whether any of it waits for the owner's approval. Held parts always come after queued ones.
func (m *Message) Held() bool { return m.held > 0 }

// Leased reports whether a reader has it.
func (m *Message) Leased() bool { return m.First().Lease != nil }

// Free reports whether a reader could take it.
func (m *Message) Free() bool { return m.Queued() && !m.Leased() }

// PartlyRead reports whether any of it has been read. No more text joins it then.
func (m *Message) PartlyRead() bool { return m.read > 0 }

// Handed reports whether a reader has had a part, or has it now.
func (m *Message) Handed(p *record.Part) bool {
	lease := m.First().Lease
	return p.State.Read() || lease != nil && p.State == envelope.Queued && p.Mark() <= lease.Through
}

// ExpiresAt returns when its pending parts expire, which they do together.
func (m *Message) ExpiresAt() (at int64) {
	for _, e := range m.Parts {
		if e.State.Pending() {
			at = max(at, e.ExpiresAt)
		}
	}
	return at
}

func (m *Message) live() bool { return m.Pending() || m.open+m.owed+m.kept > 0 }

// count adds a part to the counts, or with a change of -1 takes it off.
func (m *Message) count(p *record.Part, change int) {
	add := func(counter *int, so bool) {
		if so {
			*counter += change
		}
	}
	add(&m.queued, p.State == envelope.Queued)
	add(&m.waking, p.State == envelope.Queued && !p.Quiet)
	add(&m.held, p.State == envelope.Held)
	add(&m.read, p.State.Read())
	add(&m.open, p.Open)
	add(&m.owed, p.Owed)
	add(&m.kept, p.Kept)
}

// ReplyTarget returns the part that a reply is about: the oldest question without an answer, or else the
// latest part. While a reader has the message, questions that it has not been given wait their turn.
func (m *Message) ReplyTarget() *record.Part {
	parts := m.Parts.Only((*record.Part).Received)
	if m.Leased() {
		parts = parts.Only(m.Handed)
	}
	if len(parts) == 0 {
		return m.Parts.Last()
	}
	if open := parts.Only((*record.Part).Unanswered); open != nil {
		return open.First()
	}
	return parts.Last()
}

// Pair is an ordered pair of sessions. It has one slot for a message.
type Pair struct{ From, To record.SessionID }

// Back returns the pair in the other direction.
func (p Pair) Back() Pair { return Pair{p.To, p.From} }

func byID(a, b *Message) int { return cmp.Compare(a.ID, b.ID) }
