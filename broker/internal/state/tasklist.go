package state

import (
	"github.com/tidwall/btree"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/protocol"
)

type taskSet = btree.Set[protocol.TaskID]

// taskLists holds every task, indexed so that no request has to look through a list.
type taskLists struct {
	byID btree.Map[protocol.TaskID, *record.Task]
	// all and ready are by group.
	all, ready map[uint64]*taskSet
	dependents map[protocol.TaskID]*taskSet
	claims     map[record.SessionID]*taskSet
	byKey      map[string]protocol.TaskID
	bytes      int64
}

func newTaskLists() taskLists {
	return taskLists{
		all: map[uint64]*taskSet{}, ready: map[uint64]*taskSet{}, byKey: map[string]protocol.TaskID{},
		dependents: map[protocol.TaskID]*taskSet{}, claims: map[record.SessionID]*taskSet{},
	}
}

func (l *taskLists) get(id protocol.TaskID) *record.Task {
	t, _ := l.byID.Get(id)
	return t
}

// blockers returns the unfinished tasks that t depends on. A removed one blocks nothing.
func (l *taskLists) blockers(t *record.Task) (ids []protocol.TaskID) {
	for _, id := range t.After {
		if unfinished(l.get(id)) {
			ids = append(ids, id)
		}
	}
	return ids
}

func unfinished(t *record.Task) bool { return t != nil && t.State != protocol.TaskCompleted }

// apply stores a task's row, or with nil drops it.
func (l *taskLists) apply(id protocol.TaskID, row *record.Task) {
	old := l.get(id)
	if old != nil {
		l.file(old, false)
	}
	if row == nil {
		l.byID.Delete(id)
	} else {
		l.byID.Set(id, row)
		l.file(row, true)
	}
	if unfinished(old) != unfinished(row) {
		for _, other := range members(l.dependents[id]) {
			l.fileReady(l.get(other), true)
		}
	}
}

// file puts t into the indexes, or takes it out.
func (l *taskLists) file(t *record.Task, in bool) {
	member(l.all, t.Group, t.ID, in)
	member(l.claims, t.Owner.ID, t.ID, in && t.State == protocol.TaskInProgress)
	l.fileReady(t, in)
	for _, id := range t.After {
		member(l.dependents, id, t.ID, in)
	}
	size := int64(len(t.Title) + len(t.Result))
	for _, key := range []string{t.AddKey, t.LastKey} {
		if delete(l.byKey, key); in && key != "" {
			l.byKey[key] = t.ID
		}
	}
	if !in {
		size = -size
	}
	l.bytes += size
}

func (l *taskLists) fileReady(t *record.Task, in bool) {
	member(l.ready, t.Group, t.ID, in && t.State == protocol.TaskPending && len(l.blockers(t)) == 0)
}

// member puts id in the set under key, or takes it out. An index has no empty sets.
func member[K comparable](index map[K]*taskSet, key K, id protocol.TaskID, in bool) {
	set := index[key]
	switch {
	case in && set == nil:
		set = &taskSet{}
		index[key] = set
		fallthrough
	case in:
		set.Insert(id)
	case set != nil:
		if set.Delete(id); set.Len() == 0 {
			delete(index, key)
		}
	}
}

func members(set *taskSet) []protocol.TaskID {
	if set == nil {
		return nil
	}
	return set.Keys()
}
