package mail

import (
	"slices"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// History brings messages back into memory for the calls that concern them.
//
// The store is read off the loop, so a message may change before its rows get here.
// The latest changes are kept, to bring such rows up to date.
type History struct {
	mail *Mail
	// count is of all parts stored in this run, and recent has the latest of them.
	count  uint64
	recent [2048]stored
}

type stored struct {
	*record.Part
	// joined is set if the part was new, and not the first of its message.
	joined bool
}

func (h *History) note(row *record.Part) {
	m := h.mail.Get(row.ID)
	h.recent[h.count%uint64(len(h.recent))] = stored{row, m != nil && m.Part(row.Index) == nil}
	h.count++
}

// Changes counts the parts that have been stored in this run.
func (h *History) Changes() uint64 { return h.count }

// since returns the changes after asOf, oldest first, and whether they are all of them.
func (h *History) since(asOf uint64) (changes []stored, complete bool) {
	size := uint64(len(h.recent))
	for n := max(asOf, max(h.count, size)-size); n < h.count; n++ {
		changes = append(changes, h.recent[n%size])
	}
	return changes, h.count-asOf <= size
}

// Joined returns the parts that have joined a message since Changes was asOf, as far as they are remembered.
func (h *History) Joined(asOf uint64) (parts []*record.Part) {
	changes, _ := h.since(asOf)
	for _, c := range changes {
		if c.joined {
			parts = append(parts, c.Part)
		}
	}
	return parts
}

// Load puts the messages into memory for this step, from what the call has brought.
// It returns those that have yet to be read from the store. An id may be zero.
func (h *History) Load(c *call.Call, ids ...envelope.ID) (missing []envelope.ID) {
	for _, id := range ids {
		if id != 0 && id <= h.mail.step.Marks().Message && h.mail.Get(id) == nil && !h.load(c, id) {
			missing = append(missing, id)
		}
	}
	return missing
}

func (h *History) load(c *call.Call, id envelope.ID) bool {
	for _, recalled := range slices.Backward(c.History) {
		if recalled.ID != id {
			continue
		}
		changes, complete := h.since(recalled.AsOf)
		if !complete {
			return false
		}
		m := &Message{ID: id, Parts: slices.Clone(recalled.Parts)}
		for _, change := range changes {
			if change.ID != id {
				continue
			}
			if m.Part(change.Index) == nil {
				return false // Its text is only in the store.
			}
			m.Parts = m.Parts.With(record.Event{Part: change.Part})
		}
		if len(m.Parts) > 0 {
			for _, e := range m.Parts {
				m.count(e.Part, 1)
			}
			h.mail.messages.Set(id, m)
			h.mail.idle = append(h.mail.idle, m)
		}
		return true
	}
	return false
}

// Visible returns a message that has been loaded, if the viewer may see it. The owner sees all, and an agent its own.
func (h *History) Visible(viewer *directory.Session, id envelope.ID) (*Message, error) {
	if id == 0 {
		return nil, protocol.Errorf(protocol.Usage, "the request names no message").Hintf(`give its id, as in "m42"`)
	}
	m := h.mail.Get(id)
	if m == nil || viewer.IsAgent() && !m.Parts.Involves(viewer.ID) {
		return nil, protocol.Errorf(protocol.UnknownMessage, "there is no message %s that you can see", id).
			Hintf("check the id; old messages leave the history")
	}
	return m, nil
}
