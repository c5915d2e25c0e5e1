// Package mail keeps messages and their parts: who has what unread, which
// slots are taken, and how a message ends. Package send decides what gets in,
// and package deliver hands it out.
//
// It stores Part and Text rows. It knows no feature and no host, and others
// hear of what happens through its signals.
package mail

import (
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// Mail holds the live messages. The rest is history, on disk.
type Mail struct {
	// Changed is raised for each part that a step has stored.
	Changed step.Signal[Change]
	// Arrived is raised when a session has new mail to read, unless that is quiet.
	Arrived step.Signal[*directory.Session]
	// Rechecked is raised once a decision is complete that changed a session or its mailbox.
	Rechecked step.Signal[*directory.Session]
	// Passed is raised when a message has passed to another recipient.
	Passed step.Signal[*Message]
	// Expiring may say in which state a message ends when its time is up. The default is expired.
	Expiring step.Query[*Message, envelope.State]

	Notices Notices

	step     *step.Runner
	settings *config.Settings
	dir      *directory.Directory
	guards   *guard.Guards
	alerts   *alert.Alerts

	messages btree.Map[envelope.ID, *Message]
	// Each list is in order of id. A pair has several unread only if text went past its slot.
	inboxes, owed, kept index.Lists[record.SessionID, *Message]
	unread, open        index.Lists[Pair, *Message]
	pendingBytes        int64

	history History
	// rechecking has the sessions for which Rechecked is yet to be raised.
	rechecking map[*directory.Session]bool
	// idle has the messages that may have no reason to stay in memory after this step.
	idle []*Message
}

// Change is a part that was stored. Was is nil if it is new.
type Change struct {
	Message  *Message
	Was, Now *record.Part
}

// New returns the mail of a directory's sessions.
func New(s *step.Runner, settings *config.Settings, dir *directory.Directory, guards *guard.Guards, alerts *alert.Alerts) *Mail {
	ml := &Mail{
		step: s, settings: settings, dir: dir, guards: guards, alerts: alerts, rechecking: map[*directory.Session]bool{},
		inboxes: index.Lists[record.SessionID, *Message]{}, owed: index.Lists[record.SessionID, *Message]{},
		kept:   index.Lists[record.SessionID, *Message]{},
		unread: index.Lists[Pair, *Message]{}, open: index.Lists[Pair, *Message]{},
	}
	ml.history.mail, ml.Notices.mail = ml, ml
	s.Applied.On(ml.apply)
	s.Started.On(func(struct{}) {
		for _, m := range ml.messages.Values() {
			ml.schedule(m)
		}
	})
	return ml
}

func (ml *Mail) apply(e record.Event) {
	switch {
	case e.Text != nil:
		if m := ml.Get(e.Text.ID); m != nil {
			m.Parts = m.Parts.With(e)
		}
	case e.Part != nil:
		m := ml.Get(e.Part.ID)
		if m == nil {
			m = &Message{ID: e.Part.ID}
			ml.messages.Set(m.ID, m)
		}
		if was := m.Part(e.Part.Index); was != nil {
			ml.count(m, was, -1)
			if was == m.First() && was.To.ID != e.Part.To.ID {
				ml.index(m, false)
			}
		}
		m.Parts = m.Parts.With(e)
		ml.count(m, e.Part, 1)
		ml.index(m, true)
	}
}

func (ml *Mail) count(m *Message, p *record.Part, change int) {
	m.count(p, change)
	if p.State.Pending() {
		ml.pendingBytes += int64(change * p.Bytes)
	}
}

// index puts m into the lists that it belongs in, or takes it out of them all.
func (ml *Mail) index(m *Message, in bool) {
	pair := m.Pair()
	ml.inboxes.Set(pair.To, m, in && m.Pending(), byID)
	ml.owed.Set(pair.To, m, in && m.owed > 0, byID)
	ml.kept.Set(pair.From, m, in && m.kept > 0, byID)
	ml.unread.Set(pair, m, in && m.Pending(), byID)
	ml.open.Set(pair, m, in && m.open > 0, byID)
	if !m.live() {
		ml.idle = append(ml.idle, m)
	}
}

// History returns what brings messages back from the store.
func (ml *Mail) History() *History { return &ml.history }

// Get returns a message that is in memory, or nil.
func (ml *Mail) Get(id envelope.ID) *Message {
	m, _ := ml.messages.Get(id)
	return m
}

// PendingAfter yields the pending messages that are newer than an id.
func (ml *Mail) PendingAfter(id envelope.ID) iter.Seq[*Message] {
	return func(yield func(*Message) bool) {
		ml.messages.Ascend(id+1, func(_ envelope.ID, m *Message) bool { return !m.Pending() || yield(m) })
	}
}

// Involved returns the sessions that are at either end of a message in memory.
func (ml *Mail) Involved() map[record.SessionID]bool {
	involved := map[record.SessionID]bool{}
	for _, m := range ml.messages.Values() {
		involved[m.Pair().From], involved[m.Pair().To] = true, true
	}
	return involved
}

// Inbox returns x's pending messages, oldest first. Clone the list before ending any.
func (ml *Mail) Inbox(x *directory.Session) []*Message { return ml.inboxes[x.ID] }

// HasWaking reports whether x has mail to read that is not quiet.
func (ml *Mail) HasWaking(x *directory.Session) bool {
	return slices.ContainsFunc(ml.Inbox(x), (*Message).Wakes)
}

// Owed returns the messages with a question that the agent x has yet to answer.
func (ml *Mail) Owed(x *directory.Session) []*Message { return slices.Clone(ml.owed[x.ID]) }

// Kept returns the messages of a sender that a limit has stopped, and that wait for the person.
func (ml *Mail) Kept(from record.SessionID) []*Message { return slices.Clone(ml.kept[from]) }

// IsKept reports whether a message is among those.
func (ml *Mail) IsKept(id envelope.ID) bool {
	m := ml.Get(id)
	return m != nil && m.First().Kept
}

// Live returns the messages that are in memory, oldest first.
func (ml *Mail) Live() []*Message { return ml.messages.Values() }

// CountFree counts the pair's messages that a reader could take, and that are not quiet.
func (ml *Mail) CountFree(pair Pair) int {
	return len(index.Filter(ml.unread[pair], func(m *Message) bool { return m.Free() && m.Wakes() }))
}

// Slot returns the message that a new send on the pair meets, or nil. An answer that went straight to its
// asker takes no slot. Nor does a message that has had its reply, and only awaits the acknowledgement.
func (ml *Mail) Slot(pair Pair) *Message {
	for _, m := range slices.Backward(ml.unread[pair]) {
		if !m.First().Direct && m.Parts.Any(func(p *record.Part) bool { return p.State.Pending() && p.Answer == 0 }) {
			return m
		}
	}
	return nil
}

// Asking reports whether the pair's latest message has a question without an answer.
func (ml *Mail) Asking(pair Pair) bool { return len(ml.open[pair]) > 0 }

// OnOffer reports whether m is free, and not in the pause after a reader's failure.
func (ml *Mail) OnOffer(m *Message) bool { return m.Free() && m.First().RetryAt <= ml.step.Nanos() }

// Offered returns x's messages that are OnOffer.
func (ml *Mail) Offered(x *directory.Session) []*Message {
	return index.Filter(ml.Inbox(x), ml.OnOffer)
}

// PendingBytes returns the size of all unread text.
func (ml *Mail) PendingBytes() int64 { return ml.pendingBytes }

// CheckRoom refuses more unread text than the settings allow.
func (ml *Mail) CheckRoom(growth int) error {
	if growth > 0 && ml.pendingBytes+int64(growth) > int64(ml.settings.MaxPendingBytes) {
		return protocol.Errorf(protocol.Limit, "unread messages already take %d bytes (max_pending_bytes)", ml.pendingBytes).Advise(advice.ClearQueues)
	}
	return nil
}

// Fits reports whether text can join m without making it too long.
func (ml *Mail) Fits(m *Message, text string) bool {
	return m.Parts.Pending().Bytes()+len("\n")+len(text) <= ml.settings.MaxMessageBytes
}

// Recheck has Rechecked raised for x, which may be nil.
func (ml *Mail) Recheck(x *directory.Session) {
	if x == nil || ml.rechecking[x] {
		return
	}
	ml.rechecking[x] = true
	ml.step.Later(step.Mailboxes, func() {
		delete(ml.rechecking, x)
		if ml.dir.Get(x.ID) != nil {
			ml.Rechecked.Raise(x)
		}
	})
}

// Pin keeps m in memory until Unpin, for work that outlasts the step.
func (ml *Mail) Pin(m *Message) { m.pins++ }

// Unpin undoes one Pin.
func (ml *Mail) Unpin(m *Message) {
	m.pins--
	ml.idle = append(ml.idle, m)
}

// Evict drops the messages that are only history now. It runs at the end of each step.
func (ml *Mail) Evict() {
	for _, m := range ml.idle {
		if !m.live() && m.pins == 0 {
			ml.messages.Delete(m.ID)
		}
	}
	clear(ml.idle)
	ml.idle = ml.idle[:0]
}
