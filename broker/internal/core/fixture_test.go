package core

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

// The stories in package sim pin what a client sees. The tests here are about what
// no story can show: what the core keeps in memory, tells the broker, or gets from a faulty peer.

// fixture is a core with a clock, whose disk never changes and whose history is empty.
type fixture struct {
	*Core
	t   *testing.T
	ops *Ops
	now time.Time
}

var shop = identity.Place{ID: 1, Repo: 1, Path: "/src/shop", Common: "/src/shop/.git"}

func newFixture(t *testing.T, changes ...func(*config.Settings)) *fixture {
	settings, err := config.Load(filepath.Join(t.TempDir(), "config.toml"), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, change := range changes {
		change(&settings)
	}
	f := &fixture{Core: New(settings, func(protocol.Host) string { return "" }), t: t, now: time.Unix(1e9, 0)}
	f.ops = f.Ops()
	f.Step(f.now, (*Core).Start)
	return f
}

func (f *fixture) do(input func()) { f.Step(f.now, func(*Core) { input() }) }

func (f *fixture) after(d time.Duration) {
	f.now = f.now.Add(d)
	f.do(func() {})
}

// shell returns a call of a shell in the repository shop, on a connection of its own.
func shell(name string) *call.Call {
	c := call.Internal()
	c.As, c.Place = name, shop
	return c
}

// join returns a call of a shell that has a session.
func (f *fixture) join(name string) *call.Call {
	c := shell(name)
	must(f, f.ops.Join, c, protocol.None{})
	return c
}

// agent starts an agent that can be rung, and returns a call from under it.
func (f *fixture) agent(name string) *call.Call {
	c, process := shell(""), identity.Process{PID: 100 + f.Directory.Len()}
	c.Session, c.Conn.Ancestry = name, []identity.Process{process}
	must(f, f.ops.Agent, c, agents.Report{Request: hostevent.Request{Event: hostevent.Start, Inbox: "inbox"}, Process: process})
	return c
}

// outcome is the answer to a call, once done is set.
type outcome[Res any] struct {
	result Res
	err    error
	done   bool
}

// begin decides a call, and supplies whatever it lacks.
func begin[Req, Res any](f *fixture, op Op[Req, Res], c *call.Call, req Req) *outcome[Res] {
	o := &outcome[Res]{}
	for {
		var needs call.Needs
		f.do(func() { needs = op.Run(c, req, func(result Res, err error) { *o = outcome[Res]{result, err, true} }) })
		if needs.None() {
			return o
		}
		for _, places := range needs.Surveys {
			c.AddSurvey(&identity.Survey{Group: places[0].Group(), Worktrees: places})
		}
		for _, id := range needs.History {
			c.History = append(c.History, call.Recalled{ID: id, AsOf: f.Version().Messages})
		}
		c.Check = &call.Check{}
	}
}

func must[Req, Res any](f *fixture, op Op[Req, Res], c *call.Call, req Req) Res {
	f.t.Helper()
	o := begin(f, op, c, req)
	if !o.done || o.err != nil {
		f.t.Fatalf("%+v: answered %t, with the error %v", req, o.done, o.err)
	}
	return o.result
}

// read receives and acknowledges all of the caller's mail.
func (f *fixture) read(c *call.Call) protocol.Delivery {
	f.t.Helper()
	d := must(f, f.ops.Recv, c, protocol.RecvRequest{})
	for _, m := range d.Messages {
		must(f, f.ops.Ack, c, protocol.AckRequest{Ack: []protocol.Mark{{ID: m.ID, Appends: m.Appends}}})
	}
	return d
}
