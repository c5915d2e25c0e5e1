package identity

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
)

// maxRemembered bounds each of an Atlas's tables. A full one starts afresh.
const maxRemembered = 4096

// Survey lists the worktrees that a group has. It never changes: an Atlas
// returns the same pointer for as long as the list is the same.
type Survey struct {
	Group     uint64
	Worktrees []Place
}

// Atlas answers where a folder is, and what else is in its repository. It
// checks each remembered answer against the disk before it gives it again.
// The zero Atlas is ready, and safe for concurrent use.
type Atlas struct {
	mu      sync.Mutex
	places  map[string]*remembered[Place]
	surveys map[uint64]*remembered[*Survey]
	sentry  sentry
}

type remembered[T any] struct {
	witness
	answer T
	// heldAt is the sentry's epoch when the answer was last checked, if the sentry covers it.
	heldAt   atomic.Uint64
	watching sync.Once
	covered  bool
}

// current reports whether the answer still holds. Its files are watched from the second time that it is wanted.
func (r *remembered[T]) current(s *sentry) bool {
	epoch := s.now()
	if r.heldAt.Load() == epoch {
		return true
	}
	r.watching.Do(func() { r.covered = s.watch(r.seen) })
	holds := r.holds()
	if holds && r.covered {
		r.heldAt.Store(epoch)
	}
	return holds
}

func remember[K comparable, T any](a *Atlas, table *map[K]*remembered[T], key K, r *remembered[T]) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if *table == nil || len(*table) >= maxRemembered {
		*table = map[K]*remembered[T]{}
	}
	(*table)[key] = r
}

// Locate returns the place of dir.
func (a *Atlas) Locate(dir string) (Place, error) {
	a.mu.Lock()
	old := a.places[dir]
	a.mu.Unlock()
	if old != nil && old.current(&a.sentry) {
		return old.answer, nil
	}
	fresh := &remembered[Place]{}
	var err error
	if fresh.answer, err = fresh.locate(dir); err != nil {
		return Place{}, err
	}
	remember(a, &a.places, dir, fresh)
	return fresh.answer, nil
}

// Survey returns the worktrees of the group that the known places belong to.
// It looks where git says they are and also at the known paths, because git
// does not hear of a folder that is moved by hand.
func (a *Atlas) Survey(known ...Place) *Survey {
	group := known[0].Group()
	a.mu.Lock()
	old := a.surveys[group]
	a.mu.Unlock()
	if old != nil {
		missing := func(p Place) bool {
			return !slices.ContainsFunc(old.answer.Worktrees, func(w Place) bool { return w.ID == p.ID })
		}
		if !slices.ContainsFunc(known, missing) && old.current(&a.sentry) {
			return old.answer
		}
		known = slices.Concat(known, old.answer.Worktrees)
	}
	fresh := &remembered[*Survey]{}
	fresh.answer = &Survey{Group: group, Worktrees: fresh.worktrees(group, known)}
	if old != nil && slices.Equal(old.answer.Worktrees, fresh.answer.Worktrees) {
		fresh.answer = old.answer
	}
	remember(a, &a.surveys, group, fresh)
	return fresh.answer
}

func (w *witness) worktrees(group uint64, known []Place) []Place {
	if known[0].Repo == 0 {
		for _, p := range known {
			w.stat(p.Path)
			if id, err := fileID(p.Path); err == nil && id == group {
				return []Place{p}
			}
		}
		return nil
	}
	tops := w.registered(known[0].Common)
	for _, p := range known {
		tops = append(tops, p.Path)
	}
	var found []Place
	tried, have := map[string]bool{}, map[uint64]bool{}
	for _, top := range tops {
		if tried[top] {
			continue
		}
		tried[top] = true
		if p, ok := w.worktreeAt(top); ok && p.Repo == group && !have[p.ID] {
			have[p.ID] = true
			found = append(found, p)
		}
	}
	return found
}

// registered returns the top folders of the worktrees that git knows of.
func (w *witness) registered(common string) []string {
	var tops []string
	if filepath.Base(common) == ".git" {
		tops = append(tops, filepath.Dir(common))
	}
	admin := filepath.Join(common, "worktrees")
	w.stat(admin)
	entries, _ := os.ReadDir(admin) // A repository without linked worktrees has no such folder.
	for _, e := range entries {
		dir := filepath.Join(admin, e.Name())
		if link := w.line(filepath.Join(dir, "gitdir")); link != "" {
			top := filepath.Dir(absolute(dir, link))
			if real, err := filepath.EvalSymlinks(top); err == nil {
				top = real
			}
			tops = append(tops, top)
		}
	}
	return tops
}
