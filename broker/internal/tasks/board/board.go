// Package board holds every task, indexed so that no request has to look through a list. It has no rules.
//
// It stores Task rows.
package board

import (
	"iter"
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/protocol"
)

// keysKept is how many retry keys a task remembers, beside those of its first and its latest change.
const keysKept = 4

// Board holds the task list of each group: a repository, or a plain folder.
type Board struct {
	// Changed is raised for each change that a request has made.
	Changed step.Signal[Change]

	step   *step.Runner
	dir    *directory.Directory
	guards *guard.Guards

	byID btree.Map[protocol.TaskID, *record.Task]
	// These are by group.
	all, open, inReview sets[uint64]
	// ready is by assignee, which is 0 for a task that anyone may claim. Of those that have
	// one, unoffered has the tasks of which it has not been told, and unreported those that are not Stranded.
	ready, unoffered, unreported sets[member]
	// authored has the open tasks of each author.
	authored   sets[member]
	dependents sets[protocol.TaskID]
	// claims has the tasks that are in progress, by owner, and assigned those that are open, by assignee.
	claims, assigned sets[record.SessionID]
	byKey            map[string]protocol.TaskID
	bytes            int64
}

// A member is a session as one group's list knows it.
type member struct {
	group   uint64
	session record.SessionID
}

// Change is a task before and after. Was is nil if it is new, and Now if it was removed.
type Change struct{ Was, Now *record.Task }

// New returns an empty board.
func New(s *step.Runner, dir *directory.Directory, guards *guard.Guards) *Board {
	b := &Board{
		step: s, dir: dir, guards: guards, all: sets[uint64]{}, open: sets[uint64]{}, inReview: sets[uint64]{},
		ready: sets[member]{}, unoffered: sets[member]{}, unreported: sets[member]{}, authored: sets[member]{},
		dependents: sets[protocol.TaskID]{}, claims: sets[record.SessionID]{}, assigned: sets[record.SessionID]{}, byKey: map[string]protocol.TaskID{},
	}
	s.Applied.On(func(e record.Event) {
		if e.Task != nil {
			b.apply(e.Task.ID, e.Task)
		} else if e.DropTask != 0 {
			b.apply(e.DropTask, nil)
		}
	})
	return b
}

// apply stores a task's row, or with nil drops it.
func (b *Board) apply(id protocol.TaskID, row *record.Task) {
	old := b.Get(id)
	if old != nil {
		b.index(old, false)
	}
	if row == nil {
		b.byID.Delete(id)
	} else {
		b.byID.Set(id, row)
		b.index(row, true)
	}
	if old.Open() != row.Open() {
		for _, other := range b.Dependents(id) {
			b.indexReady(other, true)
		}
	}
	b.step.Touch()
}

// index puts t into the indexes, or takes it out.
func (b *Board) index(t *record.Task, in bool) {
	b.all.put(t.Group, t.ID, in)
	b.open.put(t.Group, t.ID, in && t.Open())
	b.inReview.put(t.Group, t.ID, in && t.State == protocol.TaskInReview)
	b.authored.put(member{t.Group, t.From.ID}, t.ID, in && t.Open())
	b.claims.put(t.Owner.ID, t.ID, in && t.State == protocol.TaskInProgress)
	b.assigned.put(t.To.ID, t.ID, in && t.Open() && t.To.ID != 0)
	b.indexReady(t, in)
	for _, id := range t.After {
		b.dependents.put(id, t.ID, in)
	}
	for _, key := range append([]string{t.AddKey, t.LastKey}, t.Keys...) {
		if in && key != "" {
			b.byKey[key] = t.ID
		} else if b.byKey[key] == t.ID {
			delete(b.byKey, key)
		}
	}
	if in {
		b.bytes += int64(t.Bytes())
	} else {
		b.bytes -= int64(t.Bytes())
	}
}

func (b *Board) indexReady(t *record.Task, in bool) {
	assignee, ready := member{t.Group, t.To.ID}, in && b.Ready(t)
	b.ready.put(assignee, t.ID, ready)
	if t.To.ID != 0 {
		b.unoffered.put(assignee, t.ID, ready && !slices.Contains(t.Offered, t.To.ID))
		b.unreported.put(assignee, t.ID, ready && !t.Stranded)
	}
}

// Put stores a change that a request has made, with that request's retry key if it has one.
func (b *Board) Put(row record.Task, key string) *record.Task {
	was := b.Get(row.ID)
	row.ChangedAt = b.step.Nanos()
	if key != "" && row.LastKey != "" {
		row.Keys = append(slices.Clone(row.Keys[max(0, len(row.Keys)+1-keysKept):]), row.LastKey)
	}
	if key != "" {
		row.LastKey = key
	}
	b.step.Emit(record.Event{Task: &row})
	b.Changed.Raise(Change{was, &row})
	return &row
}

// Note stores a row in which only the broker's own records have changed.
func (b *Board) Note(row record.Task) { b.step.Emit(record.Event{Task: &row}) }

