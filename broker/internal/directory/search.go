package directory

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/identity"
)

// A search is one reading of a folded address, by the rules of docs/sessions.md.
type search struct {
	dir   *Directory
	found []*Session
	// vacant is a worktree that the address names, and that has no session.
	vacant identity.Place
	// groups are the other repositories whose worktrees the reading depended on.
	groups []uint64
}

func (s *search) over() bool { return len(s.found) > 0 || s.vacant.ID != 0 }

// search tries the rules in their order, and stops at the first that fits.
func (d *Directory) search(from identity.Place, address string) search {
	s := search{dir: d}
	s.add(s.numbered(address))
	if !s.over() && strings.Contains(address, "@") {
		s.add(d.RemoteNamed(from, address))
	}
	if !s.over() {
		s.within(from.Repo, d.worktrees.groups[from.Group()], address)
	}
	if !s.over() {
		s.add(index.First(d.byName[address], func(x *Session) bool { return x.Chosen }))
	}
	if !s.over() {
		s.byRepository(address)
	}
	if !s.over() {
		// A plain folder has no repository to qualify its names with.
		s.found = index.Filter(d.byName[address], func(x *Session) bool { return from.Repo == 0 || x.Place.Repo == 0 })
	}
	return s
}

func (s *search) add(sessions ...*Session) {
	for _, x := range sessions {
		if x != nil && !slices.Contains(s.found, x) {
			s.found = append(s.found, x)
		}
	}
}

// numbered reads NAME~N, the address that means one session from anywhere.
func (s *search) numbered(address string) *Session {
	name, number, ok := strings.Cut(address, "~")
	if !ok {
		return nil
	}
	id, _ := strconv.ParseUint(number, 10, 64)
	if x := s.dir.Get(record.SessionID(id)); x != nil && x.Listed() && identity.Fold(x.Name) == name {
		return x
	}
	return nil
}

// RemoteNamed returns the session that stands for NAME@MACHINE, or nil. It is tried first in the repository of a place.
func (d *Directory) RemoteNamed(from identity.Place, address string) *Session {
	return cmp.Or(index.First(d.Named(from.RepoName()+"/"+address), (*Session).Remote), index.First(d.Named(address), (*Session).Remote))
}

// byRepository reads REPO/NAME, or REPO for its live sessions.
func (s *search) byRepository(address string) {
	repo, name, qualified := strings.Cut(address, "/")
	if repo == "" {
		return
	}
	for _, g := range s.dir.worktrees.byRepoName[repo] {
		if qualified {
			s.groups = append(s.groups, g.id)
			s.within(g.id, g, name)
		} else {
			s.add(index.Filter(s.dir.byGroup[g.id], func(x *Session) bool { return x.Resident() && x.Live() })...)
		}
	}
}

// within adds what a name, folder or branch means within one repository. Its group is nil if it has no sessions.
func (s *search) within(repo uint64, g *group, name string) {
	var named *Session
	for _, x := range s.dir.byName[name] {
		if x.Place.Repo == repo && (named == nil || named.Chosen) {
			named = x
		}
	}
	var places []identity.Place
	if g != nil {
		places = g.labels[name]
	}
	if named != nil && keepsItsName(named, len(places) > 0) {
		s.add(named)
		return
	}
	if named != nil && !named.Chosen && len(places) == 0 {
		places = []identity.Place{named.Place}
	}
	for _, p := range places {
		switch found := s.occupants(p, named); {
		case len(found) > 0:
			s.add(found...)
		case named != nil:
			s.add(named)
		case repo != 0:
			s.vacant = p
		}
	}
}

// keepsItsName reports whether x's exact name means x, and not whoever is in its worktree now.
// An offline agent's does not, nor an unclaimed mailbox's. Nor does a one-shot run's, if it is the worktree's own name too.
func keepsItsName(x *Session, alsoWorktree bool) bool {
	if x.Agent.OneShot && !x.Chosen && alsoWorktree {
		return false
	}
	return !x.IsAgent() && !x.Unclaimed || x.LiveAgent() || x.Isolated
}

// occupants returns who is meant by a worktree. Several means that it is unclear.
func (s *search) occupants(p identity.Place, named *Session) []*Session {
	all := index.Filter(s.dir.byWorktree[p.ID], (*Session).Resident)
	agents, shell := index.Filter(all, (*Session).LiveAgent), s.dir.DefaultShell(p.ID)
	if named == nil || named.Place.ID != p.ID {
		named = index.First(s.dir.Named(identity.Derive(p.Folder(), "", 1)), func(x *Session) bool { return x.Place.ID == p.ID })
	}
	if named != nil && named.Agent.OneShot { // It may have taken the name that a person's agent would have had.
		named = cmp.Or(index.First(all, func(x *Session) bool { return x.IsAgent() && !x.Chosen }), named)
	}
	switch {
	case len(agents) == 1:
		return agents
	case shell != nil && shell.Live():
		return []*Session{shell}
	case named != nil:
		return []*Session{named}
	case shell != nil:
		return []*Session{shell}
	case len(agents) > 1:
		return agents
	}
	// A chosen name is not the worktree's, however near its script happens to run.
	return index.Filter(all, func(x *Session) bool { return !x.Chosen })
}
