// Package tasks serves the calls about each repository's task list. A task is a
// peer's text, so the guards and policies of a message apply to it too.
//
// Package board has the rows. Packages notice, dispatch and stall tell whoever has to know.
package tasks

import (
	"slices"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/deliver"
	"github.com/relay/relay/broker/internal/mail/inspect"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/tasks/board"
	"github.com/relay/relay/broker/internal/tasks/dispatch"
	"github.com/relay/relay/broker/internal/tasks/notice"
	"github.com/relay/relay/broker/internal/wait"
	"github.com/relay/relay/broker/internal/wake"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// maxTasks bounds the tasks in all lists together.
const maxTasks = 100_000

// Deps are what the task lists work with.
type Deps struct {
	Step       *step.Runner
	Settings   *config.Settings
	Directory  *directory.Directory
	Callers    *call.Callers
	Guards     *guard.Guards
	Waits      *wait.Table
	Mail       *mail.Mail
	Agents     *agents.Agents
	Doorbells  *wake.Doorbells
	Board      *board.Board
	Notices    *notice.Notices
	Dispatcher *dispatch.Dispatcher
}

// Tasks serves the calls, in three groups.
type Tasks struct {
	// Plans are what an author does before the work, Claims what an owner does, and Reviews what an author does afterwards.
	Plans   *Plans
	Claims  *Claims
	Reviews *Reviews
	*lists
}

// lists is what those groups share.
type lists struct {
	Deps
	// claimers wait for a task, by group.
	claimers *wait.Queue[uint64, protocol.TaskClaimRequest, protocol.Task]
}

// New returns the calls about a board's tasks.
func New(d Deps) *Tasks {
	l := &lists{d, wait.NewQueue[uint64, protocol.TaskClaimRequest, protocol.Task](d.Waits)}
	d.Agents.Exited.On(l.dropClaims)
	d.Directory.Lost.On(l.dropClaims)
	d.Directory.Forgetting.On(l.dropClaims)
	d.Mail.Arrived.On(l.endWaitsForMail)
	d.Directory.Regrouped.On(func(r directory.Regrouping) {
		for _, t := range slices.Collect(d.Board.List(r.From, 0)) {
			row := *t
			row.Group = r.To
			d.Board.Put(row, "")
		}
		l.settleLater(r.To)
	})
	return &Tasks{Plans: &Plans{lists: l}, Claims: &Claims{l}, Reviews: &Reviews{l}, lists: l}
}

// checkPolicy refuses a caller that has no task list, or may not use it.
func (l *lists) checkPolicy(who call.Caller) error {
	if who.Place.ID == 0 {
		return protocol.Errorf(protocol.Usage, "a task list belongs to a repository, and the caller is in none").Hintf("change to a folder that exists")
	}
	return l.Board.Barred(who.Session)
}

// viewer identifies a caller that needs no session of its own.
func (l *lists) viewer(c *call.Call) (call.Caller, error) {
	who, err := l.Callers.Inspector(c)
	if err != nil {
		return who, err
	}
	return who, l.checkPolicy(who)
}

// A change is a request that changes a task.
type change struct {
	call.Caller
	key string
	// repeated is the task, if the request has been made before.
	repeated *record.Task
	*notice.Batch
}

func (l *lists) begin(c *call.Call, key string) (ch change, err error) {
	if ch.Caller, err = l.Callers.Actor(c); err != nil {
		return ch, err
	}
	if err := l.checkPolicy(ch.Caller); err != nil {
		return ch, err
	}
	ch.key, err = call.OwnKey(ch.Session, key)
	ch.repeated, ch.Batch = l.Board.ByKey(ch.key), l.Notices.Begin(ch.Session)
	return ch, err
}

// conclude lets the changes of a request take their course, and returns t as the request left it, with who was told.
func (l *lists) conclude(ch change, t *record.Task) protocol.Task {
	v := l.Board.View(ch.Place, t)
	l.settle(t.Group, ch.Batch)
	v.TaskNews = ch.News(ch.Place)
	return v
}

func (l *lists) find(who call.Caller, id protocol.TaskID) (*record.Task, error) {
	if t := l.Board.Get(id); t != nil && t.Group == who.Place.Group() {
		return t, nil
	}
	return nil, protocol.Errorf(protocol.UnknownTask, "this repository has no task %s", id).Advise(advice.ListTasks)
}

// checkAuthor refuses an agent that did not add t.
func (l *lists) checkAuthor(who call.Caller, t *record.Task, verb string) error {
	if who.Person() || who.Is(t.From.ID) {
		return nil
	}
	return protocol.Errorf(protocol.Forbidden, "%s was added by %s, and only that session or the person can %s it", t.ID, l.Directory.NameOf(who.Place, t.From), verb)
}

func (l *lists) checkRoom(tasks, bytes int) error {
	have, size := l.Board.Size()
	if have+tasks > maxTasks || bytes > 0 && size+int64(bytes) > int64(l.Settings.MaxPendingBytes) {
		return protocol.Errorf(protocol.Limit, "the task lists already have %d tasks, of %d bytes", have, size).Advise(advice.RemoveTasks)
	}
	return nil
}

// List lists a page of the caller's task list.
func (ts *Tasks) List(c *call.Call, req protocol.TaskListRequest) (list protocol.TaskList, err error) {
	who, err := ts.viewer(c)
	if err != nil {
		return list, err
	}
	view, size := ts.Board.View, 0
	if req.Preview || who.Session.IsAgent() {
		view = ts.Board.Preview
	}
	for t := range ts.Board.List(who.Place.Group(), req.From) {
		if len(list.Tasks) == inspect.PageSize || size > deliver.MaxBytes {
			list.Next = t.ID
			break
		}
		v := view(who.Place, t)
		list.Tasks, size = append(list.Tasks, v), size+len(v.Title)+len(v.Result)+len(v.Note)
	}
	return list, nil
}

// Show returns a task whole. An agent that reads a peer's open task stands at least at its hop.
func (ts *Tasks) Show(c *call.Call, req protocol.TaskRequest) (protocol.Task, error) {
	who, err := ts.viewer(c)
	if err != nil {
		return protocol.Task{}, err
	}
	if t := ts.Board.Get(req.ID); t != nil && t.State == protocol.TaskInReview && who.Person() {
		return ts.Board.Whole(who.Place, t), nil // The inbox lists it in every folder.
	}
	t, err := ts.find(who, req.ID)
	if who.Session.IsAgent() && t.Open() && t.Hop > ts.Guards.Depth(who.Session) {
		ts.raiseDepth(who.Session, t)
	}
	return ts.Board.Whole(who.Place, t), err
}

// raiseDepth counts t's text as delivered to x. One's own words are no hop.
func (l *lists) raiseDepth(x *directory.Session, t *record.Task) {
	if t.From.ID != x.ID {
		l.Guards.MoveTo(x, guard.Position{Depth: t.Hop, Cause: t.Cause, Chain: t.Chain})
	}
}

// Sweep drops old tasks whose repository has no session left, and old completed ones whose result no open task will need.
func (ts *Tasks) Sweep() {
	for _, t := range ts.Board.All() {
		if ts.Step.Since(t.ChangedAt) <= ts.Settings.HistoryAge {
			continue
		}
		if len(ts.Directory.InGroup(t.Group)) == 0 || !t.Open() && !slices.ContainsFunc(ts.Board.Dependents(t.ID), (*record.Task).Open) {
			ts.Board.Drop(t)
		}
	}
}
