package state

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// team is the simulation, with a plain model of the task list and the helpers.
type team struct {
	*simulation
	jobs    map[protocol.TaskID]*job
	lastJob protocol.TaskID
	// waiting counts the claims with no id that have had no answer.
	waiting  int
	children []*child
	repeat   func()
}

type job struct {
	author, owner *actor
	after         []protocol.TaskID
	hop           int
	done          bool
}

type child struct {
	parent  *actor
	id      record.SessionID
	request envelope.ID
	until   time.Time
	stage   protocol.HelperStage
}

func TestEveryRuleForTeamsHoldsAtEveryStep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := &team{simulation: newSimulation(t), jobs: map[protocol.TaskID]*job{}}
		x.actors = append(x.actors, &actor{name: "d", agent: true, hooks: true}) // Four agents can pass the limit on all helpers.
		x.boot()
		x.report(x.actors[4], protocol.AgentStart)
		t.Repeat(map[string]func(*rapid.T){
			"add": x.add, "add2": x.add, "claim": x.claim, "claim2": x.claim, "change": x.change, "change2": x.change, "repeat": x.again,
			"spawn": x.spawn, "spawn2": x.spawn, "decide": x.decide, "exit": x.exit, "mishap": x.mishap, "": x.check,
		})
	})
}

// expect checks a verdict against every reason that the model has for a refusal.
func (x *team) expect(what string, err error, reasons map[protocol.Code]bool) bool {
	if err != nil {
		x.must(reasons[protocol.AsError(err).Code], "%s was refused for no reason: %v", what, err)
	} else {
		x.must(!slices.Contains(slices.Collect(maps.Values(reasons)), true), "%s passed in spite of %v", what, reasons)
	}
	return err == nil
}

func (x *team) broke(a *actor) bool { return a.agent && a.spent >= x.rules.Allowance }

func (x *team) someJob(t *rapid.T) protocol.TaskID {
	return max(1, x.lastJob+1-min(x.lastJob, protocol.TaskID(rapid.IntRange(0, 5).Draw(t, "task"))))
}

func (x *team) blocked(j *job) bool {
	return j != nil && slices.ContainsFunc(j.after, func(id protocol.TaskID) bool { return x.jobs[id] != nil && !x.jobs[id].done })
}

func (x *team) awaited(id protocol.TaskID) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(x.jobs)), func(j *job) bool { return slices.Contains(j.after, id) })
}

func (x *team) oldestReady() protocol.TaskID {
	for _, id := range slices.Sorted(maps.Keys(x.jobs)) {
		if j := x.jobs[id]; j.owner == nil && !j.done && !x.blocked(j) {
			return id
		}
	}
	return 0
}

func (x *team) add(t *rapid.T) {
	a, conn := x.pick(t)
	c := x.call(a, conn)
	req := protocol.TaskAddRequest{Title: "work", Key: fmt.Sprint(c.Token)}
	if rapid.Bool().Draw(t, "depends") {
		req.After = []protocol.TaskID{x.someJob(t)}
	}
	x.step(func() {
		got, err := x.s.AddTask(c, req)
		if x.expect("adding", err, map[protocol.Code]bool{
			protocol.UnknownTask: req.After != nil && x.jobs[req.After[0]] == nil, protocol.HopLimit: x.depthOf(a) >= x.rules.MaxHops, protocol.AllowanceSpent: x.broke(a),
		}) {
			x.must(got.ID > x.lastJob && got.From == a.name, "the new task is %+v", got)
			x.lastJob, x.jobs[got.ID] = got.ID, &job{author: a, after: req.After, hop: x.depthOf(a) + 1}
			a.spent++
			x.repeat = func() {
				again, err := x.s.AddTask(x.call(a, x.conns[a][0]), req)
				x.must(err == nil && again.ID == got.ID, "adding %s again gave %s, %v", got.ID, again.ID, err)
			}
		}
	})
}

func (x *team) again(t *rapid.T) {
	if x.repeat == nil {
		t.Skip()
	}
	x.step(x.repeat)
}

