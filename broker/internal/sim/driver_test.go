package sim

import (
	"cmp"
	"encoding/json/v2"
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/hostwatch"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/remote"
	"github.com/relay/relay/broker/internal/spawn"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/linking"
)

// A broker drives the core as the real one's loop does. Only the driver's files know the
// core's packages and their events. The other files use only the names that begin with a capital.
type broker struct {
	// SlowHistory holds each row that is read from history in effects.Lookups.
	SlowHistory bool

	around   surroundings
	settings config.Settings
	now      time.Time
	machine  string
	core     *core.Core
	ops      *core.Ops
	store    storage
	// messages has the parts of every message that was ever stored, to tell its state.
	messages map[envelope.ID]record.Message
	looks    uint64
	// answers wait until the events of their step are stored.
	answers []func()
	effects effects
}

// A Connection is a client's, and lasts until Disconnect or Restart.
type Connection struct {
	conn    call.Conn
	program program
}

// NewBroker returns a broker on an empty store.
func NewBroker(around surroundings, store storage, settings config.Settings, now time.Time) *broker {
	b := &broker{around: around, store: store, now: now, messages: map[envelope.ID]record.Message{}}
	b.Restart(settings, false)
	return b
}

// Restart rebuilds the core from the store alone. Waiting calls get no answer.
func (b *broker) Restart(settings config.Settings, clean bool) {
	if clean {
		b.step((*core.Core).Sweep)
	}
	b.settings, b.core = settings, core.New(settings, hostwatch.GateSetting)
	b.ops = b.core.Ops()
	for _, e := range b.store.Reopen(clean) {
		b.core.Replay(e)
	}
	b.step((*core.Core).Start)
	b.Link(b.machine)
	for _, h := range b.core.Helpers.Active() {
		if h.Stage == protocol.HelperLaunching {
			b.launch(h)
		}
	}
}

// Advance moves the clock, and stops at each deadline on the way. First it
// makes the regular check for worktrees that a blocked caller depends on.
func (b *broker) Advance(to time.Time) {
	c, worktrees := b.call(&call.Conn{}, protocol.Caller{}), b.core.Directory.Worktrees()
	b.survey(c, worktrees.Unsurveyed(&c.Look, b.core.Waits.BlockingGroups()...))
	b.step(func(*core.Core) { worktrees.Update(&c.Look) })
	for at, ok := b.core.Deadline(); ok && !at.After(to); at, ok = b.core.Deadline() {
		b.Wake(at)
	}
	b.now = to
}

// Now returns the broker's time, which is behind the world's during an Advance.
func (b *broker) Now() time.Time { return b.now }

// Wake moves the clock in one jump, as after the machine has slept.
func (b *broker) Wake(at time.Time) {
	b.now = at
	b.step(func(*core.Core) {})
}

// Connect opens a connection. It reports false if the peer's container has no socket.
func (b *broker) Connect(p peer) (*Connection, bool) {
	c := &Connection{call.Conn{Ancestry: p.Ancestry}, p.Program}
	for _, socket := range b.core.Containers.Sockets() {
		if socket.Name == p.Container {
			c.conn = call.Conn{Fixed: socket.Session}
		}
	}
	return c, p.Container == "" || c.conn.Fixed != 0
}

// Disconnect closes a connection.
func (b *broker) Disconnect(c *Connection) {
	b.step(func(k *core.Core) { k.Callers.Disconnect(&c.conn) })
}

// Observe reports the state in which a process was seen from outside: Offline if it has ended.
func (b *broker) Observe(p identity.Process, seen protocol.SessionState) {
	if seen == protocol.Offline {
		b.step(func(k *core.Core) { k.Leases.ReaderDied(p) })
	}
	live := b.core.Directory.LiveAgents()
	slices.SortFunc(live, func(x, y *record.Session) int { return cmp.Compare(x.ID, y.ID) })
	for _, row := range live {
		if row.Agent.Process == p {
			b.step(func(k *core.Core) { k.Agents.Observe(row, seen) })
		}
	}
	for _, h := range b.core.Helpers.Active() {
		if h.Pane == p && seen == protocol.Offline {
			b.step(func(k *core.Core) { k.Helpers.Died(h.Session, "its program ended") })
		}
		if h.Pane == p && seen == protocol.NeedsInput {
			b.step(func(k *core.Core) { k.Helpers.AtDialog(h.Session, "a login") })
		}
	}
}

// Link gives the broker its name on the hub, or with "" takes it off.
func (b *broker) Link(name string) {
	b.machine = name
	b.step(func(k *core.Core) { k.Directory.SetMachine(name) })
}

// Published returns what the other machines are shown of this one.
func (b *broker) Published() linking.Machine { return b.core.Machines.Published() }

// TakePacket returns the next packet for a machine, which the hub has from then on, or nil.
func (b *broker) TakePacket(machine string) []byte {
	outbox := b.core.Machines.Outbox()
	items := outbox.Packet(machine)
	if len(items) == 0 {
		return nil
	}
	b.step(func(*core.Core) { outbox.Drop(machine, items...) })
	return encode(items)
}

