package state

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"pgregory.net/rapid"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// TestMain seeds the simulation. For a long run, with other seeds:
//
//	go test ./broker/internal/state -rapid.checks=20000 -rapid.seed=0
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"seed": "1", "checks": "150", "steps": "120", "nofailfile": "true"} {
		_ = flag.Set("rapid."+name, value)
	}
	os.Exit(m.Run())
}

// simulation drives a state as the broker's loop would, beside the model.
type simulation struct {
	model
	s      *State
	actors []*actor
	conns  map[*actor][]*Conn
	// disk is the events stored, and history the latest of each message.
	disk    []record.Event
	history map[envelope.ID]record.Entry
	leases  map[*Conn][]protocol.Mark
	tokens  uint64
	// later holds what clients do next on getting an answer.
	later []func()
	// retry repeats the last accepted send.
	retry func()
}

var (
	simPlace  = identity.Place{ID: 1, Repo: 1, Path: "/shop", Common: "/shop/.git"}
	simSurvey = Survey{Survey: &identity.Survey{Group: 1, Worktrees: []identity.Place{simPlace}}, Thorough: true}
)

func TestEveryPromiseHoldsAtEveryStep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := newSimulation(t)
		t.Repeat(map[string]func(*rapid.T){
			"send": x.send, "send2": x.send, "send3": x.send, "reply": x.reply, "reply2": x.reply, "retry": x.again,
			"read": x.read, "read2": x.read, "read3": x.read, "ack": x.ack, "ack2": x.ack, "cancel": x.cancel,
			"mishap": x.mishap, "": x.check,
		})
	})
}

func newSimulation(t *rapid.T) *simulation {
	rules := config.Default()
	rules.MaxHops, rules.Allowance, rules.MaxMessageBytes, rules.AgentRate, rules.ShellRate = 3, 6, 20, 0, 0
	x := &simulation{
		model: model{t: t, rules: rules, now: time.Unix(1e9, 0), notes: map[envelope.ID]*note{}, latest: map[[2]*actor]*note{}},
		actors: []*actor{
			{name: "a", agent: true, hooks: true}, {name: "b", agent: true, hooks: true}, {name: "c", agent: true}, {name: "sh"},
		},
		history: map[envelope.ID]record.Entry{},
	}
	x.boot()
	for _, a := range x.actors {
		if a.agent {
			x.report(a, protocol.AgentStart)
		} else {
			x.step(func() { _, _ = x.s.Join(x.call(a, x.conns[a][0]), protocol.None{}) })
		}
	}
	return x
}

func (x *simulation) replay() *State {
	s := New(x.rules)
	for _, e := range x.disk {
		s.Apply(e)
	}
	return s
}

func (x *simulation) boot() {
	x.dropped(nil)
	for _, n := range x.notes {
		n.waited = false
	}
	x.s, x.conns, x.leases, x.later = x.replay(), map[*actor][]*Conn{}, map[*Conn][]protocol.Mark{}, nil
	for _, a := range x.actors {
		x.conns[a] = []*Conn{x.connect(a), x.connect(a)}
	}
	x.step(func() {
		x.s.Start()
		x.s.ReaderDied(identity.Process{PID: 999})
	})
}

func (x *simulation) connect(a *actor) *Conn {
	return &Conn{Ancestry: []identity.Process{{PID: 999}, {PID: int(a.name[0])}}}
}

// step runs one step and stores its events as the journal would.
func (x *simulation) step(do func()) {
	x.s.Step(x.now, do)
	data, err := cbor.Marshal(x.s.TakeOutput().Events)
	var events []record.Event
	x.must(errors.Join(err, cbor.Unmarshal(data, &events)) == nil, "events must survive encoding")
	x.disk = append(x.disk, events...)
	for _, e := range events {
		if e.Message != nil {
			x.history[e.Message.ID] = record.Entry{Message: e.Message, Text: x.history[e.Message.ID].Text}
		} else if e.Text != nil {
			x.history[e.Text.ID] = record.Entry{Message: x.history[e.Text.ID].Message, Text: e.Text.Text}
		}
	}
	for len(x.later) > 0 {
		x.step(shift(&x.later))
	}
}

func (x *simulation) call(a *actor, conn *Conn) *Call {
	x.tokens++
	return &Call{Conn: conn, Token: x.tokens, Caller: protocol.Caller{Session: a.name}, Place: simPlace, Serial: x.tokens, Surveys: []Survey{simSurvey}}
}

// supplied reports whether err asked for history. If so, the call comes again with it.
func (x *simulation) supplied(c *Call, err error, again func()) bool {
	need, ok := errors.AsType[*Need](err)
	if ok {
		x.later = append(x.later, func() {
			c.Recalled = append(c.Recalled, Recalled{Entry: x.history[need.Message], Wanted: need.Message, AsOf: x.s.Changes()})
			again()
		})
	}
	return ok
}

