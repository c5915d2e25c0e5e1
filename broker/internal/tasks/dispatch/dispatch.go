// Package dispatch wakes somebody for each task that is ready: its assignee, or
// else one idle agent after another among those whose last claim found nothing.
//
// It stores Seeker rows, and notes in a task's row who has been told, so that nobody is told twice.
package dispatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/idle"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/deliver"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/tasks/board"
	"github.com/relay/relay/broker/internal/tasks/notice"
	"github.com/relay/relay/protocol"
)

const (
	// offerLife is how long a session has a task to itself before the next one is told of it.
	offerLife = time.Minute
	// maxIgnored is how many offers running a session may leave, before it is left alone until it claims or is prompted.
	maxIgnored = 3
)

// Deps are what a Dispatcher works with.
type Deps struct {
	Step      *step.Runner
	Directory *directory.Directory
	Mail      *mail.Mail
	Readers   *deliver.Readers
	Agents    *agents.Agents
	Turns     *idle.Turns
	Board     *board.Board
	Notices   *notice.Notices
}

// Dispatcher offers ready tasks.
type Dispatcher struct {
	deps  Deps
	board *board.Board

	// seekers has the time since which each has found nothing.
	seekers map[record.SessionID]int64
	// offers has each session's one open offer, and ignored counts those that it has left.
	offers  map[record.SessionID]*offer
	ignored map[record.SessionID]int
	// stale has the groups that are yet to be looked at in this step.
	stale map[uint64]bool
}

type offer struct {
	task   protocol.TaskID
	group  uint64
	notice mail.Notice
	timer  *step.Timer
}

// New returns a dispatcher that follows what agents and readers do.
func New(deps Deps) *Dispatcher {
	d := &Dispatcher{
		deps: deps, board: deps.Board, seekers: map[record.SessionID]int64{},
		offers: map[record.SessionID]*offer{}, ignored: map[record.SessionID]int{}, stale: map[uint64]bool{},
	}
	deps.Step.Applied.On(d.apply)
	deps.Step.Started.On(func(struct{}) {
		for _, group := range d.board.OpenGroups() {
			d.Recheck(group)
		}
	})
	deps.Readers.Waiting.On(d.rested)
	deps.Agents.TurnEnded.On(func(end agents.TurnEnd) { d.rested(end.Session) })
	deps.Agents.Moved.On(func(x *directory.Session) {
		if x.State() == protocol.Idle {
			d.rested(x)
		}
	})
	deps.Turns.Passed.On(d.rested)
	deps.Agents.Prompted.On(func(x *directory.Session) { delete(d.ignored, x.ID) })
	deps.Agents.Connected.On(func(x *directory.Session) { d.Recheck(x.Place.Group()) })
	deps.Directory.PolicyChanged.On(func(x *directory.Session) { d.Recheck(x.Place.Group()) })
	deps.Agents.Exited.On(d.left)
	deps.Directory.Lost.On(d.left)
	deps.Directory.Forgetting.On(d.left)
	return d
}

func (d *Dispatcher) apply(e record.Event) {
	switch {
	case e.Seeker != nil && e.Seeker.Since != 0:
		d.seekers[e.Seeker.Session] = e.Seeker.Since
	case e.Seeker != nil:
		delete(d.seekers, e.Seeker.Session)
	case e.Forget != 0:
		delete(d.seekers, e.Forget)
	}
}

// Claimed notes that x has made a claim, and whether that found a task.
func (d *Dispatcher) Claimed(x *directory.Session, found bool) {
	delete(d.ignored, x.ID)
	d.setSeeking(x, !found && x.IsAgent())
	if found {
		d.close(x.ID)
	} else if x.IsAgent() {
		d.Recheck(x.Place.Group()) // The claim may have been for one task, while another is ready.
	}
}

func (d *Dispatcher) setSeeking(x *directory.Session, seeking bool) {
	switch was := d.seekers[x.ID] != 0; {
	case seeking && !was:
		d.deps.Step.Emit(record.Event{Seeker: &record.Seeker{Session: x.ID, Since: d.deps.Step.Nanos()}})
	case was && !seeking:
		d.deps.Step.Emit(record.Event{Seeker: &record.Seeker{Session: x.ID}})
	}
}

// rested notes that x has nothing to do. If it has seen an offer, it has left that.
func (d *Dispatcher) rested(x *directory.Session) {
	if o := d.offers[x.ID]; o != nil && !d.deps.Mail.Notices.Unseen(o.notice) {
		d.passOver(x.ID)
	}
	d.Recheck(x.Place.Group())
}

// left forgets what x's agent was told, since the next agent to have its session knows none of it.
func (d *Dispatcher) left(x *directory.Session) {
	delete(d.ignored, x.ID)
	d.setSeeking(x, false)
	d.withdraw(x.ID)
	for _, t := range d.board.Assigned(x) {
		if t.Offered != nil {
			row := *t
			row.Offered = nil
			d.board.Note(row)
		}
	}
	d.Recheck(x.Place.Group())
}

func (d *Dispatcher) passOver(id record.SessionID) {
	d.ignored[id]++
	d.close(id)
}

