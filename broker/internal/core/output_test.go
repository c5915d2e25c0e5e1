package core

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/mail/deliver"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

func TestTheBrokerIsToldWhenThereMayBeOtherProcessesToWatch(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		name  string
		input func()
		want  bool
	}{
		{"a start", func() {}, true},
		{"a shell", func() { f.join("me") }, false},
		{"an agent", func() { f.agent("web") }, true},
		{"a request for a helper", func() { begin(f, f.ops.Spawn, shell("me"), protocol.SpawnRequest{Name: "tests"}) }, true},
		{"its launch", func() { f.do(func() { f.Helpers.Launched(3, identity.Process{PID: 7}, "", nil) }) }, true},
	} {
		c.input()
		if got := f.TakeOutput().ProcessesChanged; got != c.want {
			t.Errorf("after %s, it is %t", c.name, got)
		}
	}
}

func TestAfterARestartTheBrokerIsToldWhichReadersToWatch(t *testing.T) {
	f, reader := newFixture(t), identity.Process{PID: 7}
	me, api := f.join("me"), f.join("api")
	api.Conn.Ancestry = []identity.Process{reader}
	must(f, f.ops.Send, me, protocol.SendRequest{To: "api", Text: "hello"})
	must(f, f.ops.Recv, api, protocol.RecvRequest{})
	next := newFixture(t)
	for _, e := range f.TakeOutput().Events {
		next.Replay(e)
	}
	next.do(next.Start)
	if got := next.Leases.AbsentReaders(); !slices.Equal(got, []identity.Process{reader}) {
		t.Fatalf("the readers are %v", got)
	}
}

func TestEachRingHasItsOwnSerialAndAMessageListsItsLastEight(t *testing.T) {
	f := newFixture(t)
	me, _ := f.join("me"), f.agent("api")
	must(f, f.ops.Send, me, protocol.SendRequest{To: "api", Text: "hello"})
	for range 9 {
		begin(f, f.ops.Ring, me, protocol.NameRequest{Name: "api"})
	}
	serials := map[uint64]bool{}
	for _, r := range f.TakeOutput().Rings {
		serials[r.Serial] = true
		f.do(func() { f.Doorbells.Rang(r, nil) })
	}
	if rings := must(f, f.ops.Show, me, protocol.IDRequest{ID: 1}).Rings; len(serials) != 10 || len(rings) != 8 {
		t.Fatalf("%d serials, and %d rings listed", len(serials), len(rings))
	}
}

func TestARingThatOutlastsItsSessionIsStillAnswered(t *testing.T) {
	f := newFixture(t)
	me, _ := f.join("me"), f.agent("api")
	must(f, f.ops.Send, me, protocol.SendRequest{To: "api", Text: "hello"})
	ring := begin(f, f.ops.Ring, me, protocol.NameRequest{Name: "api"})
	f.do(func() { f.Agents.Exit(f.Directory.Named("api")[0]) })
	must(f, f.ops.Forget, me, protocol.NameRequest{Name: "api"})
	for _, r := range f.TakeOutput().Rings {
		f.do(func() { f.Doorbells.Rang(r, errors.New("nobody listens")) })
	}
	if !errors.Is(ring.err, protocol.Gone) {
		t.Fatalf("the ring got %+v", ring)
	}
}

func TestWhatWasSeenOfAnAgentDoesNotUndoItsLaterReport(t *testing.T) {
	f := newFixture(t)
	c := f.agent("api")
	x := f.Directory.Named("api")[0]
	seen := x.Session
	must(f, f.ops.Agent, c, agents.Report{Request: hostevent.Request{Event: hostevent.Prompt}, Process: x.Agent.Process})
	if f.do(func() { f.Agents.Observe(seen, protocol.Idle) }); x.State() != protocol.Busy {
		t.Fatalf("it is %s", x.State())
	}
	f.do(func() { f.Agents.Exit(x) })
	if f.do(func() { f.Agents.Observe(x.Session, protocol.Idle) }); x.Live() {
		t.Fatal("it has come back to life")
	}
	f.join("me")
	f.agent("api")
	if f.do(func() { f.Agents.Observe(seen, protocol.Offline) }); !x.Live() {
		t.Fatal("the end of an earlier process has ended its heir")
	}
}

func TestAnAgentThatFindsNoMailIsRemindedOfItsLastThreeMessages(t *testing.T) {
	f := newFixture(t)
	me, api := f.join("me"), f.agent("api")
	for range 4 {
		must(f, f.ops.Send, me, protocol.SendRequest{To: "api", Text: "hello"})
		if d := f.read(api); d.Recent != nil {
			t.Fatalf("with its mail, it is reminded of %+v", d.Recent)
		}
	}
	if recent := f.read(api).Recent; len(recent) != 3 || recent[0].ID != 2 || recent[0].Text != "" {
		t.Fatalf("it is reminded of %+v", recent)
	}
}

func TestACallSaysWhoMadeIt(t *testing.T) {
	f := newFixture(t)
	me, api := f.join("me"), f.agent("api")
	for c, want := range map[*call.Call]Identity{me: {1, true, shop}, api: {2, false, shop}, shell("new"): {0, true, shop}} {
		if got := must(f, f.ops.Identify, c, protocol.None{}); got != want || c.Agent == want.Person {
			t.Errorf("the caller is %+v, want %+v, and agent is %t", got, want, c.Agent)
		}
	}
}

