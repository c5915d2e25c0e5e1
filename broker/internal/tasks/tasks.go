// Package tasks keeps each repository's task list. A task is a peer's text, so
// the guards and policies of a message apply to it too.
//
// It stores Task rows.
package tasks

import (
	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/mail/deliver"
	"github.com/relay/relay/broker/internal/mail/inspect"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/wait"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// maxTasks bounds the tasks in all lists together.
const maxTasks = 100_000

// Tasks serves the calls about tasks.
type Tasks struct {
	step     *step.Runner
	settings *config.Settings
	dir      *directory.Directory
	callers  *call.Callers
	guards   *guard.Guards
	waits    *wait.Table

	lists *lists
	// claimers wait for a task, by group.
	claimers *wait.Queue[uint64, protocol.TaskClaimRequest, protocol.Task]
}

// New returns empty task lists.
func New(s *step.Runner, settings *config.Settings, dir *directory.Directory, callers *call.Callers, guards *guard.Guards, waits *wait.Table, as *agents.Agents) *Tasks {
	ts := &Tasks{
		step: s, settings: settings, dir: dir, callers: callers, guards: guards, waits: waits,
		lists: newLists(), claimers: wait.NewQueue[uint64, protocol.TaskClaimRequest, protocol.Task](waits),
	}
	s.Applied.On(func(e record.Event) {
		if e.Task != nil {
			ts.lists.apply(e.Task.ID, e.Task)
			s.Touch()
		} else if e.DropTask != 0 {
			ts.lists.apply(e.DropTask, nil)
			s.Touch()
		}
	})
	as.Exited.On(ts.dropClaims)
	dir.Lost.On(ts.dropClaims)
	dir.Forgetting.On(ts.dropClaims)
	dir.Regrouped.On(func(r directory.Regrouping) {
		for _, id := range ts.lists.all.ids(r.From) {
			row := *ts.lists.get(id)
			row.Group = r.To
			ts.put(row, row.LastKey)
		}
	})
	return ts
}

// checkPolicy refuses a caller that has no task list, or may not use it.
func (ts *Tasks) checkPolicy(who call.Caller) error {
	switch x := who.Session; {
	case who.Place.ID == 0:
		return protocol.Errorf(protocol.Usage, "a task list belongs to a repository, and the caller is in none").Hintf("change to a folder that exists")
	case !x.IsAgent():
	case ts.dir.Reach(x) == protocol.ReachSelf:
		return ts.dir.OutOfReach(x)
	case ts.dir.Inbound(x) != protocol.InboundAccept:
		return protocol.Errorf(protocol.Refused, "the inbound policy of %s is %s, which keeps peers' tasks from it too", x.Name, ts.dir.Inbound(x)).
			AdviseFor(advice.AcceptInbound, x.Name)
	}
	return nil
}

// viewer identifies a caller that needs no session of its own.
func (ts *Tasks) viewer(c *call.Call) (call.Caller, error) {
	who, err := ts.callers.Inspector(c)
	if err != nil {
		return who, err
	}
	return who, ts.checkPolicy(who)
}

// A change is a request that changes a task.
type change struct {
	call.Caller
	key string
	// repeated is the task, if the request has been made before.
	repeated *record.Task
}

func (ts *Tasks) begin(c *call.Call, key string) (ch change, err error) {
	if ch.Caller, err = ts.callers.Actor(c); err != nil {
		return ch, err
	}
	if err := ts.checkPolicy(ch.Caller); err != nil {
		return ch, err
	}
	ch.key, err = call.OwnKey(ch.Session, key)
	ch.repeated = ts.lists.get(ts.lists.byKey[ch.key])
	return ch, err
}

func (ts *Tasks) find(who call.Caller, id protocol.TaskID) (*record.Task, error) {
	if t := ts.lists.get(id); t != nil && t.Group == who.Place.Group() {
		return t, nil
	}
	return nil, protocol.Errorf(protocol.UnknownTask, "this repository has no task %s", id).Advise(advice.ListTasks)
}

func (ts *Tasks) put(row record.Task, key string) *record.Task {
	row.ChangedAt, row.LastKey = ts.step.Nanos(), key
	ts.step.Emit(record.Event{Task: &row})
	ts.recheck(row.Group)
	return &row
}

// view returns a task as it looks from a place. It may be nil.
func (ts *Tasks) view(from identity.Place, t *record.Task) protocol.Task {
	if t == nil {
		return protocol.Task{}
	}
	return protocol.Task{
		ID: t.ID, Title: t.Title, State: t.State, Owner: ts.dir.NameOf(from, t.Owner), After: t.After, Result: t.Result, BlockedBy: ts.lists.blockers(t),
		From: ts.dir.NameOf(from, t.From), FromKind: t.FromKind, Hop: t.Hop, MaxHops: ts.guards.MaxHops(), AddedAt: record.Time(t.AddedAt), ChangedAt: record.Time(t.ChangedAt),
	}
}

// List lists a page of the caller's task list.
func (ts *Tasks) List(c *call.Call, req protocol.TaskListRequest) (list protocol.TaskList, err error) {
	who, err := ts.viewer(c)
	all, size := ts.lists.all[who.Place.Group()], 0
	if err != nil || all == nil {
		return list, err
	}
	all.Ascend(req.From, func(id protocol.TaskID) bool {
		if len(list.Tasks) == inspect.PageSize || size > deliver.MaxBytes {
			list.Next = id
			return false
		}
		t := ts.view(who.Place, ts.lists.get(id))
		if req.Preview || who.Session.IsAgent() {
			t.Title, t.Result = t.Preview(), envelope.Message{Text: t.Result}.Preview()
		}
		list.Tasks, size = append(list.Tasks, t), size+len(t.Title)+len(t.Result)
		return true
	})
	return list, nil
}

// Show returns a task whole. An agent that reads a peer's open task stands at least at its hop.
func (ts *Tasks) Show(c *call.Call, req protocol.TaskRequest) (protocol.Task, error) {
	who, err := ts.viewer(c)
	if err != nil {
		return protocol.Task{}, err
	}
	t, err := ts.find(who, req.ID)
	if who.Session.IsAgent() && unfinished(t) && t.Hop > ts.guards.Depth(who.Session) {
		ts.raiseDepth(who.Session, t)
	}
	return ts.view(who.Place, t), err
}

// raiseDepth counts t's text as delivered to x. One's own words are no hop.
func (ts *Tasks) raiseDepth(x *directory.Session, t *record.Task) {
	if t.From.ID != x.ID {
		ts.guards.MoveTo(x, guard.Position{Depth: t.Hop, Cause: t.Cause, Chain: t.Chain})
	}
}

// Sweep drops old tasks that are completed, or whose repository has no session left.
func (ts *Tasks) Sweep() {
	for _, t := range ts.lists.byID.Values() {
		if ts.step.Since(t.ChangedAt) > ts.settings.HistoryAge && (!unfinished(t) || len(ts.dir.InGroup(t.Group)) == 0) {
			ts.step.Emit(record.Event{DropTask: t.ID})
		}
	}
}
