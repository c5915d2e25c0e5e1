package wait

import (
	"slices"

	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// Targets returns the sessions that x's calls are blocked on.
func (t *Table) Targets(x *directory.Session) (targets []*directory.Session) {
	for _, w := range t.bySession[x] {
		if w.target != nil {
			targets = append(targets, w.target)
		}
	}
	return targets
}

// AnyBlocked reports whether any caller is blocked on a session.
func (t *Table) AnyBlocked() bool { return len(t.byTarget) > 0 }

// BlockingGroups returns the groups of the sessions that callers are blocked on.
func (t *Table) BlockingGroups() (groups []uint64) {
	for x := range t.byTarget {
		groups = append(groups, x.Place.Group())
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// CheckDeadlock refuses to let from wait for to, if to is blocked on from, directly or through others.
// A session that has a reader is not blocked, whatever else waits in it, since it will get its mail.
func (t *Table) CheckDeadlock(from, to *directory.Session) error {
	if !t.Waiting(to) || from.HasReader() {
		return nil
	}
	seen := map[*directory.Session]bool{to: true}
	for next := []*directory.Session{to}; len(next) > 0; next = next[1:] {
		if next[0].HasReader() {
			continue
		}
		for _, target := range t.Targets(next[0]) {
			if target == from {
				return protocol.Errorf(protocol.Deadlock, "%s is itself waiting for you, so waiting for it would never end", to.Name).Advise(advice.ReadFirst)
			}
			if !seen[target] {
				seen[target] = true
				next = append(next, target)
			}
		}
	}
	return nil
}
