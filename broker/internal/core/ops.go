package core

import (
	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/conflicts"
	"github.com/relay/relay/broker/internal/container"
	"github.com/relay/relay/broker/internal/mail/inspect"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/remote"
	"github.com/relay/relay/broker/internal/spawn"
	"github.com/relay/relay/broker/internal/wake"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/attention"
	"github.com/relay/relay/protocol/health"
	"github.com/relay/relay/protocol/hostevent"
)

// Ops has every operation of a core. Most are those of docs/protocol.md, and the
// rest are the core's share of one for which the broker also has work to do.
type Ops struct {
	Join     Op[protocol.None, protocol.Session]
	Status   Op[protocol.StatusRequest, protocol.Session]
	Sessions Op[protocol.SessionsRequest, protocol.SessionList]
	Resume   Op[protocol.NameRequest, protocol.Session]
	Policy   Op[protocol.PolicyRequest, protocol.Session]
	Forget   Op[protocol.NameRequest, protocol.Session]
	Abandon  Op[protocol.None, protocol.None]
	Watch    Op[protocol.WatchRequest, protocol.Change]
	Probe    Op[protocol.None, health.Probe]
	Identify Op[protocol.None, Identity]
	// Authorize refuses any caller but the owner.
	Authorize Op[Command, protocol.None]

	Send    Op[protocol.SendRequest, protocol.Receipt]
	Await   Op[protocol.AwaitRequest, envelope.Message]
	Recv    Op[protocol.RecvRequest, protocol.Delivery]
	Ack     Op[protocol.AckRequest, protocol.None]
	Renew   Op[protocol.RenewRequest, protocol.Renewal]
	Release Op[protocol.ReleaseRequest, protocol.None]
	Show    Op[protocol.IDRequest, envelope.Message]
	Queues  Op[protocol.QueuesRequest, protocol.MessageList]
	Cancel  Op[protocol.IDRequest, envelope.Message]
	Approve Op[protocol.ApproveRequest, envelope.Message]
	Deny    Op[protocol.IDRequest, envelope.Message]
	// Scope and Root come before a reading of the history, and Present after it.
	Scope   Op[string, inspect.Scope]
	Root    Op[envelope.ID, envelope.ID]
	Present Op[inspect.Page, protocol.MessageList]

	Inbox Op[attention.Request, attention.Inbox]
	Seen  Op[protocol.AckRequest, protocol.None]

	Agent Op[agents.Report, Reported]
	Ring  Op[protocol.NameRequest, protocol.RingResult]
	Wait  Op[protocol.WaitRequest, protocol.Rest]

	TaskAdd     Op[protocol.TaskAddRequest, protocol.Task]
	TaskPlan    Op[protocol.TaskPlanRequest, protocol.TaskList]
	TaskEdit    Op[protocol.TaskEditRequest, protocol.Task]
	TaskAccept  Op[protocol.TaskRequest, protocol.Task]
	TaskReopen  Op[protocol.TaskReopenRequest, protocol.Task]
	TaskList    Op[protocol.TaskListRequest, protocol.TaskList]
	TaskShow    Op[protocol.TaskRequest, protocol.Task]
	TaskClaim   Op[protocol.TaskClaimRequest, protocol.Task]
	TaskDone    Op[protocol.TaskDoneRequest, protocol.Task]
	TaskRelease Op[protocol.TaskRequest, protocol.Task]
	TaskRemove  Op[protocol.TaskRequest, protocol.Task]

	Spawn   Op[protocol.SpawnRequest, protocol.Helper]
	Dismiss Op[protocol.NameRequest, spawn.Dismissed]

	Conflicts Op[protocol.None, conflicts.Check]

	CheckSocket Op[protocol.SocketRequest, container.Socket]
	SetSocket   Op[protocol.SocketRequest, container.Changed]
	Bell        Op[hostevent.BellRequest, hostevent.Bell]

	Receive     Op[remote.Packet, protocol.None]
	RemoteScope Op[protocol.None, remote.Scope]
}

