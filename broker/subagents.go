package broker

import (
	"slices"
	"sync"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// delegations counts the subagents that each agent is waiting for, where a
// host's calls do not say who makes them. Until they end, all calls are theirs.
type delegations struct {
	mu      sync.Mutex
	running map[delegator]int
}

// delegator is an agent: its process, or the container that it runs in.
type delegator struct {
	process identity.Process
	box     record.SessionID
}

// note applies an agent's event. An interrupted subagent reports no end, so the count ends with the turn.
func (d *delegations) note(agent delegator, req protocol.AgentRequest) {
	d.mu.Lock()
	defer d.mu.Unlock()
	count := d.running[agent] + req.Subagents
	if count <= 0 || slices.Contains([]protocol.AgentEvent{protocol.AgentStart, protocol.AgentPrompt, protocol.AgentIdle, protocol.AgentEnd}, req.Event) {
		delete(d.running, agent)
		return
	}
	if d.running == nil {
		d.running = map[delegator]int{}
	}
	d.running[agent] = count
}

func (d *delegations) has(agent delegator) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.running[agent] > 0
}

// fromSubagent reports whether a subagent makes the request.
func (r request) fromSubagent() bool {
	if r.call.Subagent || r.delegations.has(delegator{box: r.conn.Box}) {
		return true
	}
	at := slices.IndexFunc(r.conn.Ancestry, func(p identity.Process) bool { return r.delegations.has(delegator{process: p}) })
	// An agent that the subagent started has mail of its own.
	return at >= 0 && !slices.ContainsFunc(*r.loop.agents.Load(), func(row *record.Session) bool {
		return slices.Contains(r.conn.Ancestry[:at], row.Agent.Process)
	})
}
