// Package inspect serves the calls that look at messages, and those with which
// a sender or the owner steps in: cancel, approve and deny.
//
// It changes messages through package mail, and stores no rows of its own.
package inspect

import (
	"strings"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/deliver"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/view"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

const (
	// PageSize bounds a list, so that building one holds up no send for long.
	PageSize = 250
	// PreviewBytes is how much of each text a list carries.
	PreviewBytes = 160
)

// Inspector shows messages to those who may see them.
type Inspector struct {
	dir     *directory.Directory
	callers *call.Callers
	mail    *mail.Mail
	readers *deliver.Readers
	views   *view.Views
}

// New returns an inspector of ml.
func New(dir *directory.Directory, callers *call.Callers, ml *mail.Mail, readers *deliver.Readers, views *view.Views) *Inspector {
	return &Inspector{dir: dir, callers: callers, mail: ml, readers: readers, views: views}
}

// Needs returns what a call about one message lacks.
func (in *Inspector) Needs(c *call.Call, id envelope.ID) call.Needs {
	return call.Needs{History: in.mail.History().Load(c, id)}
}

func (in *Inspector) find(c *call.Call, id envelope.ID) (call.Caller, *mail.Message, error) {
	who, err := in.callers.Inspector(c)
	if err != nil {
		return who, nil, err
	}
	m, err := in.mail.History().Visible(who.Session, id)
	return who, m, err
}

// partsFor returns the parts of a message that the caller is shown. An agent that it is
// for sees nothing that is held, and while there is unread text, only that.
func partsFor(who call.Caller, whole record.Message) record.Message {
	if !who.Session.IsAgent() || who.Is(whole.First().From.ID) {
		return whole.Current()
	}
	if unread := whole.In(envelope.Queued); unread != nil {
		return unread
	}
	return whole.Only((*record.Part).Received)
}

func (in *Inspector) view(who call.Caller, m *mail.Message) envelope.Message {
	return in.views.Inspected(who.Place, m.Parts, partsFor(who, m.Parts))
}

// Show returns one message. An agent that is shown its unread mail has been handed it.
func (in *Inspector) Show(c *call.Call, req protocol.IDRequest) (envelope.Message, error) {
	who, m, err := in.find(c, req.ID)
	if err != nil {
		return envelope.Message{}, err
	}
	if who.Is(m.First().To.ID) {
		in.readers.Show(who.Session, m.Parts.In(envelope.Queued))
	}
	return in.view(who, m), nil
}

// Scope is the part of the messages that a caller asked for and may see.
type Scope struct {
	// Viewer is the agent that asks, and zero for the owner.
	Viewer record.SessionID
	// Session is the one that was named, or zero.
	Session record.SessionID
}

// Allows reports whether the caller may see m.
func (sc Scope) Allows(m record.Message) bool { return sc.Viewer == 0 || m.Involves(sc.Viewer) }

// Scope identifies the caller, and the session with an address unless that is empty.
func (in *Inspector) Scope(c *call.Call, address string) (scope Scope, err error) {
	who, err := in.callers.Inspector(c)
	if who.Session.IsAgent() {
		scope.Viewer = who.Session.ID
	}
	if err != nil || address == "" {
		return scope, err
	}
	x, err := in.dir.Lookup(who.Viewpoint, in.dir.Parse(address))
	if err == nil {
		scope.Session = x.ID
	}
	return scope, err
}

// Queues lists a page of the pending messages that the caller may see.
func (in *Inspector) Queues(c *call.Call, req protocol.QueuesRequest) (protocol.MessageList, error) {
	scope, err := in.Scope(c, req.Name)
	if err != nil {
		return protocol.MessageList{}, err
	}
	page := Page{Preview: true}
	for m := range in.mail.PendingAfter(req.After) {
		if !scope.Allows(m.Parts.Pending()) || scope.Session != 0 && m.First().To.ID != scope.Session {
			continue
		}
		page.Messages = append(page.Messages, m.Parts)
		if len(page.Messages) == PageSize {
			page.Next = m.ID
			break
		}
	}
	return in.present(c, page, func(p *record.Part) bool { return p.State.Pending() })
}

// Page is messages on their way to a caller that may see them.
type Page struct {
	Messages []record.Message
	Next     envelope.ID
	// Preview keeps only the start of each text, and Since only the parts that were sent from then on.
	Preview bool
	Since   int64
}

// Present turns a page of history into a list for the caller.
func (in *Inspector) Present(c *call.Call, page Page) (protocol.MessageList, error) {
	return in.present(c, page, func(p *record.Part) bool { return p.SentAt >= page.Since })
}

func (in *Inspector) present(c *call.Call, page Page, wanted func(*record.Part) bool) (protocol.MessageList, error) {
	who, err := in.callers.Inspector(c)
	list := protocol.MessageList{Next: page.Next, Linked: in.dir.Machine() != ""}
	if err != nil {
		return list, err
	}
	for _, whole := range page.Messages {
		parts := partsFor(who, whole).Only(wanted)
		if parts == nil {
			continue
		}
		v := in.views.Inspected(who.Place, whole, parts)
		if who.Session.IsAgent() && who.Is(parts.First().To.ID) && v.State.Pending() {
			v.Text = "" // It would otherwise reach the agent without counting as a hop.
		}
		if page.Preview {
			v.Text = strings.Clone(envelope.Prefix(v.Text, PreviewBytes))
		}
		list.Messages = append(list.Messages, v)
	}
	return list, nil
}

// Root returns the first message of the chain that a message is in.
func (in *Inspector) Root(c *call.Call, id envelope.ID) (envelope.ID, error) {
	_, m, err := in.find(c, id)
	if err != nil {
		return 0, err
	}
	return m.First().Root(), nil
}
