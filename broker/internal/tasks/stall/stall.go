// Package stall finds the tasks that will not move without the person: those that await the
// review of an author who is not there, and the lists whose agents have all stopped.
//
// It stores nothing, so after a restart the person may be notified of a stalled list once more.
package stall

import (
	"fmt"
	"strings"
	"time"

	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/idle"
	"github.com/relay/relay/broker/internal/inbox"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/tasks/board"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/attention"
)

// patience is how long a list stands still before the person is notified, and how long an agent may take to wake.
const patience = time.Minute

// Deps are what a Watcher works with.
type Deps struct {
	Step      *step.Runner
	Directory *directory.Directory
	Mail      *mail.Mail
	Turns     *idle.Turns
	Board     *board.Board
	Alerts    *alert.Alerts
	Inbox     *inbox.Inbox
}

// Watcher watches the lists that have open tasks.
type Watcher struct {
	deps  Deps
	lists map[uint64]*list
}

type list struct {
	changedAt int64
	// watched is set while a check is due, and notified from an alert until the next change of a task.
	watched, notified bool
}

// New returns a watcher, and has the inbox ask it.
func New(d Deps) *Watcher {
	w := &Watcher{d, map[uint64]*list{}}
	d.Step.Applied.On(func(e record.Event) {
		if e.Task != nil {
			l := w.list(e.Task.Group)
			l.changedAt = max(l.changedAt, e.Task.ChangedAt)
		}
	})
	d.Board.Changed.On(w.changed)
	d.Mail.Rechecked.On(func(x *directory.Session) {
		if x.IsAgent() {
			w.watch(x.Place.Group())
		}
	})
	d.Inbox.Listing.On(w.addItems)
	return w
}

func (w *Watcher) list(group uint64) *list {
	if w.lists[group] == nil {
		w.lists[group] = &list{}
	}
	return w.lists[group]
}

func (w *Watcher) changed(c board.Change) {
	t := c.Now
	if t == nil {
		return
	}
	w.list(t.Group).notified = false
	if t.State == protocol.TaskInReview && w.needsPerson(t) {
		w.notify(t.Group, alert.Review, w.deps.Directory.Get(t.Owner.ID))
	}
	w.watch(t.Group)
}

func (w *Watcher) notify(group uint64, kind alert.Kind, x *directory.Session) {
	w.lists[group].notified = true
	w.deps.Alerts.Raise(kind, x, nil)
	w.deps.Step.Touch()
}

// reviews returns a group's tasks that await the person's review.
func (w *Watcher) reviews(group uint64) []*record.Task {
	return index.Filter(w.deps.Board.InReview(group), w.needsPerson)
}

// needsPerson reports whether nobody else is there to review t.
func (w *Watcher) needsPerson(t *record.Task) bool {
	author := w.deps.Directory.Get(t.From.ID)
	return author == nil || !author.Live()
}

// watch has a group checked, unless that is due already.
func (w *Watcher) watch(group uint64) {
	if l := w.lists[group]; l != nil && !l.watched && !l.notified && w.deps.Board.CountOpen(group) > 0 {
		l.watched = true
		w.deps.Step.After(patience, func() { w.check(group) })
	}
}

func (w *Watcher) check(group uint64) {
	l, s, reviews := w.lists[group], w.standstill(group), w.reviews(group)
	l.watched = false
	switch {
	case l.notified:
	case reviews != nil: // Their author has left since they were done.
		w.notify(group, alert.Review, w.deps.Directory.Get(reviews[0].Owner.ID))
	case s == nil:
	case w.deps.Step.Since(s.since) < patience:
		l.watched = true
		w.deps.Step.At(s.since+int64(patience), func() { w.check(group) })
	default:
		w.notify(group, alert.Stalled, s.agent)
	}
}

// A standstill is a list on which nobody works.
type standstill struct {
	since int64
	// agent is the last to have stopped.
	agent *directory.Session
	// waking is set if an agent has been rung, and may yet go on.
	waking bool
}

// standstill returns nil if a group has no open task or no agent, or if somebody is at work there.
func (w *Watcher) standstill(group uint64) *standstill {
	if w.deps.Board.CountOpen(group) == 0 {
		return nil
	}
	s := standstill{since: w.lists[group].changedAt}
	for _, x := range w.deps.Directory.InGroup(group) {
		if w.working(x) {
			return nil
		}
		if !x.IsAgent() || !x.Listed() || x.Agent.OneShot {
			continue
		}
		if s.agent == nil || x.Agent.Since > s.agent.Agent.Since {
			s.agent = x
		}
		rungAt := w.rungAt(x)
		s.since, s.waking = max(s.since, x.Agent.Since, rungAt), s.waking || w.deps.Step.Since(rungAt) < patience
	}
	if s.agent == nil {
		return nil
	}
	return &s
}

// working reports whether x is, or may be, at work. One that needs input is in the inbox for that.
func (w *Watcher) working(x *directory.Session) bool {
	return w.deps.Turns.Working(x) || x.State() == protocol.NeedsInput || !x.Agent.Hooks && w.deps.Board.HasClaim(x)
}

// rungAt returns when x last got mail that it is being woken for, or 0.
func (w *Watcher) rungAt(x *directory.Session) (at int64) {
	for _, m := range w.deps.Mail.Inbox(x) {
		if m.Wakes() && x.Agent.Inbox != "" && !x.Agent.HoldsRings {
			at = max(at, m.Parts.Last().SentAt)
		}
	}
	return at
}

func (w *Watcher) addItems(listing *inbox.Listing) {
	for _, group := range w.deps.Board.OpenGroups() {
		reviews := w.reviews(group)
		for _, t := range reviews {
			listing.Add(record.Time(t.ChangedAt), func(from identity.Place) attention.Item { return w.reviewItem(from, t) })
		}
		if s := w.standstill(group); s != nil && !s.waking && reviews == nil {
			listing.Add(record.Time(s.since), func(from identity.Place) attention.Item { return w.stalledItem(from, s.agent) })
		}
	}
}

func (w *Watcher) reviewItem(from identity.Place, t *record.Task) attention.Item {
	v := w.deps.Board.Preview(from, t)
	v.Cut = v.Result != strings.Join(strings.Fields(t.Result), " ") // A preview is on one line.
	return attention.Item{Need: attention.NeedReview, Session: v.Owner, Why: fmt.Sprintf("has done %s, which awaits your review", t.ID), Task: &v}
}

func (w *Watcher) stalledItem(from identity.Place, last *directory.Session) attention.Item {
	open := "1 task is"
	if n := w.deps.Board.CountOpen(last.Place.Group()); n > 1 {
		open = fmt.Sprintf("%d tasks are", n)
	}
	return attention.Item{
		Need: attention.NeedWorkers, Session: w.deps.Directory.AddressOf(from, last), Worktree: last.Place.Path,
		Why: "was the last to stop: every agent there is idle or gone, and " + open + " open",
	}
}
