package tasks

import (
	"github.com/tidwall/btree"

	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/protocol"
)

// sets maps a key to task ids in order. It keeps no empty sets.
type sets[K comparable] map[K]*btree.Set[protocol.TaskID]

// put puts id in the set under key, or takes it out.
func (s sets[K]) put(key K, id protocol.TaskID, in bool) {
	set := s[key]
	switch {
	case in && set == nil:
		s[key] = &btree.Set[protocol.TaskID]{}
		s[key].Insert(id)
	case in:
		set.Insert(id)
	case set != nil:
		set.Delete(id)
		if set.Len() == 0 {
			delete(s, key)
		}
	}
}

func (s sets[K]) ids(key K) []protocol.TaskID {
	if s[key] == nil {
		return nil
	}
	return s[key].Keys()
}

// lists holds every task, indexed so that no request has to look through a list.
type lists struct {
	byID btree.Map[protocol.TaskID, *record.Task]
	// all and ready are by group.
	all, ready sets[uint64]
	dependents sets[protocol.TaskID]
	claims     sets[record.SessionID]
	byKey      map[string]protocol.TaskID
	bytes      int64
}

func newLists() *lists {
	return &lists{
		all: sets[uint64]{}, ready: sets[uint64]{}, dependents: sets[protocol.TaskID]{},
		claims: sets[record.SessionID]{}, byKey: map[string]protocol.TaskID{},
	}
}

func (l *lists) get(id protocol.TaskID) *record.Task {
	t, _ := l.byID.Get(id)
	return t
}

// blockers returns the unfinished tasks that t depends on. A removed one blocks nothing.
func (l *lists) blockers(t *record.Task) []protocol.TaskID {
	return index.Filter(t.After, func(id protocol.TaskID) bool { return unfinished(l.get(id)) })
}

func unfinished(t *record.Task) bool { return t != nil && t.State != protocol.TaskCompleted }

// apply stores a task's row, or with nil drops it.
func (l *lists) apply(id protocol.TaskID, row *record.Task) {
	old := l.get(id)
	if old != nil {
		l.index(old, false)
	}
	if row == nil {
		l.byID.Delete(id)
	} else {
		l.byID.Set(id, row)
		l.index(row, true)
	}
	if unfinished(old) != unfinished(row) {
		for _, other := range l.dependents.ids(id) {
			l.indexReady(l.get(other), true)
		}
	}
}

// index puts t into the indexes, or takes it out.
func (l *lists) index(t *record.Task, in bool) {
	l.all.put(t.Group, t.ID, in)
	l.claims.put(t.Owner.ID, t.ID, in && t.State == protocol.TaskInProgress)
	l.indexReady(t, in)
	for _, id := range t.After {
		l.dependents.put(id, t.ID, in)
	}
	for _, key := range []string{t.AddKey, t.LastKey} {
		if in && key != "" {
			l.byKey[key] = t.ID
		} else {
			delete(l.byKey, key)
		}
	}
	size := int64(len(t.Title) + len(t.Result))
	if !in {
		size = -size
	}
	l.bytes += size
}

func (l *lists) indexReady(t *record.Task, in bool) {
	l.ready.put(t.Group, t.ID, in && t.State == protocol.TaskPending && len(l.blockers(t)) == 0)
}
