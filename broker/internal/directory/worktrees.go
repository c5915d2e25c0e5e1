package directory

import (
	"maps"
	"slices"

	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/identity"
)

// Look is what one request has seen of the disk.
type Look struct {
	// Place is where the caller is. It is zero if that is not known.
	Place identity.Place
	// Serial rises from look to look. It is drawn after Place was found and
	// before any survey is made, which orders the two among racing requests.
	Serial  uint64
	Surveys []Survey
}

// Survey is a fresh list of a group's worktrees.
type Survey struct {
	*identity.Survey
	// Thorough is set when it also looked at each place of a Wanted.
	Thorough bool
}

// Wanted asks for a thorough survey of a group. It lists the places where its worktrees were last seen.
type Wanted []identity.Place

// Regrouping says that the sessions of one group now belong to another.
type Regrouping struct{ From, To uint64 }

// Worktrees follows the sessions' worktrees as they move, change branch, go and come back.
type Worktrees struct {
	dir    *Directory
	groups map[uint64]*group
	// byRepoName has the plain folders under "".
	byRepoName index.Lists[string, *group]
}

// A group is a repository, or a plain folder, that has sessions.
type group struct {
	id uint64
	// name is the repository's folded name, and empty for a plain folder.
	name string
	// survey is the latest, and labels has its worktrees by folded folder and branch.
	survey *identity.Survey
	labels map[string][]identity.Place
	// agreed is set while the sessions are known to agree with the survey.
	agreed bool
}

func (g *group) find(worktree uint64) (place identity.Place, exists bool) {
	place = index.First(g.survey.Worktrees, func(p identity.Place) bool { return p.ID == worktree })
	return place, place.ID != 0
}

// note takes in a session whose row has changed.
func (w *Worktrees) note(x *Session) {
	if x.Place.ID == 0 {
		return
	}
	g, name := w.groups[x.Place.Group()], identity.Fold(x.Place.RepoName())
	if g == nil {
		g = &group{id: x.Place.Group(), name: name}
		w.groups[g.id] = g
		w.byRepoName.Add(name, g)
	} else if name != g.name {
		w.byRepoName.Remove(g.name, g)
		g.name = name
		w.byRepoName.Add(name, g)
	}
	if g.agreed {
		place, _ := g.find(x.Place.ID)
		g.agreed = place == x.Place && !x.Gone
	}
}

func (w *Worktrees) dropIfEmpty(id uint64) {
	if g := w.groups[id]; g != nil && len(w.dir.byGroup[id]) == 0 {
		delete(w.groups, id)
		w.byRepoName.Remove(g.name, g)
	}
}

// AllUnsurveyed returns the surveys that look lacks of any group.
func (w *Worktrees) AllUnsurveyed(look *Look) (wanted []Wanted) {
	surveyed := map[uint64]bool{}
	for _, v := range look.Surveys {
		surveyed[v.Group] = true
	}
	for _, id := range slices.Sorted(maps.Keys(w.groups)) {
		if !surveyed[id] {
			wanted = append(wanted, w.wanted(id))
		}
	}
	return wanted
}

// LastSeen returns where a worktree was last seen, or the zero place.
func (w *Worktrees) LastSeen(worktree uint64) identity.Place {
	if sessions := w.dir.byWorktree[worktree]; len(sessions) > 0 {
		return sessions[0].Place
	}
	return identity.Place{}
}

// Unsurveyed returns the surveys that look lacks of the groups.
func (w *Worktrees) Unsurveyed(look *Look, groups ...uint64) (wanted []Wanted) {
	for _, id := range groups {
		if w.groups[id] != nil && !slices.ContainsFunc(look.Surveys, func(v Survey) bool { return v.Group == id }) {
			wanted = append(wanted, w.wanted(id))
		}
	}
	return wanted
}

// Unconfirmed returns the surveys that look lacks to tell whether the sessions still have their addresses.
func (w *Worktrees) Unconfirmed(look *Look, sessions ...*Session) (wanted []Wanted) {
	for _, x := range sessions {
		if x != nil && !x.Chosen && !x.LiveAgent() {
			wanted = append(wanted, w.Unsurveyed(look, x.Place.Group())...)
		}
	}
	return wanted
}

// Namesakes returns the surveys that look lacks to name a new session in its place.
// All plain folders share their names, so a holder in another folder may be gone.
func (w *Worktrees) Namesakes(look *Look, base, suffix string) (wanted []Wanted) {
	identity.FreeName(base, suffix, func(name string) bool {
		holder := w.dir.Holder(record.Session{Place: look.Place}, name)
		wanted = append(wanted, w.Unconfirmed(look, holder)...)
		return holder != nil
	})
	return wanted
}

func (w *Worktrees) wanted(id uint64) (places Wanted) {
	sessions, have := w.dir.byGroup[id], map[identity.Place]bool{}
	// A survey starts from its first place, so that should be one that exists.
	if x := index.First(sessions, (*Session).Listed); x != nil {
		places, have[x.Place] = Wanted{x.Place}, true
	}
	for _, x := range slices.Backward(sessions) {
		if !have[x.Place] {
			places, have[x.Place] = append(places, x.Place), true
		}
	}
	return places
}

// Update brings the sessions into line with what look has seen. It returns
// the thorough surveys that it would take to be sure that a worktree is gone.
func (w *Worktrees) Update(look *Look) (wanted []Wanted) {
	here := w.dir.byWorktree[look.Place.ID]
	if look.Place.Repo != 0 && len(here) == 0 {
		w.enterGit(look.Place)
	}
	for _, x := range here {
		x.seen = max(x.seen, look.Serial)
	}
	for _, v := range look.Surveys {
		g := w.groups[v.Group]
		if g != nil && (g.survey != v.Survey || !g.agreed) && !w.reconcile(g, v, look.Serial) {
			wanted = append(wanted, w.wanted(g.id))
		}
	}
	return wanted
}

// reconcile applies a survey to its group, and reports whether it was thorough enough.
func (w *Worktrees) reconcile(g *group, v Survey, serial uint64) bool {
	if g.survey != v.Survey {
		g.survey, g.labels = v.Survey, v.Labels()
		w.dir.Surveyed.Raise(v.Survey)
	}
	g.agreed = false
	agreed := true
	for _, x := range slices.Clone(w.dir.byGroup[g.id]) {
		place, exists := g.find(x.Place.ID)
		switch {
		case exists && (x.Gone || place != x.Place):
			w.dir.relocate(x.Row(), place)
		case exists || x.Gone || x.Chosen || x.LiveAgent():
		case x.seen > serial:
			agreed = false // The survey may be older than the worktree.
		case !v.Thorough:
			return false
		default:
			// Its mail stays until it expires, in case the worktree is only out of sight, as on a disk that is not mounted.
			row := x.Row()
			row.Gone = true
			w.dir.Lost.Raise(w.dir.Put(row))
		}
	}
	g.agreed = agreed
	return true
}

// enterGit moves the sessions of a plain folder into the repository that it has become.
func (w *Worktrees) enterGit(place identity.Place) {
	for _, g := range slices.Clone(w.byRepoName[""]) {
		sessions := w.dir.byGroup[g.id]
		if sessions[0].Place.Path != place.Path {
			continue
		}
		w.dir.Regrouped.Raise(Regrouping{From: g.id, To: place.Group()})
		for _, x := range index.Filter(sessions, (*Session).Listed) {
			row := x.Row()
			if row.Agent.Home == row.Place.ID {
				row.Agent.Home = place.ID
			}
			w.dir.relocate(row, place)
		}
	}
}
