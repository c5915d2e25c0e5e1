package broker

import (
	"context"
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol"
)

const (
	// lookEvery is how often live agents are looked at. Neither kill -9 nor Esc fires a hook.
	lookEvery   = 500 * time.Millisecond
	ringTimeout = 5 * time.Second
	maxTimers   = 256
)

var agentEvents = []protocol.AgentEvent{
	protocol.AgentAttach, protocol.AgentStart, protocol.AgentPrompt, protocol.AgentBusy,
	protocol.AgentNeedsInput, protocol.AgentIdle, protocol.AgentEnd,
}

// agent settles which of the caller's ancestors an event is about.
func (r request) agent(req protocol.AgentRequest) (result protocol.AgentResult, err error) {
	host, err := hosts.Named(req.Host)
	if err != nil {
		return result, err
	}
	if !slices.Contains(agentEvents, req.Event) || len(req.Timers) > maxTimers || len(req.Inbox) > 4096 || len(r.conn.Ancestry) == 0 && r.box == nil {
		return result, protocol.Errorf(protocol.Usage, "the agent's report is not valid").Hintf("see docs/protocol.md")
	}
	req.Reply = lastWords(req.Reply, r.Settings.MaxMessageBytes)
	report := state.Report{AgentRequest: req, Shared: host.Shared, Hook: req.Event != protocol.AgentAttach}
	program, found := host.Find(r.conn.Ancestry, req.PID, report.Hook)
	switch {
	case r.box != nil:
		report.Headless = req.OneShot
	case found:
		report.Process, report.Headless = program.Process, program.Headless
	case report.Hook:
		return result, protocol.Errorf(protocol.Unidentified, "this does not run under %s", host.Title).Hintf("only the agent itself runs its hooks")
	default:
		report.Process, report.Alone = r.conn.Ancestry[0], true
		report.Launcher, _ = hosts.Launcher(r.conn.Ancestry)
	}
	if !program.Inbox {
		report.Inbox = ""
	}
	if req.Event == protocol.AgentStart || req.Event == protocol.AgentAttach {
		r.lookAtAgents(false) // A name is free as soon as its last holder has died.
	}
	agent := delegator{report.Process, r.conn.Box}
	if r.box == nil || !req.OneShot {
		r.delegations.note(agent, req)
	}
	result.Subagent = r.delegations.has(agent)
	report.CanRing = req.CanRing && !result.Subagent // The doorbell would reach the subagent's model.
	reported, err := atOnce(func(s *state.State, c *state.Call, report state.Report) (state.Reported, error) {
		if err := r.refuseAbandoned(c); err != nil { // Again, now that the conversation's end cannot overtake the report.
			return state.Reported{}, err
		}
		return s.Agent(c, report)
	})(r, report)
	result.Boxed, result.NeedsRinger = r.box != nil, reported.NeedsRinger
	result.OneShot, result.Guest = report.Headless, reported.Guest
	if reported.Ring != nil {
		result.Doorbell = hosts.Doorbell(reported.Ring.Unread, reported.Ring.Serial)
	}
	return result, err
}

func (r request) bell(req protocol.BellRequest) (protocol.Bell, error) {
	if _, err := hosts.Named(req.Host); err != nil {
		return protocol.Bell{}, err
	}
	return inTime((*state.State).Bell)(r, req)
}

func targetOf(a record.Agent) hosts.Target {
	return hosts.Target{Process: a.Process, Inbox: a.Inbox, Conversation: a.Conversation}
}

func (e *engine) ring(r *state.Ring) {
	ctx, cancel := context.WithTimeout(e.running, ringTimeout)
	defer cancel()
	host, err := hosts.Named(r.Agent.Host)
	if err == nil {
		err = host.Ring(ctx, targetOf(r.Agent), hosts.Doorbell(r.Unread, r.Serial))
	}
	e.loop.post(func(s *state.State) { s.Rang(r, err) })
}

// agentWatch is what the last look saw of each agent, where that differed from its hooks.
type agentWatch map[*record.Session]protocol.SessionState

func (e *engine) watchAgents() {
	for tick := time.Tick(lookEvery); ; {
		select {
		case <-e.running.Done():
			return
		case <-tick:
			e.lookAtAgents(true)
			e.lookAtAwaited()
			e.lookAtReaders()
			e.lookAtHelpers()
		}
	}
}

// lookAtAwaited releases those who wait on a session whose worktree was removed.
func (e *engine) lookAtAwaited() {
	if c := (&state.Call{Serial: e.calls.Add(1)}); e.loop.blocked.Load() && e.survey(c, (*state.State).WaitedOn) == nil {
		e.loop.post(func(s *state.State) { _ = s.TakeSurveys(c) }) // Thorough surveys need nothing more.
	}
}

// lookAtAgents takes agents offline whose process has ended. The regular look
// also mends their state, once it has seen the same twice: a host's own record
// and its hooks do not change at the same instant.
func (e *engine) lookAtAgents(regular bool) {
	live := e.loop.agents.Load()
	if live == nil {
		return
	}
	seen, alive := agentWatch{}, map[identity.Process]bool{}
	for _, row := range *live {
		host, err := hosts.Named(row.Agent.Host)
		if err != nil || row.Agent.Shared && alive[row.Agent.Process] {
			continue
		}
		now := host.Observe(targetOf(row.Agent), row.Agent.State)
		alive[row.Agent.Process] = now != protocol.Offline
		if now == "" || now == row.Agent.State {
			continue
		}
		if seen[row] = now; now == protocol.Offline || regular && e.sighted[row] == now {
			e.loop.post(func(s *state.State) { s.Observe(row, now) })
		}
	}
	if regular {
		e.sighted = seen
	}
}
