package mail

import (
	"slices"

	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
)

// NextID returns the id that the next message gets.
func (ml *Mail) NextID() envelope.ID { return ml.step.Marks().Message + 1 }

// Add stores row and its text as a new message. If it is pending and no copy, it is its pair's latest from now on.
func (ml *Mail) Add(row record.Part, text string) *Message {
	if row.State.Pending() && row.Original.ID == 0 {
		for _, earlier := range slices.Clone(ml.open[Pair{row.From.ID, row.To.ID}]) {
			ml.Update(earlier, func(p *record.Part) bool {
				was := p.Open
				p.Open = false
				return was
			})
		}
	}
	row.ID = ml.NextID()
	return ml.addPart(row, text)
}

// Join stores row and its text as the next part of an unread message. A reader that failed before gets fresh tries.
func (ml *Mail) Join(m *Message, row record.Part, text string) {
	if m.First().Tries > 0 {
		ml.UpdatePart(m, m.First().Index, func(p *record.Part) { p.Tries, p.RetryAt = 0, 0 })
	}
	last := m.Parts.Last()
	row.ID, row.Index, row.Offset = m.ID, last.Mark()+1, last.Offset+last.Bytes+len("\n")
	if m.Held() {
		row.State = envelope.Held // It must not be read before the text that it follows.
	}
	ml.addPart(row, text)
}

func (ml *Mail) addPart(row record.Part, text string) *Message {
	row.Bytes = len(text)
	ml.store(&row)
	ml.step.Emit(record.Event{Text: &record.Text{ID: row.ID, Index: row.Index, Text: text}})
	m := ml.Get(row.ID)
	ml.announce(m, Change{m, nil, &row})
	return m
}

func (ml *Mail) store(row *record.Part) {
	ml.history.note(row)
	ml.step.Emit(record.Event{Part: row})
}

// Restate stores a new row for the only part of a message that need not be in memory.
func (ml *Mail) Restate(row record.Part) { ml.store(&row) }

// Update gives edit a copy of each of m's parts, and stores those for which it returns true.
// A lease ends by itself once none of the parts that it covers is left to read.
func (ml *Mail) Update(m *Message, edit func(*record.Part) bool) {
	var changes []Change
	leased := false
	for i := range slices.Backward(m.Parts) { // Backward, so that the first part knows about the others.
		was := m.Parts[i].Part
		row := *was
		edited := edit(&row)
		leased = leased || row.State == envelope.Queued && m.Handed(&row)
		if i == 0 && row.Lease != nil && row.Lease == was.Lease && !leased {
			row.Lease, edited = nil, true
		}
		if edited {
			changes = append(changes, Change{m, was, new(row)})
		}
	}
	slices.Reverse(changes)
	for _, c := range changes {
		ml.store(c.Now)
	}
	if len(changes) > 0 {
		ml.announce(m, changes...)
	}
}

// UpdatePart is Update for one part.
func (ml *Mail) UpdatePart(m *Message, index int, edit func(*record.Part)) {
	ml.Update(m, func(p *record.Part) bool {
		if p.Index != index {
			return false
		}
		edit(p)
		return true
	})
}

func (ml *Mail) announce(m *Message, changes ...Change) {
	to := ml.dir.Get(m.First().To.ID)
	ml.schedule(m)
	ml.Recheck(to)
	for _, c := range changes {
		if to != nil && c.Now.State == envelope.Queued && !c.Now.Quiet && (c.Was == nil || c.Was.State != envelope.Queued) {
			ml.Arrived.Raise(to)
		}
		ml.Changed.Raise(c)
	}
	if !m.Pending() && len(m.Parts) > 1 {
		ml.Separate(m)
	}
}

// Pass gives a message that nobody has read to another recipient.
func (ml *Mail) Pass(m *Message, to *directory.Session) {
	ml.Update(m, func(p *record.Part) bool {
		p.FirstTo, p.To, p.Prompts = p.To.ID, to.Party(), ml.guards.Prompts(to)
		p.Owed = p.Question && p.State.Pending() && to.IsAgent()
		return true
	})
	ml.Passed.Raise(m)
	if m.Wakes() {
		ml.Arrived.Raise(to)
	}
}

// Conclude gives an outcome to those of m's pending parts that are wanted.
func (ml *Mail) Conclude(m *Message, state envelope.State, wanted func(*record.Part) bool) {
	ml.Update(m, func(p *record.Part) bool {
		if !p.State.Pending() || !wanted(p) {
			return false
		}
		p.Conclude(state, ml.step.Nanos())
		return true
	})
}

// End ends all that is pending of m, unread.
func (ml *Mail) End(m *Message, state envelope.State) {
	ml.Conclude(m, state, func(*record.Part) bool { return true })
}

// Separate gives each part that has ended otherwise than its message an id of its
// own, so that the history shows one state for each id.
func (ml *Mail) Separate(m *Message) {
	kept := m.Parts.Current().State()
	strays := m.Parts.Only(func(p *record.Part) bool {
		return !p.State.Pending() && !p.State.Read() && p.State != kept && p.MovedTo == 0
	})
	for _, e := range strays {
		// The history is in order of both id and time, so the copy is dated now.
		moved := ml.Add(record.Part{
			From: e.From, To: e.To, FromKind: e.FromKind, FromFolder: e.FromFolder, Via: e.Via, State: e.State, Reason: e.Reason,
			Hop: e.Hop, Cause: e.Cause, Chain: e.Chain, Question: e.Question, Quiet: e.Quiet, SentAt: ml.step.Nanos(), EndedAt: e.EndedAt,
		}, e.Text)
		row := *e.Part
		row.MovedTo = moved.ID
		ml.store(&row)
	}
}
