package sim

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/go-json-experiment/json"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// A broker drives the rules as the real one's loop does, with a journal in
// memory. This is the only file that knows the rules' packages and their
// events. The other files use only the names that begin with a capital.
type broker struct {
	// SlowHistory holds each row that is read from history in effects.Lookups.
	SlowHistory bool

	around   surroundings
	settings config.Settings
	now      time.Time
	machine  string
	state    *state.State
	journal  [][]byte
	history  map[envelope.ID]record.Entry
	calls    uint64
	// answers wait until the events of their step are stored.
	answers []func()
	effects effects
}

// A Connection is a client's, and lasts until Disconnect or Restart.
type Connection struct {
	conn    state.Conn
	program program
}

// NewBroker returns a broker with an empty store.
func NewBroker(around surroundings, settings config.Settings, now time.Time) *broker {
	b := &broker{around: around, now: now, history: map[envelope.ID]record.Entry{}}
	b.Restart(settings, false)
	return b
}

// Restart rebuilds the state from the journal alone. Waiting calls get no answer.
func (b *broker) Restart(settings config.Settings, clean bool) {
	if clean {
		b.step(b.state.Tidy)
	}
	b.settings, b.state = settings, state.New(settings)
	for _, batch := range b.journal {
		for _, e := range decode[[]record.Event](batch) {
			b.state.Apply(e)
		}
	}
	b.step(b.state.Start)
	b.Link(b.machine)
	for _, row := range b.state.Helpers() {
		if row.Helper.Stage == protocol.HelperLaunching {
			b.launch(row)
		}
	}
}

// Advance moves the clock, and stops at each deadline on the way. First it
// makes the regular check for worktrees that a blocked caller depends on.
func (b *broker) Advance(to time.Time) {
	if c := b.call(&state.Conn{}, protocol.Caller{}); b.state.Blocked() {
		b.survey(c, b.state.WaitedOn()...)
		b.step(func() { _ = b.state.TakeSurveys(c) })
	}
	for at, ok := b.state.Deadline(); ok && !at.After(to); at, ok = b.state.Deadline() {
		b.now = at
		b.step(func() {})
	}
	b.now = to
}

// Wake moves the clock in one jump, as after the machine has slept.
func (b *broker) Wake(at time.Time) {
	b.now = at
	b.step(func() {})
}

// Connect opens a connection. It reports false if the peer's container has no socket.
func (b *broker) Connect(p peer) (*Connection, bool) {
	c := &Connection{state.Conn{Ancestry: p.Ancestry}, p.Program}
	for _, row := range b.state.Boxes() {
		if row.Name == p.Container {
			c.conn = state.Conn{Box: row.ID}
		}
	}
	return c, p.Container == "" || c.conn.Box != 0
}

// Disconnect closes a connection.
func (b *broker) Disconnect(c *Connection) { b.step(func() { b.state.Disconnect(&c.conn) }) }

// Observe reports the state in which a process was seen from outside: Offline if it has ended.
func (b *broker) Observe(p identity.Process, seen protocol.SessionState) {
	if seen == protocol.Offline {
		b.step(func() { b.state.ReaderDied(p) })
	}
	agents := b.state.LiveAgents()
	slices.SortFunc(agents, func(x, y *record.Session) int { return cmp.Compare(x.ID, y.ID) })
	for _, row := range agents {
		if row.Agent.Process == p {
			b.step(func() { b.state.Observe(row, seen) })
		}
	}
	for _, row := range b.state.Helpers() {
		if row.Helper.Pane == p && seen == protocol.Offline {
			b.step(func() { b.state.HelperEnded(row.ID) })
		}
	}
}

// Link gives the broker its name on the hub, or with "" takes it off.
func (b *broker) Link(name string) {
	b.machine = name
	b.step(func() { b.state.SetMachine(name) })
}

// Published returns what the other machines are shown of this one.
func (b *broker) Published() protocol.Machine { return b.state.Published() }

