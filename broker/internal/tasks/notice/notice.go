// Package notice tells a task's author and owner what has become of it, and keeps count of who was told.
//
// It sends through package mail, and stores no rows of its own.
package notice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/tasks/board"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Notices sends the notices about tasks.
type Notices struct {
	dir   *directory.Directory
	mail  *mail.Mail
	board *board.Board
	// calls has the notices that ask for something to be done about a task. They are withdrawn once that has been.
	calls map[protocol.TaskID][]sentCall
}

type sentCall struct {
	to     record.SessionID
	notice mail.Notice
}

// New returns the notices about a board's tasks.
func New(dir *directory.Directory, ml *mail.Mail, b *board.Board) *Notices {
	n := &Notices{dir: dir, mail: ml, board: b, calls: map[protocol.TaskID][]sentCall{}}
	b.Changed.On(n.changed)
	return n
}

// changed withdraws the calls that a change has made untrue.
func (n *Notices) changed(c board.Change) {
	switch {
	case c.Was == nil:
	case c.Now == nil || c.Now.State != c.Was.State:
		n.Withdraw(c.Was.ID)
	default:
		n.withdrawOffers(c.Now)
	}
	if c.Was != nil && !c.Was.Open() && c.Now.Open() {
		for _, t := range n.board.Dependents(c.Now.ID) {
			n.withdrawOffers(t)
		}
	}
}

// withdrawOffers cancels the unseen calls to claim a pending task, to those who now cannot.
func (n *Notices) withdrawOffers(t *record.Task) {
	for _, call := range n.calls[t.ID] {
		if t.State == protocol.TaskPending && !n.board.ReadyFor(t, call.to) {
			n.mail.Notices.Withdraw(call.notice)
		}
	}
}

// Withdraw cancels the unseen notices that ask for something to be done about a task.
func (n *Notices) Withdraw(id protocol.TaskID) {
	for _, call := range n.calls[id] {
		n.mail.Notices.Withdraw(call.notice)
	}
	delete(n.calls, id)
}

// Batch sends the notices that follow from one request or event.
type Batch struct {
	*Notices
	// by made the request, and so is not told of it. It is nil for an event, and for a shell that has no session.
	by          *directory.Session
	told, later []*directory.Session
	warnings    []string
}

// Begin starts the batch for a request of by's.
func (n *Notices) Begin(by *directory.Session) *Batch { return &Batch{Notices: n, by: by} }

// Told notes that x has heard of the change.
func (b *Batch) Told(x *directory.Session) { b.told = b.with(b.told, x) }

// Later notes that x will hear of the change without being woken now.
func (b *Batch) Later(x *directory.Session) { b.later = b.with(b.later, x) }

func (b *Batch) with(list []*directory.Session, x *directory.Session) []*directory.Session {
	if x == b.by || slices.Contains(list, x) {
		return list
	}
	return append(list, x)
}

// Warn adds to what the request's own answer has to say, unless the text is empty.
func (b *Batch) Warn(text string) {
	if text != "" && !slices.Contains(b.warnings, text) {
		b.warnings = append(b.warnings, text)
	}
}

// News returns who was told, as they are called from a place.
func (b *Batch) News(from identity.Place) protocol.TaskNews {
	news := protocol.TaskNews{Warning: strings.Join(b.warnings, "; ")}
	for _, x := range b.told {
		news.Told = append(news.Told, b.dir.AddressOf(from, x))
	}
	for _, x := range b.later {
		if !slices.Contains(b.told, x) {
			news.ToldLater = append(news.ToldLater, b.dir.AddressOf(from, x))
		}
	}
	return news
}

// An urgency is how a notice is sent.
type urgency int

const (
	// quiet news waits for its reader's next read, and waking news does not.
	quiet urgency = iota
	waking
	// A call is waking, and asks for something to be done.
	call
)

// tell sends a party what words makes of a task as that party sees it.
func (b *Batch) tell(to record.Party, how urgency, t *record.Task, words func(reader) string) (sent mail.Notice) {
	x := b.dir.Get(to.ID)
	if x == nil || x.Gone || b.board.Barred(x) != nil || b.dir.Inbound(x) != protocol.InboundAccept {
		return sent
	}
	text := words(reader{b.board.View(x.Place, t), b.actor(x.Place)})
	if how == quiet {
		b.Later(x)
		return b.mail.Notices.TellQuietly(x, text)
	}
	if x.Live() && (x.HasReader() || x.Agent.Inbox != "" || !x.IsAgent()) {
		b.Told(x)
	} else {
		b.Later(x)
	}
	sent = b.mail.Notices.Tell(x, text)
	if how == call {
		b.calls[t.ID] = append(b.calls[t.ID], sentCall{x.ID, sent})
	}
	return sent
}

// tellOther is tell, unless the party made the request itself.
func (b *Batch) tellOther(to record.Party, how urgency, t *record.Task, words func(reader) string) {
	if !b.madeBy(to) {
		b.tell(to, how, t, words)
	}
}

func (b *Batch) madeBy(p record.Party) bool { return b.by != nil && b.by.ID == p.ID }

func (b *Batch) actor(from identity.Place) string {
	if b.by == nil {
		return "a shell"
	}
	return b.dir.AddressOf(from, b.by)
}

// A reader is what a notice's recipient sees: the task, and who changed it.
type reader struct {
	protocol.Task
	actor string
}

// quotedBytes is how much of a session's text a notice has.
const quotedBytes = 2000

// quote returns a session's text behind a margin of its own, so that it cannot pass for relay's.
func (r reader) quote(what, writer, text string) string {
	if text == "" {
		return ""
	}
	start := envelope.Prefix(text, quotedBytes)
	quoted := fmt.Sprintf("\n%s, in the words of %s:\n> %s", what, writer, strings.ReplaceAll(start, "\n", "\n> "))
	if len(start) < len(text) {
		quoted += fmt.Sprintf("\nThat is cut short; show %s has it whole.", r.ID)
	}
	return quoted
}
