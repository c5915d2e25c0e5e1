package remote

import (
	"cmp"
	"errors"
	"strings"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/send"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// Needs has a machine looked up at the hub before the first send to it. It implements send.Route.
func (ms *Machines) Needs(c *call.Call, a directory.Address) call.Needs {
	if ms.dir.Machine() == "" || ms.known[a.Machine] != nil || c.Check != nil {
		return call.Needs{}
	}
	return call.Needs{Machine: a.Machine}
}

// Find returns the stand-in for an address. What that means is for the other machine to say. It implements send.Route.
func (ms *Machines) Find(who call.Caller, a directory.Address) (*directory.Session, error) {
	x, err := ms.dir.Resolve(who.Viewpoint, a)
	switch check := who.Call.Check; {
	case err == nil && !x.Remote(), err != nil && !errors.Is(err, protocol.UnknownSession): // A branch may have an @ too.
		return x, err
	case ms.dir.Machine() == "":
		return nil, errUnlinked(a.Typed)
	case ms.dir.Reach(who.Session) != protocol.ReachAll:
		return nil, ms.dir.OutOfReach(who.Session)
	case check != nil && check.Refusal != nil:
		return nil, check.Refusal
	}
	// A message that is in flight under this very spelling keeps its pair.
	if spelled := ms.dir.RemoteNamed(identity.Place{}, a.Typed); spelled != nil && ms.mail.Slot(mail.Pair{From: who.Session.ID, To: spelled.ID}) != nil {
		return spelled, nil
	}
	if x != nil || strings.ContainsFunc(a.Local, func(r rune) bool { return r == ' ' || envelope.Unprintable(r) }) {
		return x, err
	}
	if a.MeansPerson() {
		return ms.standIns.get(who.Call, envelope.User, a.Machine, envelope.PersonKind)
	}
	return ms.standIns.get(who.Call, a.Local, a.Machine, envelope.Shell)
}

func errUnlinked(address string) error {
	return protocol.Errorf(protocol.UnknownSession, "%s is on another machine, and this broker is not linked", address).Advise(advice.LinkMachine)
}

// Check refuses a send that cannot be passed on. It implements send.Route.
func (ms *Machines) Check(p *send.Send) error {
	switch {
	case ms.dir.Machine() == "":
		return errUnlinked(p.To.Name)
	case len(p.Request.Text) > MaxBytes:
		return protocol.TextTooLarge(MaxBytes)
	case ms.outbox.bytes > int64(ms.deps.Settings.MaxPendingBytes):
		return protocol.Errorf(protocol.Limit, "%d bytes already wait for the hub (max_pending_bytes)", ms.outbox.bytes).Advise(advice.RunDoctor)
	}
	return nil
}

// Outlook implements send.Route.
func (ms *Machines) Outlook(to *directory.Session) (protocol.Outlook, string) {
	return protocol.OutlookFar, "it goes to " + to.Machine + " through the hub, and stays queued until it is read there"
}

// Carry passes on a send that has been stored here. It implements send.Route.
func (ms *Machines) Carry(a send.Accepted) {
	part := a.Message.Parts.Last()
	m := &record.Mail{
		Origin: originOf(a.Message, part), From: ms.dir.AddressOf(identity.Place{}, a.Session), FromKind: part.FromKind,
		Folder: part.FromFolder, Via: part.Via, Repo: a.Place.RepoName(), To: ms.dir.Parse(a.To.Name).Local, Text: a.Request.Text,
		Hop: part.Hop, IfPending: a.Request.IfPending, Progress: part.Weight == 0, Quiet: part.Quiet, At: part.SentAt, ExpiresAt: a.Message.ExpiresAt(),
	}
	if a.Session.IsPerson() {
		m.FromKind, m.Typed = envelope.Shell, true
	}
	if part.Index > 0 || a.Approved || m.Typed || m.IfPending == protocol.Wait {
		m.IfPending = protocol.Append
	}
	if parent := a.RepliesTo; parent != nil && len(parent.Origins) > 0 {
		m.ReplyTo = cmp.Or(index.First(parent.Origins, func(o record.Origin) bool { return o.Question }), parent.Origins[0])
	}
	a.To.MarkActive(part.SentAt)
	ms.outbox.add(record.Item{Machine: a.To.Machine, Mail: m})
}

// originOf names a part for another machine. The newline that joins it counts as its own.
func originOf(m *mail.Message, part *record.Part) record.Origin {
	return record.Origin{ID: m.ID, SentAt: m.First().SentAt, From: max(0, part.Offset-len("\n")), To: part.Offset + part.Bytes, Question: part.Question}
}

// WithdrawNeeds has the machine looked up at the hub. It implements inspect.Withdrawer.
func (ms *Machines) WithdrawNeeds(c *call.Call, m *mail.Message) call.Needs {
	if c.Check != nil {
		return call.Needs{}
	}
	return call.Needs{Machine: machineOf(m.First().To)}
}

// Withdraw asks the other machine to withdraw m, which stays queued until that says
// that it has. If nobody could say so, it ends at once. It implements inspect.Withdrawer.
func (ms *Machines) Withdraw(c *call.Call, m *mail.Message) {
	ms.askToCancel(m)
	if ms.dir.Machine() == "" || c.Check.Refusal != nil {
		ms.mail.End(m, envelope.Cancelled)
	}
}

func (ms *Machines) askToCancel(m *mail.Message) {
	all := originOf(m, m.Parts.Last())
	all.From, all.Question = 0, false
	if !m.Parts.Pending().Last().Cancelling {
		ms.outbox.add(record.Item{Machine: machineOf(m.First().To), Cancel: &all})
	}
	ms.mail.Update(m, func(p *record.Part) bool {
		asked := p.State.Pending() && !p.Cancelling
		p.Cancelling = p.Cancelling || asked
		return asked
	})
}