// TakePacket returns the next packet for a machine, which the hub has from then on, or nil.
func (b *broker) TakePacket(machine string) []byte {
	items := b.state.Packet(machine, nil)
	if len(items) == 0 {
		return nil
	}
	b.step(func() { b.state.Packet(machine, items) })
	return encode(items)
}

// Receive takes a packet from another machine.
func (b *broker) Receive(machine string, packet []byte) {
	c := b.call(&state.Conn{}, protocol.Caller{})
	b.decide(c, func(done func(error)) { done(b.state.Receive(c, machine, decode[[]*record.Item](packet))) }, check)
}

// TakeEffects returns what has gathered since the last call.
func (b *broker) TakeEffects() (e effects) {
	e, b.effects = b.effects, effects{}
	return e
}

// Request serves an operation of docs/protocol.md, and calls answer now or later.
func (b *broker) Request(c *Connection, op string, body []byte, answer func([]byte)) {
	s, r := b.state, request{b, c, body, answer}
	serve, ok := map[string]func(request){
		"join": atOnce(s.Join), "status": atOnce(s.Status), "sessions": atOnce(b.sessions), "queues": atOnce(b.queues),
		"send": inTime(b.send), "await": inTime(s.Await), "recv": inTime(s.Recv), "ack": atOnce(s.Ack), "renew": atOnce(s.Renew),
		"release": atOnce(s.Release), "abandon": atOnce(s.Abandon), "cancel": atOnce(s.Cancel), "show": atOnce(s.Show),
		"log": atOnce(b.log), "trace": atOnce(b.trace), "watch": inTime(s.Watch), "agent": atOnce(r.agent),
		"ring": inTime(s.RingByHand), "resume": atOnce(s.Resume), "policy": atOnce(s.Policy), "forget": atOnce(s.Forget),
		"approve": inTime(s.Approve), "deny": atOnce(s.Deny), "wait": inTime(s.Wait),
		"task_add": atOnce(s.AddTask), "task_list": atOnce(s.Tasks), "task_show": atOnce(s.ShowTask), "task_claim": inTime(s.ClaimTask),
		"task_done": atOnce(s.FinishTask), "task_release": atOnce(s.ReleaseTask), "task_remove": atOnce(s.RemoveTask),
		"spawn": inTime(s.Spawn), "dismiss": atOnce(b.dismiss), "socket": atOnce(b.socket), "bell": inTime(s.Bell), "machines": atOnce(b.machines),
	}[op]
	if !ok {
		panic("there is no operation " + op)
	}
	serve(r)
}

type request struct {
	broker *broker
	from   *Connection
	body   []byte
	answer func([]byte)
}

func atOnce[Req, Res any](method func(*state.Call, Req) (Res, error)) func(request) {
	return inTime(func(c *state.Call, req Req, done func(Res, error)) { done(method(c, req)) })
}

func inTime[Req, Res any](method func(*state.Call, Req, func(Res, error))) func(request) {
	return func(r request) {
		var req protocol.Request[Req]
		check(json.Unmarshal(r.body, &req, json.RejectUnknownMembers(true)))
		c := r.broker.call(&r.from.conn, req.Caller)
		c.Token = req.Call
		var result Res
		r.broker.decide(c, func(done func(error)) {
			method(c, req.Args, func(res Res, err error) { result = res; done(err) })
		}, func(err error) {
			response := protocol.Response[Res]{Result: &result}
			if err != nil {
				response = protocol.Response[Res]{Error: protocol.AsError(err)}
			}
			r.answer(must(response.Encode()))
		})
	}
}

func (b *broker) call(conn *state.Conn, caller protocol.Caller) *state.Call {
	if conn.Box != 0 {
		caller = protocol.Caller{As: caller.As}
	}
	b.calls++
	c := &state.Call{Conn: conn, Caller: caller, Place: b.around.Locate(caller.Dir), Serial: b.calls}
	if c.Place.ID != 0 {
		c.Surveys = []state.Survey{{Survey: b.around.Survey(c.Place)}}
	}
	return c
}

