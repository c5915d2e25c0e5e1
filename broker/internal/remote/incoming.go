package remote

import (
	"cmp"
	"slices"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/send"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Packet is items from one machine.
type Packet struct {
	Machine string
	Items   []*record.Item
}

// news returns the items that have not been taken before.
func (ms *Machines) news(p Packet) []*record.Item {
	last := cmp.Or(ms.known[p.Machine], &record.Machine{}).Last
	return index.Filter(p.Items, func(item *record.Item) bool {
		fresh := item != nil && item.Serial > last
		if fresh {
			last = item.Serial
		}
		return fresh
	})
}

// ReceiveNeeds returns what Receive lacks.
func (ms *Machines) ReceiveNeeds(c *call.Call, p Packet) (needs call.Needs) {
	var ids []envelope.ID
	for _, item := range ms.news(p) {
		if item.Status != nil {
			ids = append(ids, item.Status.Origin.ID)
		}
		if item.Mail == nil {
			continue
		}
		ids = append(ids, item.Mail.ReplyTo.ID)
		for _, a := range ms.readings(item.Mail) {
			needs.Surveys = append(needs.Surveys, ms.dir.Unsurveyed(&c.Look, identity.Place{}, a)...)
		}
	}
	needs.History = ms.mail.History().Load(c, ids...)
	for _, id := range ids {
		if m := ms.mail.Get(id); m != nil {
			needs.Surveys = append(needs.Surveys, ms.dir.Worktrees().Unconfirmed(&c.Look, ms.dir.Get(m.First().From.ID))...)
			for _, e := range m.Parts {
				needs.History = append(needs.History, ms.mail.History().Load(c, e.MovedTo)...)
			}
		}
	}
	return needs
}

// Receive takes another machine's items, each once and in order. Whatever they
// say is checked, since the hub authenticates only the machine's name.
func (ms *Machines) Receive(c *call.Call, p Packet) (protocol.None, error) {
	items := ms.news(p)
	if len(items) == 0 {
		return protocol.None{}, nil
	}
	for _, item := range items {
		switch {
		case item.Mail != nil:
			ms.arrive(c, p.Machine, item.Mail)
		case item.Status != nil:
			ms.learn(p.Machine, *item.Status)
		case item.Cancel != nil:
			ms.cancel(p.Machine, *item.Cancel)
		}
		ms.deps.Step.Settle()
	}
	row := record.Machine{Name: p.Machine, Last: items[len(items)-1].Serial}
	for _, other := range ms.known {
		row.ID = max(row.ID, other.ID)
	}
	row.ID++
	if known := ms.known[p.Machine]; known != nil {
		row.ID = known.ID
	}
	ms.deps.Step.Emit(record.Event{Machine: &row})
	return protocol.None{}, nil
}

// arrive decides a send from another machine as a local one, and tells that machine if it does not get in.
func (ms *Machines) arrive(c *call.Call, machine string, m *record.Mail) {
	refused := func(err error) {
		if err != nil {
			ms.queueStatus(machine, record.Status{Origin: m.Origin, State: envelope.Refused, Reason: protocol.AsError(err).Code})
		}
	}
	if err := checkMail(m); err != nil {
		refused(err)
		return
	}
	if m.ExpiresAt <= ms.deps.Step.Nanos() {
		ms.queueStatus(machine, record.Status{Origin: m.Origin, State: envelope.Expired})
		return
	}
	text, err := protocol.CleanText(m.Text, MaxBytes)
	if err != nil {
		refused(err)
		return
	}
	from, err := ms.sender(c, machine, m)
	if err != nil {
		refused(err)
		return
	}
	p := &send.Send{
		Caller: call.As(c, from), Position: guard.Position{Depth: m.Hop - 1},
		Request: protocol.SendRequest{
			To: m.To, Text: text, Ask: m.Origin.Question, Quiet: m.Quiet && !m.Origin.Question,
			IfPending: m.IfPending, TTL: protocol.ToMillis(-ms.deps.Step.Since(m.ExpiresAt)),
		},
		Forwarded: &send.Forwarded{Folder: m.Folder, Via: m.Via, Origin: m.Origin, At: ms.standIns.rateTime(from, m.At)},
	}
	if m.ExpiresAt == record.Never {
		p.Request.TTL = 0
	}
	err = ms.findRecipient(p, m)
	if err == nil {
		asksBack := m.Origin.Question && p.Session.IsAgent() && p.To.IsAgent()
		p.Forwarded.Progress = m.Progress && (asksBack || !m.Origin.Question && ms.standIns.askedBy(p.To, machine))
	}
	if limit := ms.deps.Settings.MaxMessageBytes; len(text) > limit {
		p.Request.Text, err = envelope.Prefix(text, limit), protocol.TextTooLarge(limit) // The history keeps its start.
	}
	ms.deps.Sender.Submit(p, err, refused)
}

func checkMail(m *record.Mail) error {
	const longestName = 255
	switch {
	case m.Typed && m.From != envelope.User, !m.Typed && !ValidName(m.From), m.Via != "" && identity.CheckName(m.Via) != nil,
		len(m.Folder) > longestName, len(m.Repo) > longestName, len(m.To) > directory.MaxAddressBytes:
		return protocol.Errorf(protocol.BadName, "a name is not valid")
	case m.FromKind != envelope.Agent && m.FromKind != envelope.Shell, m.Hop < 1, !m.IfPending.Valid(), m.IfPending == protocol.Wait:
		return protocol.Errorf(protocol.Usage, "the message is not valid")
	}
	return nil
}

// sender returns the stand-in for whoever sent m.
func (ms *Machines) sender(c *call.Call, machine string, m *record.Mail) (*directory.Session, error) {
	kind := m.FromKind
	if m.Typed {
		kind = envelope.PersonKind
	}
	x, err := ms.standIns.get(c, m.From, machine, kind)
	if err != nil {
		return nil, err
	}
	if row := x.Row(); row.Kind != kind {
		row.Kind = kind
		ms.dir.Put(row)
	}
	x.MarkActive(ms.deps.Step.Nanos())
	return x, nil
}

// readings returns m's address in the repository of the same name as its sender's, and then as from outside any.
func (ms *Machines) readings(m *record.Mail) [2]directory.Address {
	return [2]directory.Address{ms.dir.Parse(m.Repo + "/" + m.To), ms.dir.Parse(m.To)}
}

func (ms *Machines) findRecipient(p *send.Send, m *record.Mail) (err error) {
	if parent := ms.sent(p.Session.Machine, m.ReplyTo); parent != nil {
		p.To = ms.dir.Get(parent.First().From.ID)
		p.Parent, p.Request.ReplyTo, p.Forwarded.ReplyPart = parent, parent.ID, replyPart(parent, m.ReplyTo)
	} else {
		readings := ms.readings(m)
		a := readings[0]
		if _, named := ms.dir.Matches(identity.Place{}, a); !named || readings[1].MeansPerson() {
			a = readings[1]
		}
		if p.To, err = ms.dir.Resolve(p.Viewpoint, a); err != nil {
			return err
		}
	}
	if p.To == nil || p.To.Remote() { // Nothing is passed on to a third machine.
		p.To = nil
		return protocol.Errorf(protocol.UnknownSession, "there is no such session")
	}
	return nil
}

// replyPart returns the part of a message that a reply from another machine is about.
func replyPart(m *mail.Message, o record.Origin) *record.Part {
	parts := m.Parts.Only(onQuestion(m, o).Covers)
	if parts == nil {
		parts = m.Parts
	}
	if open := parts.Only((*record.Part).Unanswered); open != nil {
		return open.First()
	}
	return parts.Last()
}

// onQuestion corrects an origin that names a question where m has none. A message of
// format 1 did not keep which of its texts asked, so it has that question in another part.
func onQuestion(m *mail.Message, o record.Origin) record.Origin {
	questions := m.Parts.Only(func(p *record.Part) bool { return p.Question })
	if !o.Question || questions == nil || questions.Any(o.Covers) {
		return o
	}
	return originOf(m, questions.First())
}

// cancel withdraws what is unread of a message from another machine, unless it is being read.
func (ms *Machines) cancel(machine string, o record.Origin) {
	meant := func(p *record.Part) bool {
		return len(p.Origins) > 0 && !slices.ContainsFunc(p.Origins, func(other record.Origin) bool { return !other.Same(o) })
	}
	concerned := func(p *record.Part) bool { return p.State.Pending() && slices.ContainsFunc(p.Origins, o.Same) }
	left := false
	for _, m := range slices.Collect(ms.mail.PendingAfter(0)) {
		if machineOf(m.First().From) != machine || !m.Parts.Any(concerned) {
			continue
		}
		if !m.Leased() {
			ms.mail.Conclude(m, envelope.Cancelled, meant)
		}
		left = left || m.Parts.Any(concerned)
	}
	// Every part that was here has had its receipt before this one. Any other was lost
	// with this machine's store, and its sender would wait for a receipt until it expired.
	if !left {
		ms.queueStatus(machine, record.Status{Origin: o, State: envelope.Cancelled})
	}
}