func (x *simulation) pick(t *rapid.T) (*actor, *Conn) {
	a := x.actors[rapid.IntRange(0, len(x.actors)-1).Draw(t, "actor")]
	return a, x.conns[a][rapid.IntRange(0, 1).Draw(t, "connection")]
}

func rarely(t *rapid.T, label string) bool { return rapid.IntRange(0, 7).Draw(t, label) == 7 }

func (x *simulation) report(a *actor, event protocol.AgentEvent) {
	conn := x.conns[a][0]
	x.step(func() {
		_, err := x.s.Agent(x.call(a, conn), Report{AgentRequest: protocol.AgentRequest{Host: protocol.Claude, Event: event}, Process: conn.Ancestry[1], Hook: a.hooks})
		x.must(err == nil, "reporting %s: %v", event, err)
	})
}

func (x *simulation) send(t *rapid.T) {
	from, conn := x.pick(t)
	to, _ := x.pick(t)
	x.post(t, conn, intent{SendRequest: protocol.SendRequest{To: strings.ToUpper(to.name)}, from: from, to: to})
}

func (x *simulation) reply(t *rapid.T) {
	read := slices.DeleteFunc(x.all(), func(n *note) bool { return n.state != envelope.Delivered })
	if len(read) == 0 {
		t.Skip()
	}
	n := read[len(read)-1-rapid.IntRange(0, min(3, len(read)-1)).Draw(t, "message")]
	x.post(t, x.conns[n.to][0], intent{SendRequest: protocol.SendRequest{ReplyTo: n.id}, from: n.to, to: n.from})
}

func (x *simulation) post(t *rapid.T, conn *Conn, in intent) {
	c := x.call(in.from, conn)
	in.Text, in.Key = fmt.Sprint("t", c.Token), fmt.Sprint("k", c.Token)
	in.IfPending = rapid.SampledFrom([]protocol.IfPending{protocol.Fail, protocol.Append, protocol.Replace, protocol.Wait}).Draw(t, "choice")
	in.TTL = rapid.SampledFrom([]protocol.Millis{86_400_000, 86_400_000, 60_000}).Draw(t, "ttl")
	in.Ask, in.NewChain = rapid.IntRange(0, 3).Draw(t, "ask") == 3, rarely(t, "new chain")
	if in.Ask && rapid.Bool().Draw(t, "stay") {
		in.Until = protocol.UntilAnswered
	}
	var try func()
	try = func() {
		if in.depth = x.depthOf(in.from); in.NewChain {
			in.depth = 0
		}
		x.s.Send(c, in.SendRequest, func(r protocol.Receipt, err error) {
			switch {
			case x.supplied(c, err, try):
			case err != nil:
				x.refused(in, protocol.AsError(err).Code)
			default:
				x.accepted(in, r)
				x.stay(c, in, r)
			}
		})
	}
	x.step(try)
}

// stay has an asker collect its answer, and lets the send be retried for a while.
func (x *simulation) stay(c *Call, in intent, first protocol.Receipt) {
	sentAt, req := x.now, in.SendRequest
	req.Until = ""
	x.retry = func() {
		c := x.call(in.from, x.conns[in.from][0])
		var try func()
		try = func() {
			x.s.Send(c, req, func(r protocol.Receipt, err error) {
				x.must(x.supplied(c, err, try) || err == nil && r.ID == first.ID, "a retry of %s got %s, %v", first.ID, r.ID, err)
			})
		}
		if x.now.Sub(sentAt) < keyLife {
			x.step(try)
		}
	}
	if in.Until == "" {
		return
	}
	x.notes[first.ID].waited = true
	x.later = append(x.later, func() {
		x.s.Await(c, protocol.AwaitRequest{ID: first.ID, Until: in.Until}, func(answer envelope.Message, err error) {
			x.notes[first.ID].waited = len(x.s.followers[first.ID]) > 0
			if err == nil && slices.Contains(x.offered(in.from), answer.ID) && answer.Text == x.notes[answer.ID].text {
				x.must(x.notes[first.ID].answered && answer.From == in.to.name, "%s is no answer to %s", answer.ID, first.ID)
				x.take(in.from, c.Conn, []envelope.Message{answer})
			}
		})
	})
}

func (x *simulation) again(t *rapid.T) {
	if x.retry == nil {
		t.Skip()
	}
	x.retry()
}

func (x *simulation) take(a *actor, conn *Conn, messages []envelope.Message) {
	x.handed(a, conn, messages)
	for _, m := range messages {
		x.leases[conn] = append(x.leases[conn], protocol.MarkOf(m))
	}
}

