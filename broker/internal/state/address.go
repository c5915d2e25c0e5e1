package state

import (
	"slices"
	"strconv"
	"strings"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// maxAddressBytes leaves room for a repository's name and a long branch.
const maxAddressBytes = 512

// A search is one reading of an address.
type search struct {
	found []*session
	// vacant is a worktree that the address names, and that has no session.
	vacant identity.Place
	// groups are the repositories whose worktrees the reading depended on.
	groups []*group
}

func (f *search) over() bool { return len(f.found) > 0 || f.vacant.ID != 0 }

// resolve returns the one session that an address means to the caller.
func (s *State) resolve(c *Call, caller *session, address string) (*session, error) {
	if address == "" || len(address) > maxAddressBytes {
		return nil, protocol.Errorf(protocol.BadName, "an address has 1 to %d bytes", maxAddressBytes).
			Hintf("relayctl sessions lists who is there")
	}
	from := where(c, caller)
	if name, machine := protocol.SplitAddress(address); machine != "" && machine == s.machine {
		address = name
	}
	if err := s.survey(c, s.groups[from.Group()]); err != nil {
		return nil, err
	}
	f := s.search(from, address)
	for _, g := range f.groups {
		if err := s.survey(c, g); err != nil {
			return nil, err
		}
	}
	for _, x := range f.found {
		if err := s.vouch(c, x); err != nil {
			return nil, err
		}
	}
	switch {
	case len(f.found) == 1:
		return f.found[0], nil
	case len(f.found) > 1:
		list := s.addresses(from, caller, f.found)
		e := protocol.Errorf(protocol.Ambiguous, "%q could mean %s", address, strings.Join(list[:min(len(list), 10)], " or ")).
			Hintf("use one of those addresses")
		e.Candidates = list
		return nil, e
	case f.vacant.ID != 0 && (caller == nil || s.reach(caller) == protocol.ReachAll || f.vacant.Group() == from.Group()):
		return nil, protocol.Errorf(protocol.UnknownSession, "the worktree %s has no session yet", f.vacant.Folder()).
			Hintf("start an agent there, or run this in that worktree: relayctl join")
	}
	e := protocol.Errorf(protocol.UnknownSession, "there is no session %q", address).Hintf("relayctl sessions lists who is there")
	if e.Candidates = identity.Near(address, s.addresses(from, caller, s.sessions.Values())); len(e.Candidates) > 0 {
		e.Hint = "did you mean " + strings.Join(e.Candidates, " or ") + "?"
	}
	return nil, e
}

func (s *State) addresses(from identity.Place, caller *session, sessions []*session) []string {
	var list []string
	for _, x := range sessions {
		if !x.Gone && s.sees(caller, x) {
			list = append(list, s.addressOf(from, x))
		}
	}
	return list
}

// search reads an address by the rules in docs/sessions.md, in their order.
func (s *State) search(from identity.Place, address string) (f search) {
	address = identity.Fold(address)
	if x := s.numbered(address); x != nil {
		return search{found: []*session{x}}
	}
	if strings.Contains(address, "@") {
		if x := s.proxyNamed(from, address); x != nil {
			return search{found: []*session{x}}
		}
	}
	if s.searchScope(&f, from.Repo, s.groups[from.Group()], address); f.over() {
		return f
	}
	for _, x := range s.names[address] {
		if x.Chosen {
			return search{found: []*session{x}}
		}
	}
	repo, name, qualified := strings.Cut(address, "/")
	for _, g := range s.repos[repo] {
		switch {
		case repo == "":
		case qualified:
			f.groups = append(f.groups, g)
			s.searchScope(&f, g.id, g, name)
		default:
			f.found = append(f.found, keep(g.sessions, func(x *session) bool { return x.occupies() && x.state().Live() })...)
		}
	}
	if !f.over() {
		// A plain folder has no repository to qualify its names with.
		f.found = keep(s.names[address], func(x *session) bool { return from.Repo == 0 || x.Place.Repo == 0 })
	}
	return f
}

// numbered reads NAME~N, the address that means one session from anywhere.
func (s *State) numbered(address string) *session {
	name, number, ok := strings.Cut(address, "~")
	if !ok {
		return nil
	}
	id, _ := strconv.ParseUint(number, 10, 64)
	if x := s.session(record.SessionID(id)); x != nil && !x.Gone && identity.Fold(x.Name) == name {
		return x
	}
	return nil
}

// searchScope adds what a name, folder or branch means within one repository.
func (s *State) searchScope(f *search, repo uint64, g *group, name string) {
	var named *session
	for _, x := range s.names[name] {
		if x.Place.Repo == repo && (named == nil || named.Chosen) {
			named = x
		}
	}
	if named != nil && (!named.agent() || named.liveAgent() || named.Boxed) && (!named.Agent.OneShot || named.Chosen) {
		f.found = append(f.found, named)
		return
	}
	var places []identity.Place
	if g != nil {
		places = g.labels[name]
	}
	if named != nil && named.Agent.OneShot && named.liveAgent() && len(places) == 0 {
		f.found = append(f.found, named)
		return
	}
	if named != nil && !named.Chosen && len(places) == 0 {
		places = []identity.Place{named.Place}
	}
	for _, p := range places {
		found := s.occupant(p, named)
		if len(found) == 0 && named != nil {
			found = []*session{named}
		}
		if len(found) == 0 && repo != 0 {
			f.vacant = p
		}
		f.found = append(f.found, keep(found, func(x *session) bool { return !slices.Contains(f.found, x) })...)
	}
}

// occupies reports whether the name of x's worktree or repository can mean x.
// A box and a one-shot run are meant only by their own names.
func (x *session) occupies() bool { return !x.Gone && !x.Boxed && !x.Agent.OneShot }

// occupant returns who is meant by a worktree. Several means that it is unclear.
func (s *State) occupant(p identity.Place, named *session) []*session {
	all := keep(s.worktrees[p.ID], (*session).occupies)
	agents, shell := keep(all, (*session).liveAgent), s.defaultShell(p.ID)
	if named == nil || named.Place.ID != p.ID {
		named = nil
		for _, x := range s.names[identity.Fold(identity.Derive(p.Folder(), "", 1))] {
			if x.Place.ID == p.ID {
				named = x
			}
		}
	}
	// A one-shot run may have taken the name that a person's agent would have had.
	if named != nil && named.Agent.OneShot {
		if i := slices.IndexFunc(all, func(x *session) bool { return x.agent() && !x.Chosen }); i >= 0 {
			named = all[i]
		}
	}
	switch {
	case len(agents) == 1:
		return agents
	case shell != nil && shell.state().Live():
		return []*session{shell}
	case named != nil:
		return []*session{named}
	case shell != nil:
		return []*session{shell}
	case len(agents) > 1:
		return agents
	}
	// A chosen name is not the worktree's, however near its script happens to run.
	return keep(all, func(x *session) bool { return !x.Chosen })
}

// addressOf returns the shortest address that means x from a place.
func (s *State) addressOf(from identity.Place, x *session) string {
	if x.far() {
		return strings.TrimPrefix(x.Name, from.RepoName()+"/")
	}
	means := func(address string) bool {
		f := s.search(from, address)
		return len(f.found) == 1 && f.found[0] == x
	}
	local := x.Chosen || x.Place.Repo == 0 || sameScope(from, x.Place)
	if local && (x.Gone || means(x.Name)) {
		return x.Name
	}
	if qualified := x.Place.RepoName() + "/" + x.Name; x.Place.Repo != 0 && (x.Gone || means(qualified)) {
		return qualified
	}
	return x.Name + "~" + strconv.FormatUint(uint64(x.ID), 10)
}

func keep(sessions []*session, wanted func(*session) bool) []*session {
	var kept []*session
	for _, x := range sessions {
		if wanted(x) {
			kept = append(kept, x)
		}
	}
	return kept
}
