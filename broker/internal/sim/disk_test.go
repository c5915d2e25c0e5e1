package sim

import (
	"path"
	"slices"

	"github.com/relay/relay/identity"
)

// A disk is one machine's worktrees and plain folders.
type disk struct {
	places []identity.Place
	// removed has what was last at a path, so that it can come back.
	removed     map[string]identity.Place
	surveys     map[uint64]*identity.Survey
	lastID      uint64
	clashes     []clash
	uncheckable []uint64
}

func newDisk() *disk {
	return &disk{removed: map[string]identity.Place{}, surveys: map[uint64]*identity.Survey{}}
}

// Locate implements surroundings.
func (d *disk) Locate(dir string) identity.Place {
	if i := slices.IndexFunc(d.places, func(p identity.Place) bool { return p.Path == dir }); i >= 0 {
		return d.places[i]
	}
	return identity.Place{}
}

// Survey implements surroundings. Like the real one, it returns the same pointer while nothing changes.
func (d *disk) Survey(of identity.Place) *identity.Survey {
	fresh := &identity.Survey{Group: of.Group()}
	for _, p := range d.places {
		if p.Group() == fresh.Group {
			fresh.Worktrees = append(fresh.Worktrees, p)
		}
	}
	if old := d.surveys[fresh.Group]; old == nil || !slices.Equal(old.Worktrees, fresh.Worktrees) {
		d.surveys[fresh.Group] = fresh
	}
	return d.surveys[fresh.Group]
}

// put replaces whatever is at p's path. A place without an id gets a new one.
func (d *disk) put(p identity.Place) {
	if p.ID == 0 {
		d.lastID++
		p.ID = d.lastID
	}
	d.places = append(slices.DeleteFunc(d.places, func(old identity.Place) bool { return old.Path == p.Path }), p)
}

func (d *disk) addRepo(dir string) {
	d.put(identity.Place{Path: dir, Branch: "main", Repo: d.lastID + 1, Common: path.Join(dir, ".git")})
}

func (d *disk) addWorktree(dir, branch string, of identity.Place) {
	d.put(identity.Place{Path: dir, Branch: branch, Repo: of.Repo, Common: of.Common})
}

func (d *disk) remove(dir string) identity.Place {
	p := d.Locate(dir)
	if p.ID == 0 {
		panic("there is nothing at " + dir)
	}
	d.removed[dir] = p
	d.clashes = slices.DeleteFunc(d.clashes, func(c clash) bool { return c.A.ID == p.ID || c.B.ID == p.ID })
	d.places = slices.DeleteFunc(d.places, func(other identity.Place) bool { return other == p })
	return p
}

// Clashes implements surroundings.
func (d *disk) Clashes() ([]clash, bool) { return d.clashes, d.clashes != nil }

// Uncheckable implements surroundings.
func (d *disk) Uncheckable() []uint64 { return d.uncheckable }

// setClashes has two worktrees conflict on exactly these paths.
func (d *disk) setClashes(a, b identity.Place, paths []string) {
	d.clashes = slices.DeleteFunc(append([]clash{}, d.clashes...), func(c clash) bool { return c.A.ID == a.ID && c.B.ID == b.ID })
	for _, path := range paths {
		d.clashes = append(d.clashes, clash{a, b, path})
	}
}