func (x *team) claim(t *rapid.T) {
	a, conn := x.pick(t)
	c := x.call(a, conn)
	req := protocol.TaskClaimRequest{Wait: rarely(t, "wait"), Key: fmt.Sprint(c.Token)}
	if !req.Wait && rapid.Bool().Draw(t, "by id") {
		req.ID = x.someJob(t)
	}
	x.waiting++
	x.step(func() {
		x.s.ClaimTask(c, req, func(got protocol.Task, err error) {
			if x.waiting--; req.Wait && (errors.Is(err, protocol.Cancelled) || errors.Is(err, protocol.Gone)) {
				return
			}
			id := req.ID
			if id == 0 {
				id = x.oldestReady()
			}
			j := x.jobs[id]
			if x.expect("claiming", err, map[protocol.Code]bool{
				protocol.NoTask: id == 0, protocol.UnknownTask: id != 0 && j == nil, protocol.Blocked: x.blocked(j), protocol.Claimed: j != nil && (j.owner != nil || j.done),
			}) {
				x.must(got.ID == id && got.Owner == a.name, "%s claimed %+v, want %s", a.name, got, id)
				j.owner = a
				if j.author != a {
					a.depth, a.deliveredAt = j.hop, x.now
				}
				x.repeat = func() {
					x.s.ClaimTask(x.call(a, x.conns[a][0]), req, func(again protocol.Task, err error) {
						x.must(err == nil && again.ID == id, "claiming %s again gave %s, %v", id, again.ID, err)
					})
				}
			}
		})
	})
}

func (x *team) change(t *rapid.T) {
	a, conn := x.pick(t)
	id, verb := x.someJob(t), rapid.SampledFrom([]string{"done", "done", "release", "remove"}).Draw(t, "verb")
	j := x.jobs[id]
	if j != nil && j.owner != nil && rapid.Bool().Draw(t, "by its owner") {
		a, conn = j.owner, x.conns[j.owner][0]
	}
	c, reasons := x.call(a, conn), map[protocol.Code]bool{protocol.UnknownTask: j == nil}
	if j != nil && verb == "remove" {
		reasons[protocol.Forbidden], reasons[protocol.Claimed] = a.agent && (j.author != a || !j.done && x.awaited(id)), a.agent && !j.done && j.owner != nil && j.owner != a
	} else if j != nil {
		reasons[protocol.Refused], reasons[protocol.Forbidden], reasons[protocol.AllowanceSpent] = j.done, a.agent && j.owner != a, verb == "release" && x.broke(a)
	}
	x.repeat = nil
	x.step(func() {
		switch verb {
		case "done":
			if _, err := x.s.FinishTask(c, protocol.TaskDoneRequest{ID: id}); x.expect(verb, err, reasons) {
				j.done = true
			}
		case "release":
			if _, err := x.s.ReleaseTask(c, protocol.TaskRequest{ID: id}); x.expect(verb, err, reasons) {
				j.owner = nil
				a.spent++
			}
		default:
			if _, err := x.s.RemoveTask(c, protocol.TaskRequest{ID: id}); x.expect(verb, err, reasons) {
				delete(x.jobs, id)
			}
		}
	})
}

func (x *team) exit(t *rapid.T) {
	a, _ := x.pick(t)
	if !a.hooks {
		t.Skip()
	}
	for _, j := range x.jobs {
		if j.owner == a && !j.done {
			j.owner = nil
		}
	}
	x.repeat = nil
	x.report(a, protocol.AgentEnd)
	x.report(a, protocol.AgentStart)
}

func (x *team) mishap(t *rapid.T) {
	before := x.s
	if x.simulation.mishap(t); x.s != before {
		x.waiting = 0
	}
}

// live returns the helpers that count toward the limits, of one parent or with nil of all agents.
func (x *team) live(parent *actor) (all []*child) {
	for _, k := range x.children {
		if k.stage == protocol.HelperRequested && !x.now.Before(k.until) {
			k.stage = protocol.HelperEnded
		}
		if k.stage != protocol.HelperEnded && (parent == nil || k.parent == parent) {
			all = append(all, k)
		}
	}
	return all
}