// Receive takes a packet from another machine.
func (b *broker) Receive(machine string, packet []byte) {
	p := remote.Packet{Machine: machine, Items: decode[[]*record.Item](packet)}
	decide(b, b.ops.Receive, b.call(&call.Conn{}, protocol.Caller{}), p, func(_ protocol.None, err error) { check(err) })
}

// TakeEffects returns what has gathered since the last call.
func (b *broker) TakeEffects() (e effects) {
	e, b.effects = b.effects, effects{}
	return e
}

func (b *broker) call(conn *call.Conn, caller protocol.Caller) *call.Call {
	if conn.Fixed != 0 {
		caller = protocol.Caller{As: caller.As}
	}
	b.looks++
	c := &call.Call{Conn: conn, Caller: caller}
	if c.Look = (directory.Look{Place: b.around.Locate(caller.Dir), Serial: b.looks}); c.Place.ID != 0 {
		c.Surveys = []directory.Survey{{Survey: b.around.Survey(c.Place)}}
	}
	return c
}

// decide runs an operation, and runs it again whenever it lacked a fact.
func decide[Req, Res any](b *broker, op core.Op[Req, Res], c *call.Call, req Req, finish func(Res, error)) {
	b.step(func(*core.Core) {
		needs := op.Run(c, req, func(result Res, err error) { b.answers = append(b.answers, func() { finish(result, err) }) })
		if !needs.None() {
			b.answers = append(b.answers, func() { b.supply(c, needs, func() { decide(b, op, c, req, finish) }) })
		}
	})
}

func (b *broker) supply(c *call.Call, needs call.Needs, again func()) {
	b.survey(c, needs.Surveys)
	for _, id := range needs.History {
		c.History = append(c.History, call.Recalled{ID: id, Parts: must(b.store.Message(id)), AsOf: b.core.Version().Messages})
	}
	switch {
	case needs.Gate != nil:
		b.gate(needs.Gate, func(v call.Verdict) { c.Verdicts = append(c.Verdicts, v); again() })
		return
	case needs.Worktree != "":
		c.Work = &record.Work{Branch: b.around.Locate(needs.Worktree).Branch, Commit: "c0ffee"}
	case needs.Helper != nil:
		c.Check = &call.Check{}
	case needs.Machine != "":
		c.Check = &call.Check{Refusal: b.around.CheckMachine(needs.Machine)}
	case len(needs.History) > 0 && b.SlowHistory:
		b.effects.Lookups = append(b.effects.Lookups, again)
		return
	}
	again()
}

func (b *broker) survey(c *call.Call, wanted []directory.Wanted) {
	for _, places := range wanted {
		c.AddSurvey(b.around.Survey(places[0]))
	}
}

// step runs input, stores its events, and only then lets effects and answers out.
func (b *broker) step(input func(*core.Core)) {
	b.core.Step(b.now, input)
	out := b.core.TakeOutput()
	if len(out.Events) > 0 {
		check(b.store.Append(out.Events))
		b.noteStored(out.Events)
	}
	for _, r := range out.Rings {
		finish := func(err error) { b.step(func(k *core.Core) { k.Doorbells.Rang(r, err) }) }
		b.effects.Rings = append(b.effects.Rings, ring{r.Agent.Process, r.Agent.Conversation, r.Unread, finish})
	}
	for _, a := range out.Alerts {
		if b.settings.NotifyCommand != "" {
			b.effects.Notices = append(b.effects.Notices, decodeJSON[notice](must(json.Marshal(a))))
		}
	}
	for _, g := range out.Gates {
		b.gate(g.Gate, func(v call.Verdict) { b.step(func(k *core.Core) { k.Turns.Judged(g, v) }) })
	}
	for _, c := range out.Checks {
		b.check(c)
	}
	for _, h := range out.Launches {
		b.launch(h)
	}
	// An answer may cause another step. Clients still get theirs in the order of the decisions.
	for len(b.answers) > 0 {
		shift(&b.answers, "answer")()
	}
}

func (b *broker) noteStored(events []record.Event) {
	note := func(id, state string) { b.effects.Stored = append(b.effects.Stored, stored{id, state}) }
	for _, e := range events {
		switch {
		case e.Part != nil:
			m := b.messages[e.Part.ID].With(e)
			b.messages[e.Part.ID] = m
			note(e.Part.ID.String(), string(m.Current().State()))
		case e.Task != nil:
			note(e.Task.ID.String(), string(e.Task.State))
		case e.DropTask != 0:
			note(e.DropTask.String(), "removed")
		}
	}
}

func (b *broker) gate(g *call.Gate, finish func(call.Verdict)) {
	b.effects.Gates = append(b.effects.Gates, gate{string(g.Event), g.Session, g.Worktree, g.Task, func(v verdict) { finish(call.Verdict(v)) }})
}

func (b *broker) launch(h spawn.Helper) {
	b.effects.Launches = append(b.effects.Launches, launch{h.Row.Name, h.Path, h.Host, h.Origin, h.Fork, func(p identity.Process, err error) {
		if c := b.call(&call.Conn{}, protocol.Caller{Dir: h.Path}); err == nil {
			b.step(func(k *core.Core) { k.Helpers.Placed(h.Session, &c.Look) })
		}
		b.step(func(k *core.Core) { k.Helpers.Launched(h.Session, p, "attach "+h.Row.Name, err) })
	}})
}
