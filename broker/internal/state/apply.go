package state

import (
	"cmp"
	"slices"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
)

// Apply changes the stored state and its indexes by one event.
func (s *State) Apply(e record.Event) {
	s.marks.Raise(e)
	switch {
	case e.Session != nil:
		s.applySession(e.Session)
	case e.Message != nil:
		s.applyMessage(e.Message)
	case e.Text != nil:
		if m := s.message(e.Text.ID); m != nil && m.State.Pending() {
			m.text = e.Text.Text
		}
	case e.Guard != nil:
		if x := s.session(e.Guard.Session); x != nil {
			x.guard, x.activeAt = *e.Guard, max(x.activeAt, e.Guard.ActiveAt)
			s.changes.sessions++
		}
	case e.Key != nil:
		if x := s.session(e.Key.From); x != nil {
			x.keys.put(e.Key)
		}
	case e.Task != nil:
		s.tasks.apply(e.Task.ID, e.Task)
		s.changes.sessions++
	case e.DropTask != 0:
		s.tasks.apply(e.DropTask, nil)
		s.changes.sessions++
	case e.Item != nil:
		s.outbox.apply(e.Item)
	case e.Machine != nil:
		s.machines[e.Machine.Name] = e.Machine
	case e.DropKeys != 0:
		if x := s.session(e.DropKeys); x != nil {
			x.keys = keyring{}
		}
	case e.Forget != 0:
		if x, ok := s.sessions.Delete(e.Forget); ok {
			s.unindex(x)
			s.dropGroupIfEmpty(x.Place.Group())
			s.changes.sessions++
		}
	}
}

func (s *State) applySession(row *record.Session) {
	x := s.session(row.ID)
	var formerGroup uint64
	if x == nil {
		x = &session{guard: record.Guard{Session: row.ID}}
		s.sessions.Set(row.ID, x)
	} else {
		formerGroup = x.Place.Group()
		s.unindex(x)
	}
	x.Session = row
	s.index(x)
	s.dropGroupIfEmpty(formerGroup)
	s.changes.sessions++
}

func (s *State) index(x *session) {
	if !x.Gone {
		enter(s.names, identity.Fold(x.Name), x)
	}
	if x.Place.ID != 0 {
		enter(s.worktrees, x.Place.ID, x)
		s.groupOf(x.Place).enter(x)
	}
	if x.far() {
		enter(s.proxies, x.Machine, x)
	}
	if x.liveAgent() && !x.Boxed {
		enter(s.processes, x.Agent.Process, x)
	}
	if x.serving() {
		s.helpers = inserted(s.helpers, x)
	}
	if x.Agent.Conversation != "" && !x.Agent.OneShot {
		s.conversations[conversation{x.Agent.Host, x.Agent.Conversation}] = x
	}
}

func (s *State) unindex(x *session) {
	leave(s.names, identity.Fold(x.Name), x)
	leave(s.worktrees, x.Place.ID, x)
	leave(s.processes, x.Agent.Process, x)
	leave(s.proxies, x.Machine, x)
	s.helpers = without(s.helpers, x)
	if g := s.groups[x.Place.Group()]; g != nil {
		g.sessions = without(g.sessions, x)
	}
	if key := (conversation{x.Agent.Host, x.Agent.Conversation}); s.conversations[key] == x {
		delete(s.conversations, key)
	}
}

func (s *State) applyMessage(row *record.Message) {
	m := s.message(row.ID)
	if m == nil {
		if !row.Live() {
			return
		}
		m = &message{Message: &record.Message{}}
		s.messages.Set(row.ID, m)
	}
	was := m.Message
	m.Message = row
	if was.State.Pending() {
		s.pendingBytes -= int64(was.Bytes)
	}
	if row.State.Pending() {
		s.pendingBytes += int64(row.Bytes)
	} else {
		m.text = ""
	}
	s.applyLease(m)
	if to := s.session(row.To.ID); to != nil && was.State.Pending() != row.State.Pending() {
		list(&to.inbox, m, row.State.Pending())
	}
	if to := s.session(row.To.ID); to != nil && was.Owed != row.Owed {
		if to.owed = without(to.owed, m); row.Owed {
			to.owed = append(to.owed, m)
		}
	}
	p := s.pair(pairOf(row))
	list(&p.unread, m, row.State.Pending() && !row.Direct)
	hold(&p.open, m, row.Open)
	s.dropPairIfEmpty(p)
	s.schedule(m)
	if !row.Live() {
		s.messages.Delete(row.ID)
	}
}

// list puts m in a list that is in order of id, or takes it out.
func list(messages *[]*message, m *message, in bool) {
	at, found := slices.BinarySearchFunc(*messages, m.ID, func(m *message, id envelope.ID) int { return cmp.Compare(m.ID, id) })
	if in && !found {
		*messages = slices.Insert(*messages, at, m)
	} else if !in && found {
		*messages = slices.Delete(*messages, at, at+1)
	}
}

// hold puts m in place, or takes it out if it is there.
func hold(place **message, m *message, in bool) {
	if in {
		*place = m
	} else if *place == m {
		*place = nil
	}
}

func (s *State) pair(key pairKey) *pair {
	p := s.pairs[key]
	if p == nil {
		p = &pair{key: key}
		s.pairs[key] = p
	}
	return p
}

func (s *State) dropPairIfEmpty(p *pair) {
	if p != nil && len(p.unread) == 0 && p.open == nil && len(p.parked) == 0 {
		delete(s.pairs, p.key)
	}
}

// enter keeps each list in order of id, so that no answer depends on the order
// in which events were applied.
func enter[K comparable](index map[K][]*session, key K, x *session) {
	index[key] = inserted(index[key], x)
}

func inserted(list []*session, x *session) []*session {
	at, _ := slices.BinarySearchFunc(list, x, func(a, b *session) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Insert(list, at, x)
}

func leave[K, V comparable](index map[K][]V, key K, v V) {
	if rest := without(index[key], v); len(rest) > 0 {
		index[key] = rest
	} else {
		delete(index, key)
	}
}

func without[T comparable](list []T, v T) []T {
	if i := slices.Index(list, v); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
