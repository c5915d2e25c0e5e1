// Package alert gathers the things that need the person's attention.
//
// It stores an Alert row for each until the person has been notified. No alert has text that a sender wrote.
package alert

import (
	"time"

	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
)

// Kind is a reason to get the person's attention.
type Kind string

// The reasons.
const (
	Held           Kind = "held"
	Expired        Kind = "expired"
	Failed         Kind = "failed"
	ChainStopped   Kind = "chain_stopped"
	AllowanceSpent Kind = "allowance_spent"
	NeedsInput     Kind = "needs_input"
	GateUnmet      Kind = "gate_unmet"
	// Review is a task that awaits the person's review, and Stalled a task list on which nobody works.
	Review  Kind = "review"
	Stalled Kind = "stalled"
	// Inbox is a message or a question for the person.
	Inbox Kind = "inbox"
)

// Alert is about a session, and perhaps about a message.
type Alert struct {
	Event   Kind        `json:"event"`
	Session string      `json:"session"`
	At      time.Time   `json:"at"`
	ID      envelope.ID `json:"id,omitzero"`
	From    string      `json:"from,omitzero"`
	To      string      `json:"to,omitzero"`
	// Question is set if a message in the inbox waits for an answer.
	Question bool `json:"question,omitzero"`
	// Reserved is set if the session has yet to be started, which is then what a held message asks for.
	Reserved bool `json:"-"`
	// Serial is its place in the Queue, or 0 if that had no room.
	Serial uint64 `json:"-"`
}

// Alerts holds those that have not been passed on.
type Alerts struct {
	Queue *Queue

	step *step.Runner
	dir  *directory.Directory
	list []Alert
}

// New returns an empty list.
func New(s *step.Runner, dir *directory.Directory) *Alerts {
	return &Alerts{Queue: newQueue(s), step: s, dir: dir}
}

// Raise tells the person about x, and about a part of a message unless that is nil.
func (a *Alerts) Raise(kind Kind, x *directory.Session, p *record.Part) {
	if x == nil {
		return // It was lost with a damaged store.
	}
	var anywhere identity.Place
	alert := Alert{Event: kind, Session: a.dir.AddressOf(anywhere, x), At: a.step.Now().UTC(), Reserved: x.Reserved}
	if p != nil {
		alert.ID, alert.From, alert.To = p.ID, a.dir.NameOf(anywhere, p.From), a.dir.NameOf(anywhere, p.To)
		alert.Question = kind == Inbox && p.Question
	}
	alert.Serial = a.Queue.add(alert)
	a.list = append(a.list, alert)
}

// Take returns the alerts since the last call.
func (a *Alerts) Take() []Alert { return step.Take(&a.list) }
