// Package inbox is the person's mailbox, and the list of everything that needs the person.
//
// It changes messages through package mail, and stores no rows of its own.
package inbox

import (
	"fmt"

	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/deliver"
	"github.com/relay/relay/broker/internal/mail/send"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/view"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// Deps are what an Inbox works with.
type Deps struct {
	Directory *directory.Directory
	Callers   *call.Callers
	Guards    *guard.Guards
	Mail      *mail.Mail
	Sender    *send.Sender
	Followers *deliver.Followers
	Views     *view.Views
	Alerts    *alert.Alerts
}

// Inbox is the route to the person. It implements send.Route, and inspect.Keeper.
type Inbox struct {
	// Listing lets a feature add to the list.
	Listing step.Signal[*Listing]

	deps Deps
	// unseen has each sender's latest message for the person, until anyone is shown it. After a restart, any may have been.
	unseen map[record.SessionID]envelope.ID
}

// New returns the inbox, and makes it the sender's route to the person.
func New(d Deps) *Inbox {
	in := &Inbox{deps: d, unseen: map[record.SessionID]envelope.ID{}}
	d.Sender.Inbox = in
	d.Mail.Changed.On(in.dropResent)
	d.Sender.Shown.On(func(m *mail.Message) bool { return in.has(m) && in.unseen[m.Pair().From] != m.ID })
	d.Directory.Forgetting.On(func(x *directory.Session) { delete(in.unseen, x.ID) })
	d.Views.TextShown.On(func(p *record.Part) {
		if in.unseen[p.From.ID] == p.ID {
			delete(in.unseen, p.From.ID)
		}
	})
	d.Views.Waiting.On(func(m *mail.Message) string {
		if in.has(m) {
			return "in the user's inbox"
		}
		return ""
	})
	return in
}

// has reports whether m, which may be nil, was sent to the person.
func (in *Inbox) has(m *mail.Message) bool {
	person := in.deps.Directory.KnownPerson()
	return m != nil && person != nil && m.First().To.ID == person.ID
}

// Needs implements send.Route.
func (*Inbox) Needs(*call.Call, directory.Address) call.Needs { return call.Needs{} }

// Check implements send.Route.
func (*Inbox) Check(*send.Send) error { return nil }

// Find implements send.Route.
func (in *Inbox) Find(call.Caller, directory.Address) (*directory.Session, error) {
	return in.deps.Directory.Person(), nil
}

// Carry tells the person of a new message that is not quiet, and of each question. It implements send.Route.
func (in *Inbox) Carry(a send.Accepted) {
	part := a.Message.Parts.Last()
	if part.Index == 0 {
		in.unseen[part.From.ID] = part.ID
	}
	firstToWake := !part.Quiet && a.Message.Parts[:len(a.Message.Parts)-1].Quiet()
	if (firstToWake || part.Question) && !a.Approved {
		in.deps.Alerts.Raise(alert.Inbox, a.Session, part)
	}
}

// Dismiss tells the asker of a question for the person that it is being withdrawn, unless a call of its own waits to hear that. It implements inspect.Keeper.
func (in *Inbox) Dismiss(m *mail.Message) {
	untold := func(p *record.Part) bool { return p.Unanswered() && !in.deps.Followers.AskerWaits(m, p) }
	if in.has(m) && m.Parts.Pending().Any(untold) {
		in.tellSender(m, "Your question %s to user was taken out of the inbox without an answer.")
	}
}

func (in *Inbox) tellSender(m *mail.Message, format string) {
	if from := in.deps.Directory.Get(m.Pair().From); from != nil && !from.Remote() {
		in.deps.Mail.Notices.Tell(from, fmt.Sprintf(format, m.ID))
	}
}

// Outlook implements send.Route.
func (*Inbox) Outlook(*directory.Session) (protocol.Outlook, string) {
	return protocol.OutlookInbox, "it is in the user's inbox, and the user may be away for hours"
}

// Seen marks what the person has been shown as read. A question stays until it is answered.
func (in *Inbox) Seen(c *call.Call, req protocol.AckRequest) (protocol.None, error) {
	if _, err := in.deps.Callers.Owner(c, "reading the inbox", call.Loosens); err != nil {
		return protocol.None{}, err
	}
	for _, mark := range req.Ack {
		if m := in.deps.Mail.Get(mark.ID); in.has(m) {
			in.deps.Mail.Conclude(m, envelope.Delivered, func(p *record.Part) bool { return p.Mark() <= mark.Appends && !p.Unanswered() })
		}
	}
	return protocol.None{}, nil
}
