// Package conflicts decides when a repository's worktrees are checked for merge conflicts, and who hears of them.
// The broker does the work with git, in package merges.
//
// It stores Warnings rows. What the latest check found is only in memory.
package conflicts

import (
	"maps"
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/view"
	"github.com/relay/relay/broker/internal/wake"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

const (
	// checkEvery is how often a repository is checked while any agent there is at work.
	checkEvery = 20 * time.Second
	// rest is the least time from the end of one check to the start of the next.
	rest = 2 * time.Second
)

// Deps are what a Watcher works with.
type Deps struct {
	Step      *step.Runner
	Settings  *config.Settings
	Directory *directory.Directory
	Callers   *call.Callers
	Guards    *guard.Guards
	Mail      *mail.Mail
	Agents    *agents.Agents
	Doorbells *wake.Doorbells
	Views     *view.Views
}

// Watcher watches each repository in which agents work.
type Watcher struct {
	deps     Deps
	repos    map[uint64]*repo
	warnings *warnings
	serial   uint64
	checks   []Check
}

type repo struct {
	// working has the agents that are in a turn, and changed the worktrees in which one has ended since the last check.
	working map[*directory.Session]bool
	changed map[uint64]bool
	// place is in the repository, and agent is the last agent to have worked there.
	place identity.Place
	agent identity.Process
	// timer starts the next check, at due. It is nil if none is planned.
	timer *step.Timer
	due   int64
	// running is the Serial of the planned check that is under way, and rested is when another may start.
	running uint64
	rested  int64
	rounds  int
	// findings are the open conflicts as of the check with the Serial foundBy, and found has them by worktree.
	findings []Finding
	found    map[uint64][]clash
	foundBy  uint64
}

// Check asks for the worktrees of a repository to be merged on trial. Report the result to Checked.
type Check struct {
	Serial uint64
	// Place is in the repository. The person's git settings are those that Process has.
	Place   identity.Place
	Process identity.Process
	// Changed are the worktrees whose files are likely to have changed, unless All of them are to be looked at.
	Changed []uint64
	All     bool
	// Round counts the repository's planned checks.
	Round int
	// Isolated are the worktrees whose files must not be opened.
	Isolated []uint64
}

// New returns a watcher that follows the agents' turns.
func New(d Deps) *Watcher {
	w := &Watcher{deps: d, repos: map[uint64]*repo{}, warnings: newWarnings(d)}
	if !d.Settings.Conflicts {
		return w
	}
	d.Step.Started.On(func(struct{}) {
		for _, x := range d.Directory.All() {
			w.follow(x, false)
			if x.LiveAgent() && w.warnings.anyOpen(x) { // What was found has not been stored.
				w.confirm(x)
			}
		}
	})
	d.Agents.Prompted.On(func(x *directory.Session) {
		if w.warnings.anyUnread(x) { // The person may have resolved it while all were idle.
			w.confirm(x)
		}
	})
	d.Agents.Relocated.On(w.relocated)
	d.Directory.Surveyed.On(w.dropRemoved)
	d.Agents.Moved.On(func(x *directory.Session) { w.follow(x, false) })
	d.Agents.Exited.On(func(x *directory.Session) { w.follow(x, false) })
	d.Agents.TurnEnded.On(func(end agents.TurnEnd) { w.follow(end.Session, end.Finished) })
	d.Directory.Forgetting.On(func(x *directory.Session) {
		if len(d.Directory.InGroup(x.Place.Repo)) == 1 {
			delete(w.repos, x.Place.Repo)
		}
	})
	d.Views.SessionShown.On(w.describe)
	return w
}

func (w *Watcher) repo(place identity.Place) *repo {
	if w.repos[place.Repo] == nil {
		w.repos[place.Repo] = &repo{working: map[*directory.Session]bool{}, changed: map[uint64]bool{}}
	}
	r := w.repos[place.Repo]
	r.place = place
	return r
}

// follow plans the checks that x's new state calls for. finished says that it has ended a turn, whose start may not have been seen.
func (w *Watcher) follow(x *directory.Session, finished bool) {
	if x.Place.Repo == 0 || !x.IsAgent() || x.Isolated {
		return
	}
	switch r := w.repo(x.Place); {
	case x.State() == protocol.Busy:
		r.working[x], r.agent = true, x.Agent.Process
		w.plan(r, checkEvery)
	case r.working[x] || finished:
		delete(r.working, x)
		r.changed[x.Place.ID], r.agent = true, x.Agent.Process
		w.plan(r, 0)
	}
}

// confirm has x's worktree, and those with which it conflicts, looked at now.
func (w *Watcher) confirm(x *directory.Session) {
	if x.Place.Repo == 0 {
		return
	}
	r := w.repo(x.Place)
	r.changed[x.Place.ID], r.agent = true, x.Agent.Process
	for _, c := range r.found[x.Place.ID] {
		r.changed[c.other.ID] = true
	}
	w.plan(r, 0)
}

// relocated follows an agent into another worktree. The next check takes in the one that it has left.
func (w *Watcher) relocated(move agents.Relocation) {
	x := move.Session
	if left := w.repos[move.From.Repo]; left != nil && left.working[x] {
		left.changed[move.From.ID] = true
	}
	w.follow(x, false)
	w.warnings.update(x, w.repo(x.Place).found[x.Place.ID])
}

// dropRemoved ends the conflicts of the worktrees that a survey lacks.
func (w *Watcher) dropRemoved(survey *identity.Survey) {
	r := w.repos[survey.Group]
	if r == nil || len(r.findings) == 0 {
		return
	}
	exists := map[uint64]bool{}
	for _, p := range survey.Worktrees {
		exists[p.ID] = true
	}
	left := index.Filter(r.findings, func(f Finding) bool { return exists[f.Worktrees[0].ID] && exists[f.Worktrees[1].ID] })
	if len(left) < len(r.findings) {
		w.publish(r, left)
	}
}

// publish makes these the repository's open conflicts, and tells its agents.
func (w *Watcher) publish(r *repo, findings []Finding) {
	r.findings, r.found = findings, byWorktree(findings)
	w.deps.Step.Touch()
	for _, x := range w.deps.Directory.InGroup(r.place.Repo) {
		w.warnings.update(x, r.found[x.Place.ID])
	}
}

// plan has a check start after a delay, unless one is planned sooner.
func (w *Watcher) plan(r *repo, delay time.Duration) {
	due := max(w.deps.Step.Nanos()+int64(delay), r.rested)
	if r.running != 0 || r.timer != nil && r.due <= due {
		return
	}
	r.timer.Stop()
	if r.timer = nil; due <= w.deps.Step.Nanos() {
		w.deps.Step.Later(step.Senders, func() { w.start(r) }) // One report may call for it twice.
		return
	}
	r.due, r.timer = due, w.deps.Step.At(due, func() {
		r.timer = nil
		w.start(r)
	})
}

func (w *Watcher) start(r *repo) {
	maps.DeleteFunc(r.working, func(x *directory.Session, _ bool) bool { // An agent can move to another repository.
		return x.State() != protocol.Busy || x.Place.Repo != r.place.Repo
	})
	for x := range r.working {
		r.changed[x.Place.ID] = true
	}
	if len(r.changed) == 0 || r.running != 0 {
		return
	}
	if clashing := slices.Sorted(maps.Keys(r.found)); clashing != nil { // The person may have resolved a conflict by hand.
		r.changed[clashing[r.rounds%len(clashing)]] = true
	}
	check := w.check(r.place, r.agent)
	r.rounds++
	check.Changed, check.Round, r.running = slices.Sorted(maps.Keys(r.changed)), r.rounds, check.Serial
	clear(r.changed)
	w.checks = append(w.checks, check)
}

func (w *Watcher) check(place identity.Place, process identity.Process) Check {
	w.serial++
	check := Check{Serial: w.serial, Place: place, Process: process}
	for _, x := range w.deps.Directory.InGroup(place.Repo) {
		if x.Isolated {
			check.Isolated = append(check.Isolated, x.Place.ID)
		}
	}
	return check
}

// TakeChecks returns the checks that the broker is to run.
func (w *Watcher) TakeChecks() []Check { return step.Take(&w.checks) }

// Ask returns the check of every worktree that a caller wants, if it may have that.
func (w *Watcher) Ask(c *call.Call, _ protocol.None) (none Check, err error) {
	who, err := w.deps.Callers.Inspector(c)
	switch x := who.Session; {
	case err != nil:
		return none, err
	case who.Place.Repo == 0:
		return none, protocol.Errorf(protocol.Usage, "conflicts are between git worktrees, and this is not in a repository").Hintf("run it in one")
	case x.IsAgent() && x.Isolated:
		return none, protocol.Errorf(protocol.Forbidden, "%s is in a container, and the other worktrees are outside it", x.Name)
	case x.IsAgent() && w.deps.Directory.Reach(x) == protocol.ReachSelf:
		return none, w.deps.Directory.OutOfReach(x)
	}
	if w.deps.Settings.Conflicts && len(w.deps.Directory.InGroup(who.Place.Repo)) > 0 {
		w.repo(who.Place) // Its agents hear of the result, even if their hosts report no turns.
	}
	check := w.check(who.Place, c.Conn.Process())
	check.All = true
	return check, nil
}

// Checked takes in what a check has found, unless a later one has been quicker.
func (w *Watcher) Checked(check Check, findings []Finding, gaps []Gap) {
	r := w.repos[check.Place.Repo]
	if r == nil {
		return
	}
	if check.Serial > r.foundBy {
		r.foundBy = check.Serial
		w.publish(r, withUnchecked(findings, r.findings, gaps))
	}
	if check.Serial != r.running {
		return
	}
	r.running, r.rested = 0, w.deps.Step.Now().Add(rest).UnixNano()
	if len(r.changed) > 0 {
		w.plan(r, 0)
	} else if len(r.working) > 0 {
		w.plan(r, checkEvery)
	}
}

// describe adds its worktree's conflicts to the view of a session.
func (w *Watcher) describe(s view.ShownSession) {
	const named = 3
	r, viewer := w.repos[s.Session.Place.Repo], s.From.Session
	if r == nil || viewer.IsAgent() && (viewer.Isolated || w.deps.Directory.Reach(viewer) == protocol.ReachSelf) {
		return
	}
	for _, c := range r.found[s.Session.Place.ID] {
		shown := protocol.Clash{With: c.other.Folder(), Count: len(c.files)}
		for _, f := range c.files[:min(named, len(c.files))] {
			shown.Paths = append(shown.Paths, f.path)
		}
		s.View.Conflicts = append(s.View.Conflicts, shown)
	}
}