// Ops returns the core's operations, each with the facts that it needs.
func (c *Core) Ops() *Ops {
	named := address(c, func(r protocol.NameRequest) string { return r.Name })
	identified := message(c, func(r protocol.IDRequest) envelope.ID { return r.ID })
	return &Ops{
		Join:      instant(c, c.sessions.Join),
		Status:    instant(c, c.sessions.Status),
		Sessions:  instant(c, c.sessions.List, everyWorktree(c, func(r protocol.SessionsRequest) bool { return r.After == 0 && !r.Peers })),
		Resume:    instant(c, c.sessions.Resume, named),
		Policy:    instant(c, c.sessions.Policy, address(c, func(r protocol.PolicyRequest) string { return r.Name })),
		Forget:    instant(c, c.sessions.Forget, named),
		Abandon:   instant(c, c.Callers.Abandon),
		Watch:     waiting(c, c.watchers.Watch),
		Probe:     instant(c, c.probe),
		Identify:  instant(c, c.identify),
		Authorize: instant(c, c.authorize),

		Send:    waiting(c, c.sender.Send, c.sender.Needs),
		Await:   waiting(c, c.followers.Await, c.followers.AwaitNeeds),
		Recv:    waiting(c, c.readers.Recv),
		Ack:     instant(c, c.readers.Ack),
		Renew:   instant(c, c.Leases.Renew),
		Release: instant(c, c.Leases.Release),
		Show:    instant(c, c.inspector.Show, identified),
		Queues: instant(c, c.inspector.Queues, everyWorktree(c, func(r protocol.QueuesRequest) bool { return r.After == 0 }),
			address(c, func(r protocol.QueuesRequest) string { return r.Name })),
		Cancel:  instant(c, c.steering.Cancel, c.steering.CancelNeeds),
		Approve: waiting(c, c.steering.Approve, message(c, func(r protocol.ApproveRequest) envelope.ID { return r.ID })),
		Deny:    instant(c, c.steering.Deny, identified),
		Scope:   instant(c, c.inspector.Scope, c.Callers.AddressNeeds),
		Root:    instant(c, c.inspector.Root, c.inspector.Needs),
		Present: instant(c, c.inspector.Present),

		Inbox: instant(c, c.inbox.List),
		Seen:  instant(c, c.inbox.Seen),

		Agent: instant(c, c.report, c.Agents.Needs),
		Ring:  waiting(c, c.Doorbells.RingByHand, named),
		Wait:  waiting(c, c.Turns.Wait, address(c, func(r protocol.WaitRequest) string { return r.Name })),

		TaskAdd:     instant(c, c.tasks.Plans.Add, c.tasks.Plans.AddNeeds),
		TaskPlan:    instant(c, c.tasks.Plans.Plan, c.tasks.Plans.PlanNeeds),
		TaskEdit:    instant(c, c.tasks.Plans.Edit, c.tasks.Plans.EditNeeds),
		TaskRemove:  instant(c, c.tasks.Plans.Remove),
		TaskList:    instant(c, c.tasks.List),
		TaskShow:    instant(c, c.tasks.Show),
		TaskClaim:   waiting(c, c.tasks.Claims.Claim),
		TaskDone:    instant(c, c.tasks.Claims.Finish, c.tasks.Claims.FinishNeeds),
		TaskRelease: instant(c, c.tasks.Claims.Release),
		TaskAccept:  instant(c, c.tasks.Reviews.Accept),
		TaskReopen:  instant(c, c.tasks.Reviews.Reopen),

		Spawn:   waiting(c, c.Helpers.Spawn, c.Helpers.Needs),
		Dismiss: instant(c, c.Helpers.Dismiss, everyWorktree(c, func(protocol.NameRequest) bool { return true })),

		Conflicts: instant(c, c.Conflicts.Ask),

		CheckSocket: instant(c, c.Containers.Check),
		SetSocket:   instant(c, c.Containers.Set),
		Bell:        waiting(c, c.Containers.Bell),

		Receive:     instant(c, c.Machines.Receive, c.Machines.ReceiveNeeds),
		RemoteScope: instant(c, c.Machines.Scope),
	}
}

// Reported is what an agent's hook is to do after its report.
type Reported struct {
	container.Reported
	// Ring is a doorbell for it to carry, or nil.
	Ring *wake.Ring
}

func (c *Core) report(cl *call.Call, r agents.Report) (out Reported, err error) {
	if cl.Conn.Fixed != 0 {
		out.Reported, err = c.Containers.Report(cl, r)
	} else {
		out.Session, err = c.Agents.Report(cl, r)
		c.contacts.Note(r)
	}
	c.step.Settle() // The report may itself lead to a ring.
	if out.Session != nil && r.CanRing {
		out.Ring = c.Doorbells.HookRing(out.Session)
	}
	out.Session = nil // It must not leave the loop.
	return out, err
}

// Identity is who a caller is. Session is zero for a shell that has none.
type Identity struct {
	Session record.SessionID
	Person  bool
	Place   identity.Place
}

func (c *Core) identify(cl *call.Call, _ protocol.None) (Identity, error) {
	who, err := c.Callers.Inspector(cl)
	id := Identity{Person: who.Person(), Place: who.Place}
	if who.Session != nil {
		id.Session = who.Session.ID
	}
	return id, err
}

// Command is one of the owner's commands.
type Command struct {
	Name  string
	Power call.Power
}

func (c *Core) authorize(cl *call.Call, command Command) (protocol.None, error) {
	_, err := c.Callers.Owner(cl, command.Name, command.Power)
	return protocol.None{}, err
}

// probe writes an event that changes nothing, so that its answer proves the journal.
func (c *Core) probe(cl *call.Call, _ protocol.None) (health.Probe, error) {
	if _, err := c.Callers.Inspector(cl); err != nil {
		return health.Probe{}, err
	}
	c.step.Emit(record.Event{Marks: new(c.step.Marks())})
	return health.Probe{PendingBytes: c.Mail.PendingBytes(), Sessions: c.Directory.Len(), Contacts: c.contacts.List()}, nil
}
