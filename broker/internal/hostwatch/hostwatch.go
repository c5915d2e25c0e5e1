// Package hostwatch is the broker's side of the programs that run agents. It finds the process
// that a report is about, notices what fires no hook, follows the hosts that can list their
// conversations, and rings doorbells.
//
// It knows no host by name, and reaches the broker's state only through [Directory].
// Nothing in it runs on the broker's loop, except [Watcher.RefuseAbandoned], which does no I/O.
package hostwatch

import (
	"iter"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/protocol"
)

// PollInterval is how often to call [Watcher.Poll]. Neither kill -9 nor Esc fires a hook.
const PollInterval = 500 * time.Millisecond

// Directory is what a Watcher needs of the broker's state. It is called from several goroutines.
type Directory interface {
	// LiveAgents returns the sessions of the agents that are not offline.
	LiveAgents() iter.Seq[Session]
	// Report applies an event of a conversation that works in dir, and returns once that is stored.
	Report(dir, conversation string, report Report) error
}

// Session is a snapshot of an agent's session. Two are equal (==) if the session did not change between them.
type Session interface {
	Agent() Agent
	// Observe records a state that was seen from outside the agent. It need not wait for the result.
	Observe(seen protocol.SessionState)
}

// Agent is what the broker has recorded of an agent.
type Agent struct {
	hosts.Target
	Host  protocol.Host
	State protocol.SessionState
}

// Caller is where a request comes from.
type Caller struct {
	// Ancestry is the calling process, then its parent, and so on.
	Ancestry []identity.Process
	// Container identifies the container whose socket was called, or is 0.
	Container uint64
}

// Watcher keeps the directory in step with the agents' programs. It is safe for concurrent use.
type Watcher struct {
	directory Directory
	home      home.Home
	log       zerolog.Logger

	// lastPoll has the states that the last poll saw, where they differed from the recorded ones.
	lastPoll map[Session]protocol.SessionState
	// abandoned maps the conversationKey of each conversation that runs on without a terminal to its host's name.
	abandoned sync.Map
	subagents subagentCounts
}

// New returns a watcher for the broker whose folder is home.
func New(directory Directory, home home.Home, log zerolog.Logger) *Watcher {
	return &Watcher{directory: directory, home: home, log: log}
}

// EndDeadAgents takes offline the agents whose process has ended.
func (w *Watcher) EndDeadAgents() { w.observeAgents(nil) }

// Poll does what EndDeadAgents does, and also corrects a state that it sees on two polls in a row:
// a host's own record and its hooks do not change at the same instant. Only one goroutine may call it.
func (w *Watcher) Poll() { w.lastPoll = w.observeAgents(w.lastPoll) }

// observeAgents returns the states that differ from the recorded ones. It records
// those that are offline, or that are in seenBefore too.
func (w *Watcher) observeAgents(seenBefore map[Session]protocol.SessionState) map[Session]protocol.SessionState {
	seen, alive := map[Session]protocol.SessionState{}, map[identity.Process]bool{}
	for session := range w.directory.LiveAgents() {
		agent := session.Agent()
		host, err := known.Named(agent.Host)
		if err != nil || host.Shared && alive[agent.Process] {
			continue
		}
		state := host.Observe(agent.Target, agent.State)
		alive[agent.Process] = state != protocol.Offline
		if state == "" || state == agent.State {
			continue
		}
		seen[session] = state
		if state == protocol.Offline || seenBefore[session] == state {
			session.Observe(state)
		}
	}
	return seen
}