// withdraw is close, and also takes back a notice that has not been seen.
func (d *Dispatcher) withdraw(id record.SessionID) {
	if o := d.offers[id]; o != nil {
		d.deps.Mail.Notices.Withdraw(o.notice)
		d.close(id)
	}
}

// close ends a session's offer, if it has one.
func (d *Dispatcher) close(id record.SessionID) {
	if o := d.offers[id]; o != nil {
		o.timer.Stop()
		delete(d.offers, id)
		d.Recheck(o.group)
	}
}

// Recheck has Offer run for a group, once the current decision is complete.
func (d *Dispatcher) Recheck(group uint64) {
	if d.stale[group] || d.board.CountOpen(group) == 0 {
		return
	}
	d.stale[group] = true
	d.deps.Step.Later(step.Tasks, func() {
		delete(d.stale, group)
		d.Offer(group, d.deps.Notices.Begin(nil))
	})
}

// Offer tells whoever is now to hear of a group's ready tasks.
func (d *Dispatcher) Offer(group uint64, batch *notice.Batch) {
	d.closeOutdated(group)
	for _, id := range d.board.Assignees(group) {
		x, t := d.deps.Directory.Get(id), d.board.OldestUnoffered(group, id)
		switch {
		case x != nil && d.deps.Turns.Starting.Ask(x) != "":
			batch.Later(x)
		case d.Gone(x, group):
			d.report(d.board.Unreported(group, id), batch)
		case t == nil || d.ignored[id] >= maxIgnored:
		case d.available(x):
			d.offer(x, t, batch)
		default:
			batch.Later(x)
		}
	}
	if d.board.OldestReady(group, 0) == nil {
		return
	}
	for _, x := range d.idleSeekers(group) {
		if t := d.newTo(x, group); t != nil {
			d.offer(x, t, batch)
		}
	}
}

// closeOutdated ends the offers of tasks that their sessions could no longer claim.
func (d *Dispatcher) closeOutdated(group uint64) {
	var outdated []record.SessionID
	for id, o := range d.offers {
		if o.group == group && !d.board.ReadyFor(d.board.Get(o.task), id) {
			outdated = append(outdated, id)
		}
	}
	slices.Sort(outdated)
	for _, id := range outdated {
		d.withdraw(id)
	}
}

// Gone reports whether x, which may be nil, is not there to work on a group's tasks.
func (d *Dispatcher) Gone(x *directory.Session, group uint64) bool {
	return x == nil || !x.Listed() || x.IsAgent() && !x.Live() || x.Place.Group() != group || d.board.Barred(x) != nil
}

// report tells each author, once, of its ready tasks whose assignee is gone.
func (d *Dispatcher) report(stranded []*record.Task, batch *notice.Batch) {
	for len(stranded) > 0 {
		byAuthor := func(t *record.Task) bool { return t.From.ID == stranded[0].From.ID }
		own := index.Filter(stranded, byAuthor)
		for _, t := range own {
			row := *t
			row.Stranded = true
			d.board.Note(row)
		}
		batch.Stranded(own)
		stranded = index.Filter(stranded, func(t *record.Task) bool { return !byAuthor(t) })
	}
}

// available reports whether now is the time to offer x a task. An agent at work is left to claim it by itself.
func (d *Dispatcher) available(x *directory.Session) bool {
	switch {
	case d.offers[x.ID] != nil || d.ignored[x.ID] >= maxIgnored:
		return false
	case x.HasReader() && x.IsAgent():
		return true
	case !x.Agent.Hooks || x.Agent.Inbox == "": // Nothing would tell it later, so only a task in hand is a reason to wait.
		return !d.board.HasClaim(x)
	}
	return x.State() == protocol.Idle && !d.deps.Turns.Working(x)
}

// idleSeekers returns the seekers of a group that a notice would reach now, longest waiting first.
func (d *Dispatcher) idleSeekers(group uint64) (seekers []*directory.Session) {
	for id := range d.seekers {
		x := d.deps.Directory.Get(id)
		if !d.Gone(x, group) && d.available(x) && (x.HasReader() || x.Agent.Inbox != "" && !x.Agent.HoldsRings) {
			seekers = append(seekers, x)
		}
	}
	slices.SortFunc(seekers, func(a, b *directory.Session) int {
		return cmp.Or(cmp.Compare(d.seekers[a.ID], d.seekers[b.ID]), directory.ByID(a, b))
	})
	return seekers
}

// newTo returns the oldest unassigned task that x has not been told of and that is on offer to nobody, or nil.
func (d *Dispatcher) newTo(x *directory.Session, group uint64) *record.Task {
	for t := range d.board.Unassigned(group) {
		onOffer := slices.ContainsFunc(t.Offered, func(id record.SessionID) bool { return d.offers[id] != nil && d.offers[id].task == t.ID })
		if !onOffer && !slices.Contains(t.Offered, x.ID) {
			return t
		}
	}
	return nil
}

func (d *Dispatcher) offer(x *directory.Session, t *record.Task, batch *notice.Batch) {
	row := *t
	row.Offered, row.Stranded = append(slices.Clone(t.Offered), x.ID), false
	d.board.Note(row)
	d.offers[x.ID] = &offer{task: t.ID, group: t.Group, notice: batch.Ready(x, &row), timer: d.deps.Step.After(offerLife, func() { d.passOver(x.ID) })}
}
