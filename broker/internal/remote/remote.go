// Package remote carries mail to and from other machines. A session there has a
// stand-in here that nobody can call as, so the rules for a pair apply unchanged.
//
// It stores Item and Machine rows. What is to go to another machine is stored in
// the same batch as its cause, with a rising serial, and dropped once the hub has
// it. The receiver stores the last serial with what it did, so a repeat does nothing.
package remote

import (
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/deliver"
	"github.com/relay/relay/broker/internal/mail/send"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/view"
	"github.com/relay/relay/broker/internal/wait"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// MaxBytes bounds a text for another machine, and a packet, within what a NATS server takes by default.
const MaxBytes = 384 << 10

// Deps are what Machines works with.
type Deps struct {
	Step      *step.Runner
	Settings  *config.Settings
	Directory *directory.Directory
	Callers   *call.Callers
	Waits     *wait.Table
	Mail      *mail.Mail
	Sender    *send.Sender
	Followers *deliver.Followers
	Views     *view.Views
}

// Machines is the route to other machines, and the way in for what they send.
type Machines struct {
	deps Deps
	dir  *directory.Directory
	mail *mail.Mail

	outbox   *Outbox
	standIns *standIns
	// known has the machines from which something has arrived.
	known map[string]*record.Machine
}

// New returns the route, which it gives to the sender.
func New(d Deps) *Machines {
	ms := &Machines{deps: d, dir: d.Directory, mail: d.Mail, outbox: newOutbox(d.Step), standIns: newStandIns(d), known: map[string]*record.Machine{}}
	d.Sender.Remote = ms
	d.Step.Applied.On(func(e record.Event) {
		if e.Machine != nil {
			ms.known[e.Machine.Name] = e.Machine
		}
	})
	d.Mail.Changed.On(ms.report)
	d.Followers.GivenUp.On(func(u deliver.Unanswered) { ms.queuePartStatus(u.Part, "", u.Code) })
	d.Directory.Forgetting.On(func(x *directory.Session) {
		if x.Remote() {
			for _, m := range d.Mail.Inbox(x) {
				ms.askToCancel(m)
			}
		}
	})
	d.Views.Waiting.On(ms.describeWait)
	d.Views.MessageShown.On(describeMessage)
	return ms
}

// Outbox returns what waits for the hub.
func (ms *Machines) Outbox() *Outbox { return ms.outbox }

func machineOf(p record.Party) string {
	_, machine := protocol.SplitAddress(p.Name)
	return machine
}

// HasUnread reports whether any unread message is from or for another machine.
func (ms *Machines) HasUnread() bool {
	for m := range ms.mail.PendingAfter(0) {
		if machineOf(m.First().From) != "" || machineOf(m.First().To) != "" {
			return true
		}
	}
	return false
}

func (ms *Machines) describeWait(m *mail.Message) string {
	switch machine, pending := machineOf(m.First().To), m.Parts.Pending(); {
	case machine == "":
		return ""
	case ms.dir.Machine() == "":
		return "this broker is not linked"
	case pending.Last().Cancelling:
		return machine + " is being asked to withdraw it"
	case pending.Any(heldThere):
		return "held for approval on " + machine
	case ms.outbox.queues[machine] != nil:
		return "not yet at the hub"
	default:
		return "unread on " + machine + ", or on its way there"
	}
}

func heldThere(p *record.Part) bool { return p.HeldThere && p.State.Pending() }

func describeMessage(s view.ShownMessage) {
	if first := s.Parts.First(); len(first.Origins) > 0 && first.Origins[0].From == 0 {
		s.View.SentAt = record.Time(max(1, min(first.SentAt, first.Origins[0].SentAt)))
	}
	if s.Parts.Any(heldThere) {
		s.View.State = envelope.Held
	}
}