// decide runs job, and runs it again whenever it lacked a fact.
func (b *broker) decide(c *state.Call, job func(done func(error)), finish func(error)) {
	b.step(func() {
		job(func(err error) {
			b.answers = append(b.answers, func() {
				if need, ok := errors.AsType[*state.Need](err); ok {
					b.supply(c, need, func() { b.decide(c, job, finish) })
				} else {
					finish(err)
				}
			})
		})
	})
}

func (b *broker) supply(c *state.Call, need *state.Need, again func()) {
	switch {
	case need.Gate != nil:
		b.gate(need.Gate, func(v state.Verdict) { c.Verdict = &v; again() })
		return
	case need.Helper != nil:
		c.Checked = true
	case need.Machine != "":
		c.Checked, c.Absent = true, b.around.CheckMachine(need.Machine)
	case need.Message == 0:
		b.survey(c, need)
	default:
		c.Recalled = append(c.Recalled, state.Recalled{Entry: b.history[need.Message], Wanted: need.Message, AsOf: b.state.Changes()})
		if b.SlowHistory {
			b.effects.Lookups = append(b.effects.Lookups, again)
			return
		}
	}
	again()
}

func (b *broker) survey(c *state.Call, needs ...*state.Need) {
	for _, need := range needs {
		fresh := state.Survey{Survey: b.around.Survey(need.Survey[0]), Thorough: true}
		c.Surveys = append(slices.DeleteFunc(c.Surveys, func(old state.Survey) bool { return old.Group == fresh.Group }), fresh)
	}
}

// step runs do, stores its events, and only then lets effects and answers out.
func (b *broker) step(do func()) {
	b.state.Step(b.now, do)
	out := b.state.TakeOutput()
	if len(out.Events) > 0 {
		b.store(encode(out.Events))
	}
	for _, r := range out.Rings {
		finish := func(err error) { b.step(func() { b.state.Rang(r, err) }) }
		b.effects.Rings = append(b.effects.Rings, ring{r.Agent.Process, r.Agent.Conversation, r.Unread, finish})
	}
	for _, n := range out.Notices {
		b.effects.Notices = append(b.effects.Notices, decodeJSON[notice](must(json.Marshal(n))))
	}
	for _, g := range out.Gates {
		b.gate(g, func(v state.Verdict) { b.step(func() { b.state.Judged(g, v) }) })
	}
	for _, row := range out.Launches {
		b.launch(row)
	}
	answers := b.answers
	b.answers = nil
	for _, answer := range answers {
		answer()
	}
}

func (b *broker) store(batch []byte) {
	b.journal = append(b.journal, batch)
	note := func(id, state string) { b.effects.Stored = append(b.effects.Stored, stored{id, state}) }
	for _, e := range decode[[]record.Event](batch) {
		switch {
		case e.Message != nil:
			b.history[e.Message.ID] = record.Entry{Message: e.Message, Text: b.history[e.Message.ID].Text}
			note(e.Message.ID.String(), string(e.Message.State))
		case e.Text != nil:
			b.history[e.Text.ID] = record.Entry{Message: b.history[e.Text.ID].Message, Text: e.Text.Text}
		case e.Task != nil:
			note(e.Task.ID.String(), string(e.Task.State))
		case e.DropTask != 0:
			note(e.DropTask.String(), "removed")
		}
	}
}

func (b *broker) gate(g *state.Gate, finish func(state.Verdict)) {
	b.effects.Gates = append(b.effects.Gates, gate{string(g.Event), g.Session, g.Worktree, g.Task, func(v verdict) { finish(state.Verdict(v)) }})
}

func (b *broker) launch(row *record.Session) {
	h := row.Helper
	b.effects.Launches = append(b.effects.Launches, launch{row.Name, h.Path, h.Host, h.Origin, h.Fork, func(p identity.Process, err error) {
		if c := b.call(&state.Conn{}, protocol.Caller{Dir: h.Path}); err == nil {
			b.step(func() { b.state.Placed(row.ID, c) })
		}
		b.step(func() { b.state.Launched(row.ID, p, "attach "+row.Name, err) })
	}})
}