// Drop removes a task.
func (b *Board) Drop(t *record.Task) {
	b.step.Emit(record.Event{DropTask: t.ID})
	b.Changed.Raise(Change{Was: t})
}

// Get returns the task with an id, or nil.
func (b *Board) Get(id protocol.TaskID) *record.Task {
	t, _ := b.byID.Get(id)
	return t
}

func (b *Board) rows(ids []protocol.TaskID) []*record.Task {
	rows := make([]*record.Task, len(ids))
	for i, id := range ids {
		rows[i] = b.Get(id)
	}
	return rows
}

// from yields the tasks of a set, oldest first, beginning at an id. The set must not change meanwhile.
func (b *Board) from(set *btree.Set[protocol.TaskID], start protocol.TaskID) iter.Seq[*record.Task] {
	return func(yield func(*record.Task) bool) {
		if set != nil {
			set.Ascend(start, func(id protocol.TaskID) bool { return yield(b.Get(id)) })
		}
	}
}

// ByKey returns the task that a request with a retry key has changed, or nil.
func (b *Board) ByKey(key string) *record.Task { return b.Get(b.byKey[key]) }

// Size counts all tasks, and the bytes of their texts.
func (b *Board) Size() (tasks int, bytes int64) { return b.byID.Len(), b.bytes }

// All returns every task, oldest first.
func (b *Board) All() []*record.Task { return b.byID.Values() }

// List yields a group's tasks, beginning at an id.
func (b *Board) List(group uint64, start protocol.TaskID) iter.Seq[*record.Task] {
	return b.from(b.all[group], start)
}

// OpenGroups returns the groups that have open tasks.
func (b *Board) OpenGroups() []uint64 { return slices.Sorted(maps.Keys(b.open)) }

// CountOpen counts a group's open tasks.
func (b *Board) CountOpen(group uint64) int { return b.open.len(group) }

// InReview returns a group's tasks that await review.
func (b *Board) InReview(group uint64) []*record.Task { return b.rows(b.inReview.ids(group)) }

// AuthorHasOpen reports whether the author of t has any open task in t's list.
func (b *Board) AuthorHasOpen(t *record.Task) bool {
	return b.authored[member{t.Group, t.From.ID}] != nil
}

// Claims returns the tasks that x has in progress.
func (b *Board) Claims(x *directory.Session) []*record.Task { return b.rows(b.claims.ids(x.ID)) }

// HasClaim reports whether there are any.
func (b *Board) HasClaim(x *directory.Session) bool { return b.claims[x.ID] != nil }

// Assigned returns the open tasks that are assigned to x.
func (b *Board) Assigned(x *directory.Session) []*record.Task { return b.rows(b.assigned.ids(x.ID)) }

// Dependents returns the tasks that come after one.
func (b *Board) Dependents(id protocol.TaskID) []*record.Task { return b.rows(b.dependents.ids(id)) }

// Blockers returns the open tasks that t depends on. A removed one blocks nothing.
func (b *Board) Blockers(t *record.Task) []protocol.TaskID {
	return index.Filter(t.After, func(id protocol.TaskID) bool { return b.Get(id).Open() })
}

// Ready reports whether t, which may be nil, could be claimed now.
func (b *Board) Ready(t *record.Task) bool {
	return t != nil && t.State == protocol.TaskPending && !t.Hold && len(b.Blockers(t)) == 0
}

// ReadyFor reports whether a session could claim it now.
func (b *Board) ReadyFor(t *record.Task, id record.SessionID) bool {
	return b.Ready(t) && (t.To.ID == 0 || t.To.ID == id)
}

// OldestReady returns a group's oldest ready task that is assigned to a session, or with 0 to none. It may be nil.
func (b *Board) OldestReady(group uint64, assignee record.SessionID) *record.Task {
	return b.Get(b.ready.first(member{group, assignee}))
}

// Unassigned yields a group's ready tasks that anyone may claim.
func (b *Board) Unassigned(group uint64) iter.Seq[*record.Task] {
	return b.from(b.ready[member{group: group}], 0)
}

// Assignees returns the sessions, forgotten ones too, to which a ready task of a group is assigned.
func (b *Board) Assignees(group uint64) (ids []record.SessionID) {
	for m := range b.ready {
		if m.group == group && m.session != 0 {
			ids = append(ids, m.session)
		}
	}
	slices.Sort(ids)
	return ids
}

// OldestUnoffered is OldestReady among the tasks of which their assignee has not been told.
func (b *Board) OldestUnoffered(group uint64, assignee record.SessionID) *record.Task {
	return b.Get(b.unoffered.first(member{group, assignee}))
}

// Unreported returns an assignee's ready tasks that are not Stranded.
func (b *Board) Unreported(group uint64, assignee record.SessionID) []*record.Task {
	return b.rows(b.unreported.ids(member{group, assignee}))
}
