package broker

import (
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/facts"
	"github.com/relay/relay/broker/internal/wire"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/attention"
	"github.com/relay/relay/protocol/conflict"
	"github.com/relay/relay/protocol/health"
	"github.com/relay/relay/protocol/hostevent"
	"github.com/relay/relay/protocol/linking"
)

// newRouter returns the handler of each operation. Most are the core's own. The
// rest have work to do off the loop as well, in a handler that has only what it needs.
func (e *engine) newRouter() *wire.Router {
	r := &wire.Router{Pool: wire.NewPool(e.running.Done()), Log: e.log, Begin: func(c *call.Call) error {
		c.Look = e.facts.Look(c.Dir, c.Worktree)
		return e.hosts.RefuseAbandoned(c.Conn.Ancestry, c.Conversation)
	}}
	f, ops := e.facts, e.ops
	texts := textHandlers{f, ops, e.broker.settings.MaxMessageBytes}
	history := historyHandlers{f, ops, e.readHistory}
	agent := agentHandlers{f, ops, e.hosts, e.courier, texts, &e.spool, e.endDeadReaders, e.endDeadHelpers}
	e.spool.Dir, e.spool.Apply = e.broker.opened.Spool(), agent.applySpooled
	links := linkHandlers{f, ops, e.link}

	direct(r, f, protocol.OpJoin, ops.Join)
	direct(r, f, protocol.OpSessions, ops.Sessions)
	direct(r, f, protocol.OpResume, ops.Resume)
	direct(r, f, protocol.OpPolicy, ops.Policy)
	direct(r, f, protocol.OpForget, ops.Forget)
	direct(r, f, protocol.OpAbandon, ops.Abandon)
	direct(r, f, protocol.OpWatch, ops.Watch)
	wire.Route(r, protocol.OpStatus, texts.status)

	wire.Route(r, protocol.OpSend, texts.send)
	wire.Route(r, protocol.OpRecv, agent.recv)
	direct(r, f, protocol.OpAwait, ops.Await)
	direct(r, f, protocol.OpAck, ops.Ack)
	direct(r, f, protocol.OpRenew, ops.Renew)
	direct(r, f, protocol.OpRelease, ops.Release)
	direct(r, f, protocol.OpShow, ops.Show)
	direct(r, f, protocol.OpQueues, ops.Queues)
	direct(r, f, protocol.OpCancel, ops.Cancel)
	direct(r, f, protocol.OpApprove, ops.Approve)
	direct(r, f, protocol.OpDeny, ops.Deny)
	wire.Route(r, protocol.OpLog, history.log)
	wire.Route(r, protocol.OpTrace, history.trace)

	direct(r, f, attention.OpInbox, ops.Inbox)
	direct(r, f, attention.OpSeen, ops.Seen)

	wire.Route(r, hostevent.Op, agent.report)
	direct(r, f, protocol.OpRing, ops.Ring)
	direct(r, f, protocol.OpWait, ops.Wait)

	wire.Route(r, protocol.OpTaskAdd, texts.addTask)
	wire.Route(r, protocol.OpTaskPlan, texts.planTasks)
	wire.Route(r, protocol.OpTaskEdit, texts.editTask)
	wire.Route(r, protocol.OpTaskReopen, texts.reopenTask)
	direct(r, f, protocol.OpTaskAccept, ops.TaskAccept)
	wire.Route(r, protocol.OpTaskDone, texts.finishTask)
	direct(r, f, protocol.OpTaskList, ops.TaskList)
	direct(r, f, protocol.OpTaskShow, ops.TaskShow)
	direct(r, f, protocol.OpTaskClaim, ops.TaskClaim)
	direct(r, f, protocol.OpTaskRelease, ops.TaskRelease)
	direct(r, f, protocol.OpTaskRemove, ops.TaskRemove)

	wire.Route(r, protocol.OpSpawn, agent.spawn)
	wire.Route(r, protocol.OpDismiss, e.dismisser.Dismiss)
	wire.Route(r, conflict.Op, e.trials.List)
	wire.Route(r, protocol.OpSocket, e.sockets.Change)
	wire.Route(r, hostevent.OpBell, agent.bell)
	wire.Route(r, linking.OpLink, links.change)
	wire.Route(r, linking.OpMachines, links.machines)

	wire.Route(r, protocol.OpInfo, e.describe)
	wire.Route(r, health.OpProbe, e.probe)
	wire.Route(r, protocol.OpStop, e.stop)
	return r
}

// direct routes an operation straight to the core.
func direct[Req, Res any](r *wire.Router, f *facts.Finder, name protocol.Op[Req, Res], op core.Op[Req, Res]) {
	wire.Route(r, name, func(c *call.Call, req Req) (Res, error) { return facts.Decide(f, op, c, req) })
}
