// Package directory knows which sessions there are, where their worktrees are,
// what an address means, and whom each session may reach.
//
// It stores Session rows. It knows nothing of mail, of any feature or of any
// host, and others hear of what happens through its signals.
package directory

import (
	"iter"

	"github.com/tidwall/btree"

	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// Directory holds every session.
type Directory struct {
	// Lost is raised when a session's worktree has been removed.
	Lost step.Signal[*Session]
	// Surveyed is raised when a group's list of worktrees has changed.
	Surveyed step.Signal[*identity.Survey]
	// Forgetting is raised just before a session is removed.
	Forgetting step.Signal[*Session]
	// PolicyChanged is raised when a session has been given another inbound policy or reach.
	PolicyChanged step.Signal[*Session]
	// Regrouped is raised when a plain folder has become a repository.
	Regrouped step.Signal[Regrouping]

	step     *step.Runner
	settings *config.Settings
	// machine is this machine's name in addresses, if it has one.
	machine string

	sessions btree.Map[record.SessionID, *Session]
	// byName holds the sessions that are Listed, by folded name.
	byName     index.Lists[string, *Session]
	byWorktree index.Lists[uint64, *Session]
	byGroup    index.Lists[uint64, *Session]
	// byProcess holds the live agents whose processes can be seen.
	byProcess index.Lists[identity.Process, *Session]
	// person is in none of those indexes.
	person    *Session
	worktrees *Worktrees
}

// New returns an empty directory.
func New(s *step.Runner, settings *config.Settings) *Directory {
	d := &Directory{
		step: s, settings: settings, byName: index.Lists[string, *Session]{}, byWorktree: index.Lists[uint64, *Session]{},
		byGroup: index.Lists[uint64, *Session]{}, byProcess: index.Lists[identity.Process, *Session]{},
	}
	d.worktrees = &Worktrees{dir: d, groups: map[uint64]*group{}, byRepoName: index.Lists[string, *group]{}}
	s.Applied.On(d.apply)
	return d
}

func (d *Directory) apply(e record.Event) {
	switch {
	case e.Session != nil && e.Session.Kind == envelope.PersonKind && e.Session.Machine == "":
		d.person = &Session{Session: e.Session}
	case e.Session != nil:
		x := d.Get(e.Session.ID)
		if x == nil {
			x = &Session{Session: e.Session}
			d.sessions.Set(x.ID, x)
		}
		former := x.Place.Group()
		d.index(x, false)
		x.Session = e.Session
		d.index(x, true)
		d.worktrees.note(x)
		d.worktrees.dropIfEmpty(former)
		d.step.Touch()
	case e.Forget != 0:
		if x, ok := d.sessions.Delete(e.Forget); ok {
			d.index(x, false)
			d.worktrees.dropIfEmpty(x.Place.Group())
			d.step.Touch()
		}
	}
}

func (d *Directory) index(x *Session, in bool) {
	placed := in && x.Place.ID != 0
	d.byName.Set(identity.Fold(x.Name), x, in && x.Listed(), ByID)
	d.byWorktree.Set(x.Place.ID, x, placed, ByID)
	d.byGroup.Set(x.Place.Group(), x, placed, ByID)
	d.byProcess.Set(x.Agent.Process, x, in && x.LiveAgent() && !x.Isolated, ByID)
}

// Worktrees returns what keeps the sessions in line with the disk.
func (d *Directory) Worktrees() *Worktrees { return d.worktrees }

// Get returns the session with an id, or nil.
func (d *Directory) Get(id record.SessionID) *Session {
	if d.person != nil && d.person.ID == id {
		return d.person
	}
	x, _ := d.sessions.Get(id)
	return x
}

// Len counts the sessions. Like the lists, it leaves out the person's mailbox.
func (d *Directory) Len() int { return d.sessions.Len() }

// All returns the sessions, oldest first.
func (d *Directory) All() []*Session { return d.sessions.Values() }

// After yields the sessions that are newer than the one with an id.
func (d *Directory) After(id record.SessionID) iter.Seq[*Session] {
	return func(yield func(*Session) bool) {
		d.sessions.Ascend(id+1, func(_ record.SessionID, x *Session) bool { return yield(x) })
	}
}

// Named returns the sessions that have a name, in any repository.
func (d *Directory) Named(name string) []*Session { return d.byName[identity.Fold(name)] }

// InWorktree returns the sessions of a worktree.
func (d *Directory) InWorktree(id uint64) []*Session { return d.byWorktree[id] }

// InGroup returns the sessions of a repository or a plain folder.
func (d *Directory) InGroup(id uint64) []*Session { return d.byGroup[id] }

// HostedBy returns the live agents in a process.
func (d *Directory) HostedBy(p identity.Process) []*Session { return d.byProcess[p] }

// LiveAgents returns the rows of the live agents whose processes can be seen.
func (d *Directory) LiveAgents() (rows []*record.Session) {
	for _, hosted := range d.byProcess {
		for _, x := range hosted {
			rows = append(rows, x.Session)
		}
	}
	return rows
}

// DefaultShell returns the shell that a worktree's commands are when they give no name, or nil.
func (d *Directory) DefaultShell(worktree uint64) *Session {
	return index.First(d.byWorktree[worktree], func(x *Session) bool { return !x.IsAgent() && !x.Chosen && x.Listed() && !x.Unclaimed })
}

// Put stores a session's row. If an agent's state changes with it, it notes the time and drops the remark.
func (d *Directory) Put(row record.Session) *Session {
	switch x := d.Get(row.ID); {
	case x == nil && row.Agent.State.Live() && row.Kind == envelope.Agent:
		row.Agent.Since = d.step.Nanos()
	case x != nil && x.Agent.State != row.Agent.State:
		row.Agent.Since, x.remark = d.step.Nanos(), ""
	}
	d.step.Emit(record.Event{Session: &row})
	return d.Get(row.ID)
}

// Create stores a new session, if there is room for it.
func (d *Directory) Create(look *Look, row record.Session) (*Session, error) {
	if d.Len() >= d.settings.MaxSessions {
		return nil, protocol.Errorf(protocol.Limit, "the broker already has %d sessions (max_sessions)", d.Len()).Advise(advice.ForgetSessions)
	}
	row.ID = d.step.Marks().Session + 1
	x := d.Put(row)
	x.seen = look.Serial
	x.MarkActive(d.step.Nanos())
	d.step.Emit(record.Event{Guard: &record.Guard{Session: x.ID, ActiveAt: x.activeAt}})
	d.worktrees.Update(look) // This may be the first session of its repository.
	return x, nil
}

// Move stores row at the place of a look, under its own name if that is free there.
func (d *Directory) Move(look *Look, row record.Session) *Session {
	x := d.relocate(row, look.Place)
	x.seen = look.Serial
	return x
}

func (d *Directory) relocate(row record.Session, place identity.Place) *Session {
	row.Place, row.Gone, row.Reserved = place, false, false
	if !row.Chosen && d.Holder(row, row.Name) != nil {
		row.Name = d.FreeName(row, row.Name, "")
	}
	return d.Put(row)
}

// Forget removes a session.
func (d *Directory) Forget(x *Session) {
	d.Forgetting.Raise(x)
	d.step.Emit(record.Event{Forget: x.ID})
}

// FreeName returns the first name made from base and suffix that row could take.
func (d *Directory) FreeName(row record.Session, base, suffix string) string {
	return identity.FreeName(base, suffix, func(name string) bool { return d.Holder(row, name) != nil })
}

// Holder returns the session that keeps row from having a name, or nil.
func (d *Directory) Holder(row record.Session, name string) *Session {
	return index.First(d.Named(name), func(x *Session) bool {
		return x.ID != row.ID && !x.Unclaimed && (x.Chosen && row.Chosen || x.Place.SharesNamesWith(row.Place))
	})
}
