package state

import (
	"maps"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// model is relay's promises written a second time, as plainly as possible and
// sharing no code with the state. It is told what clients were told, and fails
// the test when that breaks a promise.
type model struct {
	t     *rapid.T
	rules config.Settings
	now   time.Time
	notes map[envelope.ID]*note
	// latest is each pair's most recent message.
	latest map[[2]*actor]*note
	top    envelope.ID
}

// actor is a session.
type actor struct {
	name         string
	agent, hooks bool
	depth        int
	deliveredAt  time.Time
	spent        int
	prompts      int
}

// note is a message.
type note struct {
	id       envelope.ID
	from, to *actor
	text     string
	hop      int
	// raises is the depth that delivery sets, or -1 for none, as of prompts.
	raises, prompts    int
	state              envelope.State
	question, answered bool
	// past is set for an answer that went past an occupied slot to a waiting asker.
	past bool
	// waited is set while its asker waits for the answer.
	waited bool
	// awaited is set when it holds the answer to a question.
	awaited bool
	expires time.Time
	reader  *Conn
}

// intent is a send as its sender made it.
type intent struct {
	protocol.SendRequest
	from, to *actor
	depth    int
}

func (m *model) must(ok bool, promise string, args ...any) {
	if !ok {
		m.t.Fatalf(promise, args...)
	}
}

func (m *model) depthOf(a *actor) int {
	if !a.hooks && m.now.Sub(a.deliveredAt) >= m.rules.DepthReset {
		return 0
	}
	return a.depth
}

func (m *model) all() []*note {
	var notes []*note
	for _, id := range slices.Sorted(maps.Keys(m.notes)) {
		n := m.notes[id]
		if n.state == envelope.Queued && n.reader == nil && !m.now.Before(n.expires) {
			n.state = envelope.Expired
		}
		notes = append(notes, n)
	}
	return notes
}

func (m *model) inFlight(from, to *actor) *note {
	for _, n := range slices.Backward(m.all()) {
		if n.from == from && n.to == to && n.state == envelope.Queued && !n.past {
			return n
		}
	}
	return nil
}

// hopOf returns the hop that the rules give a send, the message that it is the
// first reply to, and whether it is an answer that no guard applies to.
func (m *model) hopOf(in intent) (hop int, first *note, free bool) {
	if first = m.notes[in.ReplyTo]; first == nil || first.answered {
		return in.depth + 1, nil, false
	}
	if hop = first.hop + 1; first.prompts != in.from.prompts || in.NewChain {
		hop = 1
	}
	return hop, first, first.question && !in.Ask
}

func costs(in intent, free bool) bool { return in.from.agent && !free && (!in.Ask || in.to.agent) }

func (m *model) refused(in intent, code protocol.Code) {
	hop, _, free := m.hopOf(in)
	pending := m.inFlight(in.from, in.to)
	justified := map[protocol.Code]bool{
		protocol.SelfMessage:    in.from == in.to,
		protocol.HopLimit:       hop > m.rules.MaxHops && !free,
		protocol.AllowanceSpent: costs(in, free) && in.from.spent >= m.rules.Allowance,
		protocol.InFlight:       pending != nil && !free && (in.IfPending == protocol.Fail || in.IfPending == protocol.Replace && pending.reader != nil),
		protocol.TooLarge:       pending != nil && len(pending.text)+1+len(in.Text) > m.rules.MaxMessageBytes,
		protocol.Forbidden:      in.from.agent && in.NewChain,
		protocol.Deadlock:       in.Until != "" || pending != nil,
		protocol.Cancelled:      true, // Its connection ended.
	}
	m.must(justified[code], "a send from %s to %s was refused with %s for no reason", in.from.name, in.to.name, code)
}

func (m *model) accepted(in intent, r protocol.Receipt) {
	hop, first, free := m.hopOf(in)
	pending := m.inFlight(in.from, in.to)
	m.must(r.From == in.from.name && r.To == in.to.name, "the broker names the sender: %s is from %s to %s", r.ID, r.From, r.To)
	m.must(in.from != in.to, "no messages to oneself")
	m.must(free || hop <= m.rules.MaxHops, "a chain stops: hop %d passed", hop)
	m.must(!in.from.agent || !in.NewChain, "an agent began a new chain")
	m.must(r.State == envelope.Queued, "receipts tell the truth: %s is %s", r.ID, r.State)
	if costs(in, free) {
		in.from.spent++
		m.must(in.from.spent <= m.rules.Allowance, "%s went past its allowance", in.from.name)
	}
	n := &note{
		id: r.ID, from: in.from, to: in.to, text: in.Text, hop: min(hop, m.rules.MaxHops), raises: hop,
		prompts: in.to.prompts, state: envelope.Queued, question: in.Ask, expires: m.now.Add(in.TTL.Duration()),
	}
	back := m.latest[[2]*actor{in.to, in.from}]
	if free || !in.Ask && back != nil && back.question && !back.answered && (back.state == envelope.Queued || back.state == envelope.Delivered) {
		n.raises = -1
	}
	answers := first != nil && first.question
	n.awaited = answers
	switch {
	case pending == nil:
	case r.Appended:
		m.must(r.ID == pending.id && pending.reader == nil && (answers || in.IfPending == protocol.Append || in.IfPending == protocol.Replace && pending.awaited), "text joined %s wrongly", r.ID)
		n = join(pending, n)
	case r.Replaces == pending.id:
		m.must(pending.reader == nil && in.IfPending == protocol.Replace && !answers && !pending.awaited, "%s was replaced wrongly", pending.id)
		pending.state = envelope.Replaced
	default:
		m.must(answers || pending.reader != nil, "one in flight: %s passed %s", r.ID, pending.id)
		n.past = answers && first.waited
	}
	m.must(r.Appended || r.ID > m.top, "the id %s was used again", r.ID)
	m.must(r.Hop == n.hop && len(n.text) <= m.rules.MaxMessageBytes, "%s has hop %d, want %d, and %d bytes", r.ID, r.Hop, n.hop, len(n.text))
	m.top, m.notes[n.id], m.latest[[2]*actor{in.from, in.to}] = max(m.top, r.ID), n, n
	if first != nil {
		first.answered = true
	}
}

func join(old, n *note) *note {
	if old.prompts != n.prompts && n.raises > 0 {
		old.raises, old.prompts = n.raises, n.prompts
	}
	old.text, old.hop, old.raises = old.text+"\n"+n.text, max(old.hop, n.hop), max(old.raises, n.raises)
	old.awaited = old.awaited || n.awaited
	if n.expires.After(old.expires) {
		old.expires = n.expires
	}
	if n.question {
		old.question, old.answered = true, false
	}
	return old
}

func (m *model) offered(a *actor) (ids []envelope.ID) {
	for _, n := range m.all() {
		if n.to == a && n.state == envelope.Queued && n.reader == nil {
			ids = append(ids, n.id)
		}
	}
	return ids
}

// handed takes a delivery. The reader is nil for a peek.
func (m *model) handed(a *actor, reader *Conn, messages []envelope.Message) {
	depth := -1
	for _, got := range messages {
		n := m.notes[got.ID]
		m.must(slices.Contains(m.offered(a), got.ID), "%s was handed %s, which is not on offer to it", a.name, got.ID)
		m.must(got.Text == n.text && got.From == n.from.name && got.Hop == n.hop, "%s changed on its way: %+v", got.ID, got)
		if n.reader = reader; n.raises > 0 && n.prompts != a.prompts {
			depth = max(depth, 0)
		} else {
			depth = max(depth, n.raises)
		}
	}
	if depth >= 0 && (reader != nil || a.agent) {
		a.depth, a.deliveredAt = depth, m.now
	}
}

func (m *model) dropped(conn *Conn) {
	for _, n := range m.notes {
		if conn == nil || n.reader == conn {
			n.reader = nil
		}
	}
}
