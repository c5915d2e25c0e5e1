package sim

import (
	"encoding/json/v2"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/container"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/mail/inspect"
	"github.com/relay/relay/broker/internal/remote"
	"github.com/relay/relay/broker/internal/spawn"
	"github.com/relay/relay/broker/internal/store"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/hint"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
	"github.com/relay/relay/protocol/linking"
)

// Request serves an operation of docs/protocol.md, and calls answer now or later.
func (b *broker) Request(c *Connection, op string, body []byte, answer func([]byte)) {
	o, r := b.ops, request{b, c, body, answer}
	serve, ok := map[string]func(request){
		"join": direct(o.Join), "status": direct(o.Status), "sessions": direct(o.Sessions), "queues": direct(o.Queues),
		"send": handled(b.send), "await": direct(o.Await), "recv": direct(o.Recv), "ack": direct(o.Ack), "renew": direct(o.Renew),
		"release": direct(o.Release), "abandon": direct(o.Abandon), "cancel": direct(o.Cancel), "show": direct(o.Show),
		"log": handled(b.log), "trace": handled(b.trace), "watch": direct(o.Watch), "agent": handled(r.agent),
		"ring": direct(o.Ring), "resume": direct(o.Resume), "policy": direct(o.Policy), "forget": direct(o.Forget),
		"inbox": direct(o.Inbox), "seen": direct(o.Seen), "approve": direct(o.Approve), "deny": direct(o.Deny), "wait": direct(o.Wait),
		"task_add": direct(o.TaskAdd), "task_list": direct(o.TaskList), "task_show": direct(o.TaskShow), "task_claim": direct(o.TaskClaim),
		"task_done": direct(o.TaskDone), "task_release": direct(o.TaskRelease), "task_remove": direct(o.TaskRemove),
		"task_plan": direct(o.TaskPlan), "task_edit": direct(o.TaskEdit), "task_accept": direct(o.TaskAccept), "task_reopen": direct(o.TaskReopen),
		"spawn": direct(o.Spawn), "dismiss": handled(b.dismiss), "socket": handled(b.socket), "bell": direct(o.Bell), "machines": handled(b.machines),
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

func direct[Req, Res any](op core.Op[Req, Res]) func(request) {
	return func(r request) {
		handled(func(c *call.Call, req Req, done func(Res, error)) { decide(r.broker, op, c, req, done) })(r)
	}
}

func handled[Req, Res any](handler func(*call.Call, Req, func(Res, error))) func(request) {
	return func(r request) {
		var req protocol.Request[Req]
		check(json.Unmarshal(r.body, &req, json.RejectUnknownMembers(true)))
		c := r.broker.call(&r.from.conn, req.Caller)
		c.Token = req.Call
		handler(c, req.Args, func(result Res, err error) {
			response := protocol.Response[Res]{Result: &result}
			if err != nil {
				response = protocol.Response[Res]{Error: hint.Fill(protocol.AsError(err))}
			}
			r.answer(must(response.Encode()))
		})
	}
}

// then decides an operation, and goes on to next unless it failed.
func then[Req, Mid, Res any](b *broker, op core.Op[Req, Mid], c *call.Call, req Req, done func(Res, error), next func(Mid)) {
	decide(b, op, c, req, func(result Mid, err error) {
		if err != nil {
			var none Res
			done(none, err)
			return
		}
		next(result)
	})
}

// The rest are the operations to which the real broker adds work of its own.

func (b *broker) send(c *call.Call, req protocol.SendRequest, done func(protocol.Receipt, error)) {
	var err error
	if req.Text, err = protocol.CleanText(req.Text, b.settings.MaxMessageBytes); err != nil {
		done(protocol.Receipt{}, err)
		return
	}
	c.Foreground = req.Typed // In a story, only a command that leads its terminal's job says so.
	decide(b, b.ops.Send, c, req, done)
}

func (b *broker) log(c *call.Call, req protocol.LogRequest, done func(protocol.MessageList, error)) {
	b.list(c, req.Session, store.Query{After: req.After}, done)
}

func (b *broker) trace(c *call.Call, req protocol.TraceRequest, done func(protocol.MessageList, error)) {
	then(b, b.ops.Root, c, req.ID, done, func(root envelope.ID) { b.list(c, "", store.Query{Chain: root}, done) })
}

func (b *broker) list(c *call.Call, session string, q store.Query, done func(protocol.MessageList, error)) {
	then(b, b.ops.Scope, c, session, done, func(scope inspect.Scope) {
		q.Session, q.Allow = scope.Session, scope.Allows
		page, _, err := b.store.History(q)
		check(err)
		decide(b, b.ops.Present, c, inspect.Page{Messages: page}, done)
	})
}

func (r request) agent(c *call.Call, req hostevent.Request, done func(hostevent.Result, error)) {
	p := r.from.program
	report := agents.Report{Request: req, Process: p.Process, Shared: p.Shared, OneShot: p.OneShot, Hook: req.Event != hostevent.Attach}
	if host, err := known.Named(req.Host); err == nil {
		report.MayBeLate, report.RingsBetweenTurns = report.Hook && host.LateHooks, host.RingsBetweenTurns
	}
	if p.Process.PID == 0 && c.Conn.Fixed == 0 {
		report.Process, report.Launcher, report.Alone = c.Conn.Ancestry[0], c.Conn.Ancestry[1], true
	}
	then(r.broker, r.broker.ops.Agent, c, report, done, func(reported core.Reported) {
		result := hostevent.Result{NeedsRinger: reported.NeedsRinger}
		if reported.Ring != nil {
			result.Doorbell = unread(reported.Ring.Unread)
		}
		done(result, nil)
	})
	for _, h := range r.broker.core.Helpers.Active() {
		if h.Unconfirmed && h.Registered() {
			r.broker.step(func(k *core.Core) { k.Helpers.Confirm(h.Session, false) })
		}
	}
}

func (b *broker) dismiss(c *call.Call, req protocol.NameRequest, done func(protocol.Dismissal, error)) {
	then(b, b.ops.Dismiss, c, req, done, func(x spawn.Dismissed) {
		b.step(func(k *core.Core) { k.Helpers.Ended(x.Session) })
		dismissal := protocol.Dismissal{Name: x.Row.Name}
		if x.InUse {
			dismissal.Kept = "another session is live in it"
		}
		done(dismissal, nil)
	})
}

func (b *broker) socket(c *call.Call, req protocol.SocketRequest, done func(protocol.Session, error)) {
	then(b, b.ops.SetSocket, c, req, done, func(changed container.Changed) { done(changed.View, nil) })
}

func (b *broker) machines(c *call.Call, req protocol.None, done func(linking.MachineList, error)) {
	then(b, b.ops.RemoteScope, c, req, done, func(scope remote.Scope) {
		var list linking.MachineList
		for _, m := range b.around.OtherMachines() {
			if !scope.Queues {
				m.Queues = nil
			}
			if scope.Sessions {
				list.Machines = append(list.Machines, m)
			}
		}
		done(list, nil)
	})
}
