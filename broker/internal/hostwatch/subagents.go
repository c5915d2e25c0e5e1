package hostwatch

import (
	"slices"
	"sync"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol/hostevent"
)

// subagentCounts counts the subagents that each agent is waiting for, on hosts whose
// calls do not say who makes them. Until its subagents end, all of an agent's calls are theirs.
type subagentCounts struct {
	mu     sync.Mutex
	counts map[agentKey]int
}

// agentKey identifies an agent by its process, or by the container that it runs in.
type agentKey struct {
	process   identity.Process
	container uint64
}

// turnBoundaries reset an agent's count, because an interrupted subagent reports no end.
var turnBoundaries = []hostevent.Event{hostevent.Start, hostevent.Prompt, hostevent.Idle, hostevent.End}

func (s *subagentCounts) update(agent agentKey, req hostevent.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := s.counts[agent] + req.Subagents
	if count <= 0 || slices.Contains(turnBoundaries, req.Event) {
		delete(s.counts, agent)
		return
	}
	if s.counts == nil {
		s.counts = map[agentKey]int{}
	}
	s.counts[agent] = count
}

func (s *subagentCounts) running(agent agentKey) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[agent] > 0
}

// InSubagent reports whether the caller's agent is waiting for a subagent, which then makes all of its calls.
func (w *Watcher) InSubagent(caller Caller) bool {
	if w.subagents.running(agentKey{container: caller.Container}) {
		return true
	}
	parent := slices.IndexFunc(caller.Ancestry, func(p identity.Process) bool { return w.subagents.running(agentKey{process: p}) })
	if parent < 0 {
		return false
	}
	for session := range w.directory.LiveAgents() {
		if slices.Contains(caller.Ancestry[:parent], session.Agent().Process) {
			return false // An agent that the subagent started has mail of its own.
		}
	}
	return true
}
