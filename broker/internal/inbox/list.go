package inbox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/send"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/attention"
)

// A list has at most maxItems, each with at most textBytes of its text, so that it fits in one answer.
const maxItems, textBytes = 250, 4 << 10

// An entry is an item before its view is built. It has a message, a session, or a feature's function that builds it.
type entry struct {
	need    attention.Need
	since   time.Time
	session *directory.Session
	message *mail.Message
	build   func(from identity.Place) attention.Item
}

// Listing gathers the entries of features.
type Listing struct{ entries []entry }

// Add adds something that has needed the person since a time. build is called if the list has room for it.
func (l *Listing) Add(since time.Time, build func(from identity.Place) attention.Item) {
	l.entries = append(l.entries, entry{since: since, build: build})
}

// List returns everything that needs the person, oldest first.
func (in *Inbox) List(c *call.Call, req attention.Request) (attention.Inbox, error) {
	who, err := in.deps.Callers.Owner(c, "inbox", call.Keeps)
	if err != nil {
		return attention.Inbox{}, err
	}
	var features Listing
	in.Listing.Raise(&features)
	entries := slices.Concat(in.messageEntries(), in.sessionEntries(), features.entries)
	if req.ID != 0 {
		entries = index.Filter(entries, func(e entry) bool { return e.message != nil && e.message.ID == req.ID })
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.since.Compare(b.since) })
	list := attention.Inbox{Count: len(entries)}
	for _, e := range entries[:min(len(entries), maxItems)] {
		item := in.item(who, e)
		if item.Message != nil && req.ID == 0 {
			item.Message.Text = strings.Clone(envelope.Prefix(item.Message.Text, textBytes))
		}
		list.Items = append(list.Items, item)
	}
	return list, nil
}

func (in *Inbox) messageEntries() (entries []entry) {
	for _, m := range in.deps.Mail.Live() {
		add := func(need attention.Need, parts record.Message) {
			entries = append(entries, entry{need: need, since: record.Time(parts.First().SentAt), message: m})
		}
		switch {
		case m.First().Kept:
			add(attention.NeedDecision, m.Parts)
		case m.Held():
			add(attention.NeedApproval, m.Parts.In(envelope.Held))
		case !m.Pending() || !in.has(m):
		case m.Parts.Pending().Any((*record.Part).Unanswered):
			add(attention.NeedAnswer, m.Parts.Pending())
		default:
			add(attention.NeedReading, m.Parts.Pending())
		}
	}
	return entries
}

func (in *Inbox) sessionEntries() (entries []entry) {
	for _, x := range in.deps.Directory.All() {
		if dialog := in.deps.Views.Dialog.Ask(x); dialog.Needs != "" {
			entries = append(entries, entry{need: attention.NeedInput, since: record.Time(dialog.Since), session: x})
			continue
		}
		if !x.LiveAgent() {
			continue
		}
		if since, spent := in.deps.Guards.SpentAt(x); spent {
			entries = append(entries, entry{need: attention.NeedAllowance, since: since, session: x})
		}
		if x.State() == protocol.NeedsInput {
			entries = append(entries, entry{need: attention.NeedInput, since: record.Time(cmp.Or(x.Agent.Since, x.ActiveAt())), session: x})
		}
	}
	return entries
}

func (in *Inbox) item(who call.Caller, e entry) attention.Item {
	if e.build != nil {
		item := e.build(who.Place)
		item.Since = e.since
		return item
	}
	item := attention.Item{Need: e.need, Since: e.since}
	if e.message == nil {
		v := in.deps.Views.Listed(who, e.session)
		item.Session, item.Attach, item.Why = v.Address, v.Attach, "is waiting for input in its terminal"
		if e.need == attention.NeedAllowance {
			item.Why = fmt.Sprintf("has sent %d messages since its last prompt, and may send no more", v.Spent)
		} else {
			item.Needs = v.Needs
		}
		return item
	}
	v := in.deps.Views.Inspected(who.Place, e.message.Parts, shown(e))
	if v.Spawn != "" {
		item.Need = attention.NeedHelper
	}
	item.Session, item.Message, item.Why = v.From, &v, why(item.Need, v)
	if kept := in.deps.Mail.Kept(e.message.Pair().From); len(kept) == send.MaxKept && kept[len(kept)-1] == e.message {
		item.Why += "; any later ones are only in the log"
	}
	return item
}

// shown returns the parts that the person has yet to deal with. A question comes with the text that leads up to it.
func shown(e entry) record.Message {
	parts := e.message.Parts.Current()
	switch e.need {
	case attention.NeedAnswer:
		return parts.Only(func(p *record.Part) bool { return p.State.Pending() || !p.Question })
	case attention.NeedDecision:
		return parts
	default:
		return parts.Pending()
	}
}

func why(need attention.Need, m envelope.Message) string {
	switch {
	case need == attention.NeedAnswer && m.Questions > 1:
		return fmt.Sprintf("asks you %d questions, and each reply answers the next", m.Questions)
	case need == attention.NeedAnswer:
		return "asks you"
	case need == attention.NeedReading:
		return "tells you"
	case need == attention.NeedHelper:
		return fmt.Sprintf("%s (%s)", strings.TrimPrefix(m.Waiting, "held: "), m.To)
	case need == attention.NeedApproval:
		return "wrote to " + m.To + ", whose mail is held"
	}
	return "wrote to " + m.To + ", and was stopped by " + limits[protocol.Code(m.Reason)]
}

var limits = map[protocol.Code]string{
	protocol.HopLimit:       "the hop limit",
	protocol.RoundLimit:     "the limit on rounds",
	protocol.AllowanceSpent: "its allowance",
}