func TestAProbeWritesToTheStore(t *testing.T) {
	f := newFixture(t)
	me := f.join("me")
	f.TakeOutput()
	if p := must(f, f.ops.Probe, me, protocol.None{}); p.Sessions != 1 || len(f.TakeOutput().Events) != 1 {
		t.Fatalf("the probe found %+v, or wrote nothing", p)
	}
}

func TestALastCheckKeepsACallFromBeingDecided(t *testing.T) {
	f := newFixture(t)
	for sessions, refusal := range []error{errors.New("no"), nil} {
		o := begin(f, f.ops.Join.Unless(func(*call.Call) error { return refusal }), shell("me"), protocol.None{})
		if !o.done || !errors.Is(o.err, refusal) || f.Directory.Len() != sessions {
			t.Fatalf("with the refusal %v: %+v", refusal, o)
		}
	}
}

func TestAOneShotRunHasAContainersSessionOnlyWhileNoOtherAgentIsOpen(t *testing.T) {
	f := newFixture(t)
	id := must(f, f.ops.SetSocket, shell("me"), protocol.SocketRequest{Name: "box", Path: "/box/relay.sock"}).Session
	inside := &call.Call{Conn: &call.Conn{Fixed: id}}
	for i, c := range []struct{ oneShot, guest, needsRinger, sessionOneShot bool }{
		{oneShot: true, sessionOneShot: true}, {needsRinger: true}, {oneShot: true, guest: true},
	} {
		r := must(f, f.ops.Agent, inside, agents.Report{Request: hostevent.Request{Event: hostevent.Start}, OneShot: c.oneShot})
		if r.Guest != c.guest || r.NeedsRinger != c.needsRinger || f.Directory.Get(id).Agent.OneShot != c.sessionOneShot || !inside.Agent {
			t.Fatalf("start %d: %+v", i+1, r)
		}
		if r.NeedsRinger {
			begin(f, f.ops.Bell, inside, hostevent.BellRequest{Ringer: 1, CanRing: true})
		}
	}
}

func TestADismissalNamesTheBranchesOfTheRepositorysOtherHelpers(t *testing.T) {
	f, elsewhere := newFixture(t), shell("other")
	elsewhere.Place = identity.Place{ID: 2, Repo: 2, Path: "/src/blog", Common: "/src/blog/.git"}
	f.join("me")
	elsewhere.Marker = "CLAUDE_PID"
	must(f, f.ops.Spawn, elsewhere, protocol.SpawnRequest{Name: "far"})
	for _, name := range []string{"first", "second", "third"} {
		c := shell("me")
		c.Marker = "CLAUDE_PID"
		must(f, f.ops.Spawn, c, protocol.SpawnRequest{Name: name})
		if name == "first" {
			must(f, f.ops.Dismiss, shell("me"), protocol.NameRequest{Name: name})
		}
	}
	if d := must(f, f.ops.Dismiss, shell("me"), protocol.NameRequest{Name: "second"}); !slices.Equal(d.Others, []string{"third"}) {
		t.Fatalf("the others are %q", d.Others)
	}
}

func TestThereAreAtMost100000TasksAndAPageOfThemFitsInAnAnswer(t *testing.T) {
	f := newFixture(t)
	me, half := f.join("me"), strings.Repeat("x", deliver.MaxBytes/4)
	for id := range protocol.TaskID(99_999) {
		row := record.Task{ID: id + 1, Group: shop.Group(), State: protocol.TaskCompleted}
		if id < 5 {
			row.Title, row.Result = half, half
		}
		f.Replay(record.Event{Task: &row})
	}
	must(f, f.ops.TaskAdd, me, protocol.TaskAddRequest{Title: "last"})
	if o := begin(f, f.ops.TaskAdd, me, protocol.TaskAddRequest{Title: "more"}); !errors.Is(o.err, protocol.Limit) {
		t.Fatalf("one more got %+v", o)
	}
	if list := must(f, f.ops.TaskList, me, protocol.TaskListRequest{}); len(list.Tasks) != 3 || list.Next != 4 {
		t.Fatalf("a page has %d tasks, and leads to %s", len(list.Tasks), list.Next)
	}
}

func TestARefusalNamesTheEntryThatHasItsTextIfOneHas(t *testing.T) {
	f := newFixture(t)
	me := f.join("me")
	logged := func(n int) envelope.ID {
		return protocol.AsError(begin(f, f.ops.Send, me, protocol.SendRequest{To: fmt.Sprint("nobody", n), Text: "hello"}).err).Logged
	}
	for n := range 17 {
		logged(n)
	}
	if repeated, counted := logged(0), logged(99); repeated != 1 || counted != 0 {
		t.Fatalf("a repeat names %s, and one that is only counted %s", repeated, counted)
	}
}

func TestAnEndedHelpersBranchIsAnothersWhileItsWorktreeIsThere(t *testing.T) {
	f := newFixture(t)
	me := f.join("me")
	var others []string
	for i, name := range []string{"first", "second"} {
		begin(f, f.ops.Spawn, shell("me"), protocol.SpawnRequest{Name: name})
		id, look := f.TakeOutput().Launches[0].Session, directory.Look{Place: shop}
		look.Place.ID, look.Place.Path = uint64(2+i), "/src/"+name
		f.do(func() {
			f.Helpers.Placed(id, &look)
			f.Helpers.Launched(id, identity.Process{PID: 7}, "", nil)
		})
		me.Surveys = nil
		others = must(f, f.ops.Dismiss, me, protocol.NameRequest{Name: name}).Others
		f.do(func() { f.Helpers.Ended(id) })
	}
	if !slices.Equal(others, []string{"first"}) {
		t.Fatalf("the others are %q", others)
	}
}
