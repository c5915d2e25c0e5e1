package state

import (
	"slices"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// A group is a repository, or a plain folder, that has sessions.
type group struct {
	id uint64
	// name is the repository's folded name, and empty for a plain folder.
	name     string
	sessions []*session
	// survey is the latest, and labels its worktrees by folded folder and branch.
	survey *identity.Survey
	labels map[string][]identity.Place
	// agreed is set while the sessions are known to agree with the survey.
	agreed bool
}

func (s *State) groupOf(p identity.Place) *group {
	g := s.groups[p.Group()]
	if g == nil {
		g = &group{id: p.Group()}
		s.groups[g.id] = g
	}
	if name := identity.Fold(p.RepoName()); name != g.name {
		leave(s.repos, g.name, g)
		g.name = name
		s.repos[name] = append(s.repos[name], g)
	}
	return g
}

func (g *group) enter(x *session) {
	g.sessions = inserted(g.sessions, x)
	if g.agreed {
		place, exists := g.find(x.Place.ID)
		g.agreed = exists && place == x.Place && !x.Gone
	}
}

func (g *group) find(worktree uint64) (identity.Place, bool) {
	i := slices.IndexFunc(g.survey.Worktrees, func(p identity.Place) bool { return p.ID == worktree })
	if i < 0 {
		return identity.Place{}, false
	}
	return g.survey.Worktrees[i], true
}

func (s *State) dropGroupIfEmpty(id uint64) {
	if g := s.groups[id]; g != nil && len(g.sessions) == 0 {
		delete(s.groups, id)
		leave(s.repos, g.name, g)
	}
}

// need returns the request for a thorough survey of g.
func (g *group) need() *Need {
	need, have := &Need{}, map[identity.Place]bool{}
	for _, x := range slices.Backward(g.sessions) {
		if !have[x.Place] {
			have[x.Place] = true
			need.Survey = append(need.Survey, x.Place)
		}
	}
	// A survey starts from its first place, so that should be one that exists.
	if i := slices.IndexFunc(g.sessions, func(x *session) bool { return !x.Gone }); i >= 0 {
		need.Survey = slices.Insert(need.Survey, 0, g.sessions[i].Place)
	}
	return need
}

// Groups returns the surveys to make for a view of every session that is up to date.
func (s *State) Groups() []*Need {
	needs := make([]*Need, 0, len(s.groups))
	for _, g := range s.groups {
		needs = append(needs, g.need())
	}
	return needs
}

// WaitedOn returns the surveys that would tell whether a blocked caller still has anyone to wait for.
func (s *State) WaitedOn() (needs []*Need) {
	for _, g := range s.groups {
		if slices.ContainsFunc(g.sessions, func(x *session) bool { return x.awaited > 0 }) {
			needs = append(needs, g.need())
		}
	}
	return needs
}

// Blocked reports whether any caller waits on another session.
func (s *State) Blocked() bool { return s.blocked > 0 }

// PlaceOf returns where a worktree was last seen, or the zero place.
func (s *State) PlaceOf(worktree uint64) identity.Place {
	for _, x := range s.worktrees[worktree] {
		return x.Place
	}
	return identity.Place{}
}

// enterGit moves the sessions of a plain folder into the repository that it has become.
func (s *State) enterGit(place identity.Place) {
	for _, g := range s.groups {
		if g.name != "" || g.sessions[0].Place.Path != place.Path {
			continue
		}
		for _, id := range members(s.tasks.all[g.id]) {
			row := *s.tasks.get(id)
			row.Group = place.Group()
			s.putTask(row, row.LastKey)
		}
		for _, x := range keep(g.sessions, func(x *session) bool { return !x.Gone }) {
			row := *x.Session
			if row.Agent.Home == row.Place.ID {
				row.Agent.Home = place.ID
			}
			s.relocate(row, place)
		}
	}
}

// survey makes sure that the call has brought a survey of g.
func (s *State) survey(c *Call, g *group) error {
	if g == nil {
		return nil
	}
	if !slices.ContainsFunc(c.Surveys, func(v Survey) bool { return v.Group == g.id }) {
		return g.need()
	}
	// The group may be younger than the call, when the caller's session is.
	return s.TakeSurveys(c)
}

// vouch makes sure that x's worktree has been looked for during this call.
func (s *State) vouch(c *Call, x *session) error {
	if x.Chosen || x.liveAgent() {
		return nil
	}
	return s.survey(c, s.groups[x.Place.Group()])
}

// TakeSurveys brings the sessions into line with what is on disk: their
// worktrees move, change branch, go, and come back.
func (s *State) TakeSurveys(c *Call) error {
	if c.Place.Repo != 0 && len(s.worktrees[c.Place.ID]) == 0 {
		s.enterGit(c.Place)
	}
	for _, x := range s.worktrees[c.Place.ID] {
		x.seen = max(x.seen, c.Serial)
	}
	for _, v := range c.Surveys {
		g := s.groups[v.Group]
		if g == nil || g.survey == v.Survey && g.agreed {
			continue
		}
		if g.survey != v.Survey {
			g.survey, g.labels = v.Survey, labelsOf(v.Survey)
		}
		g.agreed = false
		agreed := true
		for _, x := range slices.Clone(g.sessions) {
			place, exists := g.find(x.Place.ID)
			switch {
			case exists && (x.Gone || place != x.Place):
				s.relocate(*x.Session, place)
			case exists || x.Gone || x.Chosen || x.liveAgent():
			case x.seen > c.Serial:
				agreed = false // The survey may be older than the worktree.
			case !v.Thorough:
				return g.need()
			default:
				s.markGone(x)
			}
		}
		g.agreed = agreed
	}
	return nil
}

func labelsOf(v *identity.Survey) map[string][]identity.Place {
	labels := map[string][]identity.Place{}
	for _, p := range v.Worktrees {
		for _, label := range []string{p.Folder(), identity.Derive(p.Folder(), "", 1), p.Branch} {
			if key := identity.Fold(label); key != "" && !slices.Contains(labels[key], p) {
				labels[key] = append(labels[key], p)
			}
		}
	}
	return labels
}

// relocate stores row at a place, under its own name if that is free there.
func (s *State) relocate(row record.Session, place identity.Place) *session {
	row.Place, row.Gone = place, false
	if !row.Chosen && s.holder(row, row.Name) != nil {
		row.Name, _ = s.freeName(nil, row, row.Name, "") // Without a call, nothing is needed.
	}
	return s.putSession(row)
}

// markGone frees x's name. Its mail stays until it expires, in case the
// worktree was only out of sight, as on a disk that is not mounted.
func (s *State) markGone(x *session) {
	row := *x.Session
	row.Gone = true
	s.putSession(row)
	s.releaseWaitsOn(x, protocol.Errorf(protocol.Gone, "the worktree of %s was removed", x.Name))
	s.dropClaims(x)
}

// releaseWaitsOn ends the waits of x, and of everyone who is blocked on it.
func (s *State) releaseWaitsOn(x *session, err *protocol.Error) {
	for _, w := range slices.Clone(x.waits) {
		s.failWait(w, err)
	}
	for _, w := range s.waitsOn(x) {
		s.failWait(w, err)
	}
}

func (s *State) waitsOn(x *session) []*wait {
	var waits []*wait
	s.sessions.Scan(func(_ record.SessionID, other *session) bool {
		for _, w := range other.waits {
			if w.on == x {
				waits = append(waits, w)
			}
		}
		return len(waits) < x.awaited
	})
	return waits
}
