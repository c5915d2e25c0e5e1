package identity

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// maxEntries bounds each of a Cache's tables. A table that is full is emptied.
const maxEntries = 4096

// Survey lists the worktrees of one repository, or one plain folder. It never changes: a Cache
// returns the same pointer for as long as the list is the same.
type Survey struct {
	Group     uint64
	Worktrees []Place
}

// Cache finds the worktree that a folder is in, and the other worktrees of its
// repository. It keeps each answer, and reuses it only while the files that it
// was read from are unchanged.
// The zero Cache is ready, and safe for concurrent use.
type Cache struct {
	mu      sync.Mutex
	places  map[string]*entry[Place]
	surveys map[uint64]*entry[*Survey]
	watcher watcher
}

// An entry is an answer, with stamps of the files that it was read from.
type entry[T any] struct {
	gitReader
	answer T
	// checkedAt is the watcher's version when the stamps were last compared with the
	// disk. It stays zero unless the files are watched.
	checkedAt  atomic.Uint64
	startWatch sync.Once
	watched    bool
}

// current reports whether the answer is still right. Watching starts at the first
// call, so an answer that is never reused costs no watches.
func (e *entry[T]) current(w *watcher) bool {
	version := w.version()
	if e.checkedAt.Load() == version {
		return true
	}
	e.startWatch.Do(func() { e.watched = w.watch(e.files) })
	unchanged := e.unchanged()
	if unchanged && e.watched {
		e.checkedAt.Store(version)
	}
	return unchanged
}

func store[K comparable, T any](c *Cache, table *map[K]*entry[T], key K, e *entry[T]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if *table == nil || len(*table) >= maxEntries {
		*table = map[K]*entry[T]{}
	}
	(*table)[key] = e
}

// Locate returns the place of dir.
func (c *Cache) Locate(dir string) (Place, error) {
	c.mu.Lock()
	old := c.places[dir]
	c.mu.Unlock()
	if old != nil && old.current(&c.watcher) {
		return old.answer, nil
	}
	fresh := &entry[Place]{}
	var err error
	fresh.answer, err = fresh.locate(dir)
	if err != nil {
		return Place{}, err
	}
	store(c, &c.places, dir, fresh)
	return fresh.answer, nil
}

// Survey returns the worktrees of the group that the known places belong to.
// It looks where git says they are and also at the known paths, because git
// does not hear of a folder that is moved by hand.
func (c *Cache) Survey(known ...Place) *Survey {
	group := known[0].Group()
	c.mu.Lock()
	old := c.surveys[group]
	c.mu.Unlock()
	if old != nil {
		missing := func(p Place) bool {
			return !slices.ContainsFunc(old.answer.Worktrees, func(w Place) bool { return w.ID == p.ID })
		}
		if !slices.ContainsFunc(known, missing) && old.current(&c.watcher) {
			return old.answer
		}
		known = slices.Concat(known, old.answer.Worktrees)
	}
	fresh := &entry[*Survey]{}
	fresh.answer = &Survey{Group: group, Worktrees: fresh.worktrees(group, known)}
	if old != nil && slices.Equal(old.answer.Worktrees, fresh.answer.Worktrees) {
		fresh.answer = old.answer
	}
	store(c, &c.surveys, group, fresh)
	return fresh.answer
}

// worktrees reads the group's worktrees from the disk.
func (g *gitReader) worktrees(group uint64, known []Place) []Place {
	if known[0].Repo == 0 {
		for _, p := range known {
			g.stat(p.Path)
			if id, err := fileID(p.Path); err == nil && id == group {
				return []Place{p}
			}
		}
		return nil
	}
	tops := g.registered(known[0].Common)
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
		if p, ok := g.worktreeAt(top); ok && p.Repo == group && !have[p.ID] {
			have[p.ID] = true
			found = append(found, p)
		}
	}
	return found
}

// registered returns the top folders of the worktrees that git knows of.
func (g *gitReader) registered(common string) []string {
	var tops []string
	if filepath.Base(common) == ".git" {
		tops = append(tops, filepath.Dir(common))
	} else if first, _, ok := strings.Cut(common, jjRepo+"/"); ok {
		tops = append(tops, first)
	}
	admin := filepath.Join(common, "worktrees")
	g.stat(admin)
	entries, _ := os.ReadDir(admin) // A repository without linked worktrees has no such folder.
	for _, e := range entries {
		dir := filepath.Join(admin, e.Name())
		if link := g.line(filepath.Join(dir, "gitdir")); link != "" {
			top := filepath.Dir(absolute(dir, link))
			if real, err := filepath.EvalSymlinks(top); err == nil {
				top = real
			}
			tops = append(tops, top)
		}
	}
	return tops
}
