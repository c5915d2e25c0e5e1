// Package view shows messages and sessions as one caller sees them.
//
// It changes nothing. Features add their own details through its signals.
package view

import (
	"cmp"
	"slices"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/wait"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Views builds what goes over the socket.
type Views struct {
	// Waiting may say why a pending message has not been read. The first answer counts.
	Waiting step.Query[*mail.Message, string]
	// Terminal may name the process in a session's terminal, where that is not the agent's own.
	Terminal step.Query[*directory.Session, identity.Process]
	// Dialog may say what a session waits for whose agent cannot report that itself.
	Dialog step.Query[*directory.Session, Dialog]
	// MessageShown and SessionShown let a feature add to a view.
	MessageShown step.Signal[ShownMessage]
	SessionShown step.Signal[ShownSession]
	// TextShown is raised with the first part of each view that has the text.
	TextShown step.Signal[*record.Part]

	dir    *directory.Directory
	guards *guard.Guards
	waits  *wait.Table
	mail   *mail.Mail
}

// Dialog is something in a terminal that waits for the person. Needs is in relay's own words.
type Dialog struct {
	Needs string
	Since int64
}

// ShownMessage is a view of some parts of a message.
type ShownMessage struct {
	View  *envelope.Message
	Parts record.Message
}

// ShownSession is a view of a session.
type ShownSession struct {
	View    *protocol.Session
	Session *directory.Session
	From    directory.Viewpoint
}

// New returns the views of what these hold.
func New(dir *directory.Directory, guards *guard.Guards, waits *wait.Table, ml *mail.Mail) *Views {
	return &Views{dir: dir, guards: guards, waits: waits, mail: ml}
}

// Header returns some parts of a whole message as one, without their text.
func (vs *Views) Header(from identity.Place, whole, parts record.Message) envelope.Message {
	first, handling := parts.First(), whole.First().Handling
	v := envelope.Message{
		ID: first.ID, From: vs.dir.NameOf(from, first.From), To: vs.dir.NameOf(from, first.To), FromKind: first.FromKind,
		FromWorktree: first.FromFolder, Via: first.Via, State: parts.State(), Hop: parts.Hop(), Cause: first.Cause,
		SentAt: record.Time(first.SentAt), Bytes: parts.Bytes(), Appends: parts.Last().Mark(),
		Reason: string(first.Reason), Repeats: first.Repeats, Tries: handling.Tries, Kept: first.Kept, ApprovedAs: first.ApprovedAs,
		Quiet: parts.Quiet(),
	}
	unanswered := 0
	for _, p := range parts {
		v.ReplyTo, v.Answers = cmp.Or(v.ReplyTo, p.ReplyTo), append(v.Answers, p.Answers...)
		v.Question = v.Question || p.Question
		v.QuestionStopped = cmp.Or(v.QuestionStopped, string(p.QuestionStopped))
		if p.Weight == v.Hop {
			v.MaxHops = vs.guards.MaxHops()
		}
		if p.Unanswered() {
			unanswered++
		}
		if p.Via != v.Via {
			v.Via = ""
		}
	}
	if unanswered > 1 {
		v.Questions = unanswered
	}
	if last := parts.Last(); !v.State.Pending() {
		v.DeliveredAt, v.EndedAt = record.Time(last.DeliveredAt), record.Time(last.EndedAt)
	}
	if answered := latestAnswered(whole); answered != nil {
		v.Answer, v.AnsweredAt = answered.Answer, record.Time(answered.AnsweredAt)
	}
	for _, r := range handling.Rings {
		v.Rings = append(v.Rings, envelope.Ring{At: record.Time(r.At), Outcome: r.Outcome})
	}
	vs.MessageShown.Raise(ShownMessage{&v, parts})
	return v
}

// latestAnswered returns the last part that has a reply, or nil while a reader still owes one.
func latestAnswered(whole record.Message) (answered *record.Part) {
	m := mail.Message{Parts: whole}
	for _, e := range whole {
		if e.Unanswered() && m.Handed(e.Part) {
			return nil
		}
		if e.Answer != 0 {
			answered = e.Part
		}
	}
	return answered
}

// Message is Header with the text.
func (vs *Views) Message(from identity.Place, whole, parts record.Message) envelope.Message {
	v := vs.Header(from, whole, parts)
	v.Text = parts.Text()
	vs.TextShown.Raise(parts.First())
	return v
}

// Inspected is Message with what someone wants who is looking into it.
func (vs *Views) Inspected(from identity.Place, whole, parts record.Message) envelope.Message {
	v := vs.Message(from, whole, parts)
	if m := vs.mail.Get(v.ID); m != nil && m.Pending() && v.State.Pending() {
		v.Waiting, v.ExpiresAt = vs.Waiting.Ask(m), record.Time(m.ExpiresAt())
	}
	return v
}

// Session returns x as it looks from a viewpoint.
func (vs *Views) Session(from directory.Viewpoint, x *directory.Session) protocol.Session {
	viewer := from.Session
	v := protocol.Session{
		Name: x.Name, Kind: x.Kind, State: x.State(), Status: x.Status, Address: vs.dir.AddressOf(from.Place, x), Self: x == viewer,
		Repo: x.Place.RepoName(), Worktree: x.Place.Path, Branch: x.Place.Branch,
		Host: x.Agent.Host, Hooks: x.Agent.Hooks, Gated: x.Agent.HoldsRings, OneShot: x.Agent.OneShot,
		Depth: vs.guards.Depth(x), Spent: vs.guards.Spent(x), Inbound: vs.dir.Inbound(x), Reach: vs.dir.Reach(x), ActiveAt: record.Time(x.ActiveAt()),
		Since: record.Time(x.Agent.Since),
	}
	if dialog := vs.Dialog.Ask(x); dialog.Needs != "" {
		v.State, v.Needs, v.Since = protocol.NeedsInput, dialog.Needs, record.Time(dialog.Since)
	}
	for _, m := range vs.mail.Inbox(x) {
		if m.Queued() {
			v.Unread++
		}
		if m.Held() && !viewer.IsAgent() {
			v.Held++
		}
	}
	for _, target := range vs.waits.Targets(x) {
		if vs.dir.Sees(viewer, target) {
			v.WaitingOn = append(v.WaitingOn, vs.dir.AddressOf(from.Place, target))
		}
	}
	slices.Sort(v.WaitingOn)
	v.WaitingOn = slices.Compact(v.WaitingOn)
	vs.SessionShown.Raise(ShownSession{&v, x, from})
	if v.Attach != "" {
		v.Attach = protocol.AttachCommand(v.Address) // A helper's name alone may mean another in the viewer's repository.
	}
	if viewer != nil && viewer.Isolated {
		v.Worktree, v.Attach = x.Place.Folder(), "" // It is told no path of this machine.
	}
	return v
}

// Listed is Session with the details that only the owner is told. A shell that has an agent's marker is not the owner.
func (vs *Views) Listed(who call.Caller, x *directory.Session) protocol.Session {
	v := vs.Session(who.Viewpoint, x)
	if !who.Person() {
		return v
	}
	v.PID = vs.Terminal.Ask(x).PID // A helper has a terminal before its agent has reported.
	if !x.LiveAgent() {
		return v
	}
	if v.State == protocol.NeedsInput {
		v.Needs = x.Remark()
	} else {
		v.LastWords = x.Remark()
	}
	if v.PID == 0 && !x.Agent.Shared { // A shared process belongs to whichever terminal came first.
		v.PID = x.Agent.Process.PID
	}
	return v
}
