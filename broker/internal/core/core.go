// Package core wires the packages of rules into one state machine. A step takes a
// time and an input, and gives events to store, replies, and effects to carry out.
//
// It has no rule of its own, no clock and no I/O. One goroutine owns it.
package core

import (
	"time"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/announce"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/conflicts"
	"github.com/relay/relay/broker/internal/contact"
	"github.com/relay/relay/broker/internal/container"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/idle"
	"github.com/relay/relay/broker/internal/inbox"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/deliver"
	"github.com/relay/relay/broker/internal/mail/inspect"
	"github.com/relay/relay/broker/internal/mail/send"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/remote"
	"github.com/relay/relay/broker/internal/sessions"
	"github.com/relay/relay/broker/internal/spawn"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/tasks"
	"github.com/relay/relay/broker/internal/tasks/board"
	"github.com/relay/relay/broker/internal/tasks/dispatch"
	"github.com/relay/relay/broker/internal/tasks/notice"
	"github.com/relay/relay/broker/internal/tasks/stall"
	"github.com/relay/relay/broker/internal/vacancy"
	"github.com/relay/relay/broker/internal/view"
	"github.com/relay/relay/broker/internal/wait"
	"github.com/relay/relay/broker/internal/wake"
	"github.com/relay/relay/broker/internal/watch"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// sweepEvery is how often what has outlived its use is dropped.
const sweepEvery = 5 * time.Minute

// Core is everything that the rules depend on. Use its fields only within a Step.
type Core struct {
	Directory  *directory.Directory
	Callers    *call.Callers
	Waits      *wait.Table
	Mail       *mail.Mail
	Leases     *deliver.Leases
	Agents     *agents.Agents
	Doorbells  *wake.Doorbells
	Turns      *idle.Turns
	Helpers    *spawn.Helpers
	Containers *container.Containers
	Machines   *remote.Machines
	Conflicts  *conflicts.Watcher

	step      *step.Runner
	alerts    *alert.Alerts
	contacts  *contact.Contacts
	readers   *deliver.Readers
	followers *deliver.Followers
	sender    *send.Sender
	inbox     *inbox.Inbox
	inspector *inspect.Inspector
	steering  *inspect.Steering
	sessions  *sessions.Sessions
	tasks     *tasks.Tasks
	watchers  *watch.Watchers

	processesChanged bool
}

// Output is what steps have produced. The effects may be carried out, and replies given, only once the events are on disk.
type Output struct {
	Events   []record.Event
	Rings    []*wake.Ring
	Alerts   []alert.Alert
	Gates    []*idle.Gate
	Launches []spawn.Helper
	Checks   []conflicts.Check
	// Machines are those for which there are new items.
	Machines []string
	// ProcessesChanged is set if an agent or a helper has, so that there may be others to watch.
	ProcessesChanged bool
}

// New returns an empty core. Replay the stored events into it, and then Step with Start.
// gateSetting names the setting with which a host's user lets doorbells in.
//
// The order matters, since a signal's listeners run in the order in which they were added. A waiting
// reader gets mail before a doorbell rings for it, and a feature says why mail waits before the doorbell does.
func New(settings config.Settings, gateSetting func(protocol.Host) string) *Core {
	s := step.New()
	dir := directory.New(s, &settings)
	callers := call.NewCallers(s, dir)
	waits := wait.NewTable(s, dir, callers)
	guards := guard.New(s, &settings, dir)
	alerts := alert.New(s, dir)
	ml := mail.New(s, &settings, dir, guards, alerts)
	views := view.New(dir, guards, waits, ml)
	c := &Core{step: s, Directory: dir, Callers: callers, Waits: waits, Mail: ml, alerts: alerts, contacts: contact.New(s)}

	c.Leases = deliver.NewLeases(s, dir, callers, ml)
	c.readers = deliver.NewReaders(s, callers, guards, waits, ml, c.Leases, views)
	c.followers = deliver.NewFollowers(dir, c.readers)
	c.sender = send.New(send.Deps{
		Step: s, Settings: &settings, Directory: dir, Callers: callers, Guards: guards, Waits: waits, Mail: ml,
		Readers: c.readers, Followers: c.followers, Views: views, Alerts: alerts, GateSetting: gateSetting,
	})
	vacancy.Watch(dir, ml, c.readers)
	c.sender.All = announce.New(announce.Deps{Step: s, Directory: dir, Guards: guards, Mail: ml, Readers: c.readers, Views: views, Alerts: alerts})
	c.inspector = inspect.New(dir, callers, ml, c.readers, views)
	c.watchers = watch.New(s, dir, callers, waits, ml)
	c.Agents = agents.New(s, dir, callers, guards, waits, ml, alerts)
	c.Doorbells = wake.New(s, dir, callers, ml, gateSetting)
	c.Doorbells.Follow(c.Agents, c.readers, c.Leases)

	c.Machines = remote.New(remote.Deps{
		Step: s, Settings: &settings, Directory: dir, Callers: callers, Waits: waits, Mail: ml, Sender: c.sender, Followers: c.followers, Views: views,
	})
	c.sessions = sessions.New(s, dir, callers, guards, waits, ml, views)
	c.Turns = idle.New(idle.Deps{
		Step: s, Settings: &settings, Directory: dir, Callers: callers, Guards: guards, Waits: waits, Mail: ml,
		Readers: c.readers, Followers: c.followers, Sender: c.sender, Agents: c.Agents, Alerts: alerts,
	})
	taskBoard := board.New(s, dir, guards)
	notices := notice.New(dir, ml, taskBoard)
	dispatcher := dispatch.New(dispatch.Deps{Step: s, Directory: dir, Mail: ml, Readers: c.readers, Agents: c.Agents, Turns: c.Turns, Board: taskBoard, Notices: notices})
	c.tasks = tasks.New(tasks.Deps{
		Step: s, Settings: &settings, Directory: dir, Callers: callers, Guards: guards, Waits: waits, Mail: ml, Agents: c.Agents,
		Doorbells: c.Doorbells, Board: taskBoard, Notices: notices, Dispatcher: dispatcher,
	})
	c.Helpers = spawn.New(spawn.Deps{
		Step: s, Settings: &settings, Directory: dir, Callers: callers, Guards: guards, Waits: waits, Mail: ml,
		Sender: c.sender, Agents: c.Agents, Turns: c.Turns, Sessions: c.sessions, Views: views, Plans: c.tasks.Plans, Dispatcher: dispatcher, Alerts: alerts,
	})
	c.Containers = container.New(container.Deps{
		Step: s, Settings: &settings, Directory: dir, Callers: callers, Waits: waits, Mail: ml,
		Agents: c.Agents, Doorbells: c.Doorbells, Sessions: c.sessions, Views: views,
	})
	c.inbox = inbox.New(inbox.Deps{Directory: dir, Callers: callers, Guards: guards, Mail: ml, Sender: c.sender, Followers: c.followers, Views: views, Alerts: alerts})
	stall.New(stall.Deps{Step: s, Directory: dir, Mail: ml, Turns: c.Turns, Board: taskBoard, Alerts: alerts, Inbox: c.inbox})
	c.Conflicts = conflicts.New(conflicts.Deps{
		Step: s, Settings: &settings, Directory: dir, Callers: callers, Guards: guards, Mail: ml, Agents: c.Agents, Doorbells: c.Doorbells, Views: views,
	})
	c.steering = inspect.NewSteering(s, c.inspector, c.Machines, c.Helpers, c.inbox)
	views.Waiting.On(c.Doorbells.Waiting)

	s.Applied.On(func(e record.Event) {
		c.processesChanged = c.processesChanged || e.Helper != nil || e.Session != nil && e.Session.Kind == envelope.Agent
	})
	return c
}

// Replay applies a stored event.
func (c *Core) Replay(e record.Event) { c.step.Replay(e) }

// Start takes up the work that no request brings.
func (c *Core) Start() {
	c.Mail.Evict()
	c.processesChanged = true
	c.step.Started.Raise(struct{}{})
	c.sweepAfter(0)
}

func (c *Core) sweepAfter(d time.Duration) {
	c.step.After(d, func() {
		c.Sweep()
		c.sweepAfter(sweepEvery)
	})
}

// Sweep drops what has outlived its use, and stores when sessions were last used.
func (c *Core) Sweep() {
	c.sessions.Sweep()
	c.sender.Sweep()
	c.tasks.Sweep()
	c.Mail.Sweep()
	c.contacts.Sweep()
}

// Step moves time to now, runs input, and then everything that follows from it.
func (c *Core) Step(now time.Time, input func(*Core)) {
	c.step.Run(now, func() { input(c) })
	c.watchers.Wake()
	c.Mail.Evict()
}

// AlertQueue returns the alerts of which the person has yet to be notified.
func (c *Core) AlertQueue() *alert.Queue { return c.alerts.Queue }

// Deadline returns when the next Step is due even if no input comes.
func (c *Core) Deadline() (at time.Time, ok bool) { return c.step.Deadline() }

// Version changes with every change.
func (c *Core) Version() protocol.Version { return c.watchers.Version() }

// EventBytes returns the rough size of the events that have not been taken.
func (c *Core) EventBytes() int { return c.step.EventBytes() }

// TakeOutput returns what the steps since the last call have produced.
func (c *Core) TakeOutput() Output {
	out := Output{
		Events: c.step.TakeEvents(), Rings: c.Doorbells.TakeRings(), Alerts: c.alerts.Take(), Gates: c.Turns.TakeGates(),
		Launches: c.Helpers.TakeLaunches(), Checks: c.Conflicts.TakeChecks(),
		Machines: c.Machines.Outbox().TakeNews(), ProcessesChanged: c.processesChanged,
	}
	c.processesChanged = false
	return out
}
