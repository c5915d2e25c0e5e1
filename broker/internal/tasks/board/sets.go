package board

import (
	"github.com/tidwall/btree"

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

func (s sets[K]) len(key K) int {
	if s[key] == nil {
		return 0
	}
	return s[key].Len()
}

// first returns the lowest id under key, or 0.
func (s sets[K]) first(key K) (id protocol.TaskID) {
	if s[key] != nil {
		id, _ = s[key].Min()
	}
	return id
}