func (x *team) spawn(t *rapid.T) {
	a, conn := x.pick(t)
	if !a.agent {
		t.Skip()
	}
	c := x.call(a, conn)
	c.Checked = true
	x.step(func() {
		x.s.Spawn(c, protocol.SpawnRequest{Name: fmt.Sprint("h", c.Token), Host: protocol.Claude, Prompt: "help"}, func(got protocol.Helper, err error) {
			if x.expect("spawning", err, map[protocol.Code]bool{
				protocol.Limit: len(x.live(a)) >= 3 || len(x.live(nil)) >= 10, protocol.HopLimit: x.depthOf(a) >= x.rules.MaxHops, protocol.AllowanceSpent: x.broke(a),
			}) {
				x.must(x.s.message(got.ID).Hop == x.depthOf(a)+1, "the prompt is not at its parent's next hop")
				x.children = append(x.children, &child{a, x.s.marks.Session, got.ID, x.now.Add(10 * time.Minute), protocol.HelperRequested})
				a.spent++
			}
		})
	})
}

// decide moves a helper on: the owner approves or denies it, its launch ends, or its program does.
func (x *team) decide(t *rapid.T) {
	live := x.live(nil)
	if len(live) == 0 {
		t.Skip()
	}
	k, well := rapid.SampledFrom(live).Draw(t, "helper"), !rarely(t, "badly")
	a, conn := x.pick(t)
	c := x.call(a, conn)
	x.step(func() {
		switch was := k.stage; {
		case was == protocol.HelperRequested && a.agent:
			x.s.Approve(c, protocol.ApproveRequest{ID: k.request}, func(_ envelope.Message, err error) {
				x.must(errors.Is(err, protocol.Forbidden), "an agent's approval gave %v", err)
			})
		case was == protocol.HelperRequested && well:
			k.stage = protocol.HelperLaunching
			x.s.Approve(c, protocol.ApproveRequest{ID: k.request}, func(envelope.Message, error) {})
		case was == protocol.HelperRequested:
			k.stage = protocol.HelperEnded
			_, _ = x.s.Deny(c, protocol.IDRequest{ID: k.request}) // It goes on to need the text.
		case was == protocol.HelperLaunching && well:
			k.stage = protocol.HelperStarted
			x.s.Launched(k.id, identity.Process{PID: 5000}, "", nil)
		case was == protocol.HelperLaunching:
			k.stage = protocol.HelperEnded
			x.s.Launched(k.id, identity.Process{}, "", errors.New("no"))
		case !well:
			k.stage = protocol.HelperEnded
			x.s.HelperEnded(k.id)
		}
	})
}

func (x *team) check(*rapid.T) {
	replayed := x.replay()
	x.must(reflect.DeepEqual(snapshot(replayed), snapshot(x.s)) && replayed.tasks.bytes == x.s.tasks.bytes, "replaying the events gives another state")
	x.must(replayed.tasks.byID.Len() == len(x.jobs), "%d tasks are stored, want %d", replayed.tasks.byID.Len(), len(x.jobs))
	for id, j := range x.jobs {
		row := replayed.tasks.get(id)
		x.must(j.done == (row.State == protocol.TaskCompleted) && (j.done || (j.owner == nil) == (row.State == protocol.TaskPending)), "%s is %s", id, row.State)
	}
	x.must(x.waiting == 0 || x.oldestReady() == 0, "a claim waits beside the ready task %s", x.oldestReady())
	for _, a := range x.actors {
		session := x.s.names[a.name][0]
		x.must(x.s.depth(session) == x.depthOf(a) && (!a.agent || x.s.spent(session) == a.spent), "%s has depth %d and has spent %d", a.name, x.s.depth(session), x.s.spent(session))
	}
	live := x.live(nil)
	x.must(len(replayed.helpers) == len(live), "%d helpers are live, want %d", len(replayed.helpers), len(live))
	for _, k := range live {
		x.must(replayed.session(k.id).at(k.stage), "a helper is not %s", k.stage)
	}
}