// The rest are the operations to which the real broker adds work of its own.

func (b *broker) send(c *state.Call, req protocol.SendRequest, done func(protocol.Receipt, error)) {
	var err error
	if req.Text, err = protocol.CleanText(req.Text, b.settings.MaxMessageBytes); err != nil {
		done(protocol.Receipt{}, err)
		return
	}
	b.state.Send(c, req, done)
}

func (b *broker) sessions(c *state.Call, req protocol.SessionsRequest) (protocol.SessionList, error) {
	b.survey(c, b.state.Groups()...)
	return b.state.Sessions(c, req)
}

func (b *broker) queues(c *state.Call, req protocol.QueuesRequest) (protocol.MessageList, error) {
	b.survey(c, b.state.Groups()...)
	return b.state.Queues(c, req)
}

func (b *broker) log(c *state.Call, req protocol.LogRequest) (protocol.MessageList, error) {
	return b.list(c, req.Session, func(m *record.Message) bool { return m.ID > req.After })
}

func (b *broker) trace(c *state.Call, req protocol.TraceRequest) (protocol.MessageList, error) {
	root, err := b.state.Root(c, req.ID)
	if err != nil {
		return protocol.MessageList{}, err
	}
	return b.list(c, "", func(m *record.Message) bool { return m.Root() == root })
}

func (b *broker) list(c *state.Call, session string, wanted func(*record.Message) bool) (protocol.MessageList, error) {
	scope, err := b.state.Scope(c, session)
	if err != nil {
		return protocol.MessageList{}, err
	}
	var entries []record.Entry
	for _, id := range slices.Sorted(maps.Keys(b.history)) {
		if e := b.history[id]; wanted(e.Message) && scope.Allows(e.Message) && (scope.Session == 0 || e.From.ID == scope.Session || e.To.ID == scope.Session) {
			entries = append(entries, e)
		}
	}
	return b.state.Present(c, entries, 0)
}

func (r request) agent(c *state.Call, req protocol.AgentRequest) (result protocol.AgentResult, err error) {
	p := r.from.program
	report := state.Report{AgentRequest: req, Process: p.Process, Shared: p.Shared, Headless: p.OneShot, Hook: req.Event != protocol.AgentAttach}
	if p.Process.PID == 0 && c.Conn.Box == 0 {
		report.Process, report.Launcher, report.Alone = c.Conn.Ancestry[0], c.Conn.Ancestry[1], true
	}
	reported, err := r.broker.state.Agent(c, report)
	if result.NeedsRinger = reported.NeedsRinger; reported.Ring != nil {
		result.Doorbell = unread(reported.Ring.Unread)
	}
	return result, err
}

func (b *broker) dismiss(c *state.Call, req protocol.NameRequest) (protocol.Dismissal, error) {
	x, err := b.state.Dismiss(c, req)
	if err != nil {
		return protocol.Dismissal{}, err
	}
	b.state.HelperEnded(x.ID)
	if x.InUse {
		return protocol.Dismissal{Name: x.Name, Kept: "another session is live in it"}, nil
	}
	return protocol.Dismissal{Name: x.Name}, nil
}

func (b *broker) socket(c *state.Call, req protocol.SocketRequest) (protocol.Session, error) {
	row, err := b.state.SetBox(c, req)
	if err != nil {
		return protocol.Session{}, err
	}
	return b.state.View(c, row.ID)
}

func (b *broker) machines(c *state.Call, req protocol.None) (list protocol.MachineList, err error) {
	scope, err := b.state.FarScope(c, req)
	for _, m := range b.around.OtherMachines() {
		if !scope.Queues {
			m.Queues = nil
		}
		if scope.Sessions {
			list.Machines = append(list.Machines, m)
		}
	}
	return list, err
}

func encode[T any](v T) []byte { return must(cbor.Marshal(v)) }

func decode[T any](data []byte) (v T) {
	check(cbor.Unmarshal(data, &v))
	return v
}
