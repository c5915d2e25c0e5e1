package broker

import (
	"errors"
	"iter"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/facts"
	"github.com/relay/relay/broker/internal/handover"
	"github.com/relay/relay/broker/internal/hostwatch"
	"github.com/relay/relay/broker/internal/loop"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/spool"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

// agentHandlers serve the operations that depend on what is known of the hosts and their processes.
type agentHandlers struct {
	facts   *facts.Finder
	ops     *core.Ops
	hosts   *hostwatch.Watcher
	courier *handover.Courier
	texts   textHandlers
	spool   *spool.Reader
	// These tell the core of processes that have ended, ahead of the regular look.
	endDeadReaders, endDeadHelpers func()
}

func hostCaller(c *call.Call) hostwatch.Caller {
	return hostwatch.Caller{Ancestry: c.Conn.Ancestry, Container: uint64(c.Conn.Fixed)}
}

// report applies an event from a hook or an MCP server, after those that earlier hooks have spooled.
func (h agentHandlers) report(c *call.Call, req hostevent.Request) (hostevent.Result, error) {
	h.spool.Drain()
	return h.apply(c, req)
}

// applySpooled applies a report as if its hook had made the call. It returns false if the broker cannot take any now.
func (h agentHandlers) applySpooled(r spool.Report) bool {
	c := h.facts.Call(r.Caller.Dir)
	c.Caller, c.Conn.Ancestry = r.Caller, append([]identity.Process{r.Hook}, identity.Ancestry(r.Agent.PID)...)
	_, err := h.apply(c, r.Request)
	return !errors.Is(err, protocol.Storage) && !errors.Is(err, protocol.Unreachable)
}

func (h agentHandlers) apply(c *call.Call, req hostevent.Request) (result hostevent.Result, err error) {
	req.Reply, req.Needs = h.texts.lastWords(req.Reply), envelope.Mend(req.Needs)
	report, err := h.hosts.Identify(hostCaller(c), req)
	if err != nil {
		return result, err
	}
	// Checked again on the loop, where the conversation's end cannot overtake the report.
	op := h.ops.Agent.Unless(func(c *call.Call) error { return h.hosts.RefuseAbandoned(c.Conn.Ancestry, c.Conversation) })
	reported, err := facts.Decide(h.facts, op, c, coreReport(report))
	result = hostevent.Result{
		Boxed: c.Conn.Fixed != 0, NeedsRinger: reported.NeedsRinger, OneShot: report.Headless, Guest: reported.Guest, Subagent: report.InSubagent,
	}
	if err == nil && !result.Boxed && (req.CanRing || req.Finished) { // The other hooks' output may not be shown.
		result.Lines = h.courier.TakeLines(c.Conversation)
	}
	if reported.Ring != nil {
		result.Doorbell = hosts.Doorbell(reported.Ring.Unread, reported.Ring.Serial)
	}
	return result, err
}

func coreReport(r hostwatch.Report) agents.Report {
	return agents.Report{
		Request: r.Request, Process: r.Process, Shared: r.Shared, OneShot: r.Headless,
		Hook: r.Hook, MayBeLate: r.Hook && r.LateHooks, Alone: r.Alone, Launcher: r.Launcher, RingsBetweenTurns: r.RingsBetweenTurns,
	}
}

func (h agentHandlers) recv(c *call.Call, req protocol.RecvRequest) (protocol.Delivery, error) {
	if c.Subagent || h.hosts.InSubagent(hostCaller(c)) {
		return protocol.Delivery{}, protocol.SubagentRefusal()
	}
	h.endDeadReaders()
	return facts.Decide(h.facts, h.ops.Recv, c, req)
}

func (h agentHandlers) bell(c *call.Call, req hostevent.BellRequest) (hostevent.Bell, error) {
	if err := hostwatch.CheckHost(req.Host); err != nil {
		return hostevent.Bell{}, err
	}
	return facts.Decide(h.facts, h.ops.Bell, c, req)
}

func (h agentHandlers) spawn(c *call.Call, req protocol.SpawnRequest) (none protocol.Helper, err error) {
	if err := hostwatch.CheckHelperHost(req.Host); err != nil && req.Profile == "" {
		return none, err
	}
	if req.Prompt, err = protocol.OptionalText(req.Prompt, h.texts.maxBytes); err != nil {
		return none, err
	}
	h.endDeadHelpers() // One that has just ended does not count toward a limit.
	return facts.Decide(h.facts, h.ops.Spawn, c, req)
}

// watchedDirectory is the core as a [hostwatch.Directory].
type watchedDirectory struct {
	facts *facts.Finder
	ops   *core.Ops
}

func (d watchedDirectory) LiveAgents() iter.Seq[hostwatch.Session] {
	return func(yield func(hostwatch.Session) bool) {
		for _, row := range d.facts.Loop.Processes().Agents {
			if !yield(watchedSession{d.facts.Loop, row}) {
				return
			}
		}
	}
}

func (d watchedDirectory) Report(dir, conversation string, report hostwatch.Report) error {
	c := d.facts.Call(dir)
	c.Conversation = conversation
	_, err := facts.Decide(d.facts, d.ops.Agent, c, coreReport(report))
	return err
}

// watchedSession is a row as a [hostwatch.Session].
type watchedSession struct {
	loop *loop.Loop
	row  *record.Session
}

func (w watchedSession) Agent() hostwatch.Agent { return watchedAgent(w.row.Agent) }

func (w watchedSession) Observe(seen protocol.SessionState) {
	w.loop.Post(func(c *core.Core) { c.Agents.Observe(w.row, seen) })
}

func watchedAgent(a record.Agent) hostwatch.Agent {
	return hostwatch.Agent{Host: a.Host, State: a.State, Target: hosts.Target{Process: a.Process, Inbox: a.Inbox, Conversation: a.Conversation}}
}