func (x *simulation) read(t *rapid.T) {
	a, conn := x.pick(t)
	req := protocol.RecvRequest{Wait: rarely(t, "wait"), Peek: rarely(t, "peek")}
	x.step(func() {
		x.s.Recv(x.call(a, conn), req, func(d protocol.Delivery, err error) {
			if err != nil {
				x.must(req.Wait && (errors.Is(err, protocol.Cancelled) || errors.Is(err, protocol.Gone)), "reading failed: %v", err)
				return
			}
			var ids []envelope.ID
			for _, m := range d.Messages {
				ids = append(ids, m.ID)
			}
			x.must(slices.Equal(ids, x.offered(a)), "%s was handed %v, want %v", a.name, ids, x.offered(a))
			if req.Peek {
				x.handed(a, nil, d.Messages)
			} else {
				x.take(a, conn, d.Messages)
			}
		})
	})
	if !rarely(t, "dawdle") {
		x.acknowledge(a, conn)
	}
}

func (x *simulation) ack(t *rapid.T) { x.acknowledge(x.pick(t)) }

func (x *simulation) acknowledge(a *actor, conn *Conn) {
	marks := x.leases[conn]
	delete(x.leases, conn)
	for _, mark := range marks {
		x.notes[mark.ID].state, x.notes[mark.ID].reader = envelope.Delivered, nil
	}
	x.step(func() { _, _ = x.s.Ack(x.call(a, conn), protocol.AckRequest{Ack: marks}) })
}

func (x *simulation) cancel(t *rapid.T) {
	a, conn := x.pick(t)
	to, _ := x.pick(t)
	n := x.inFlight(a, to)
	if n == nil {
		t.Skip()
	}
	c := x.call(a, conn)
	c.Recalled = []Recalled{{Entry: x.history[n.id], Wanted: n.id, AsOf: x.s.Changes()}}
	x.step(func() {
		_, err := x.s.Cancel(c, protocol.IDRequest{ID: n.id})
		x.must((err == nil) == (n.reader == nil), "cancelling %s: %v", n.id, err)
		if err == nil {
			n.state = envelope.Cancelled
		}
	})
}

func (x *simulation) mishap(t *rapid.T) {
	a, conn := x.pick(t)
	switch rapid.SampledFrom([]string{"moment", "prompt", "disconnect", "crash", "checkpoint", "jump"}).Draw(t, "what") {
	case "moment":
		x.now = x.now.Add(300 * time.Millisecond)
		x.step(func() {})
	case "jump":
		x.now = x.now.Add(rapid.SampledFrom([]time.Duration{time.Minute, 10 * time.Minute, -time.Second}).Draw(t, "by"))
		x.retry = nil // Its key may have been dropped, which a step back does not undo.
		x.step(func() {})
	case "prompt":
		if a.hooks {
			a.depth, a.spent, a.prompts = 0, 0, a.prompts+1
			x.report(a, protocol.AgentPrompt)
		}
	case "disconnect":
		x.dropped(conn)
		x.conns[a][slices.Index(x.conns[a], conn)] = x.connect(a)
		x.step(func() { x.s.Disconnect(conn) })
	case "checkpoint":
		x.disk = snapshot(x.s)
	case "crash":
		x.boot()
	}
}

// snapshot returns the stored state as events, in the order of a checkpoint.
func snapshot(s *State) []record.Event {
	events := []record.Event{{Marks: new(s.marks)}}
	for _, x := range s.sessions.Values() {
		events = append(events, record.Event{Session: x.Session}, record.Event{Guard: new(x.guard)})
		for _, place := range slices.Sorted(maps.Keys(x.keys.byPlace)) {
			events = append(events, record.Event{Key: x.keys.byPlace[place]})
		}
	}
	for _, t := range s.tasks.byID.Values() {
		events = append(events, record.Event{Task: t})
	}
	for _, m := range s.messages.Values() {
		events = append(events, record.Event{Message: m.Message}, record.Event{Text: &record.Text{ID: m.ID, Text: m.text}})
	}
	return events
}

// check compares what is on disk with the model, and with what is in memory.
func (x *simulation) check(*rapid.T) {
	for _, n := range x.all() {
		stored, want := x.history[n.id], n.state
		if want == envelope.Delivered && n.answered {
			want = envelope.Answered
		}
		x.must(stored.Message != nil && stored.State == want && stored.Text == n.text, "accepted means on disk: %s is %+v, want %s", n.id, stored.Message, want)
	}
	for i, a := range x.actors {
		session := x.s.sessions.Values()[i]
		x.must(x.s.depth(session) == x.depthOf(a), "%s has depth %d, want %d", a.name, x.s.depth(session), x.depthOf(a))
		x.must(len(session.readers) == 0 || len(x.offered(a)) == 0, "a reader of %s waits beside unread mail", a.name)
	}
	for key, p := range x.s.pairs {
		x.must(len(p.parked) == 0 || p.slot() != nil, "a send waits for the free slot %v", key)
	}
	replayed := x.replay()
	x.must(reflect.DeepEqual(snapshot(replayed), snapshot(x.s)) && replayed.pendingBytes == x.s.pendingBytes, "replaying the events gives another state")
}
