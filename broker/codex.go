package broker

import (
	"os"
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/codexd"
	"github.com/relay/relay/protocol"
)

// catchUpWait is how long a starting broker holds requests back for Codex's
// conversations, so that the command which started it can reach them.
const catchUpWait = time.Second

// followCodex keeps a session for each conversation in Codex's daemon, once
// relay is installed there. It calls ready when it knows those that are open now.
func (e *engine) followCodex(ready func()) {
	for tick := time.Tick(lookEvery); ; {
		if dir, err := os.ReadFile(e.home.CodexHome()); err == nil {
			inbox := hosts.CodexInbox(strings.TrimSuffix(string(dir), "\n"))
			// Most of the time no daemon runs, and each of its ends is an error.
			_ = hosts.FollowCodex(e.running, inbox, func(daemon identity.Process, loaded []codexd.Thread) {
				e.abandoned.Clear()
				e.closeThreads(daemon, loaded) // First, so that their successors inherit their names.
				for _, t := range loaded {
					e.reportThread(inbox, t)
				}
				ready()
			}, func(t codexd.Thread) { e.reportThread(inbox, t) })
		}
		ready()
		select {
		case <-e.running.Done():
			return
		case <-tick:
		}
	}
}

// threadKey names a conversation in one run of the daemon.
type threadKey struct {
	daemon identity.Process
	id     string
}

// refuseAbandoned refuses a call from a conversation that no terminal shows. Its
// hooks would register it again, and its commands would pass for a person's.
func (e *engine) refuseAbandoned(c *state.Call) error {
	if c.Conversation == "" {
		return nil
	}
	for _, p := range c.Conn.Ancestry {
		if _, abandoned := e.abandoned.Load(threadKey{p, c.Conversation}); abandoned {
			return protocol.Errorf(protocol.Forbidden, "this conversation's terminal has left it, so it has no session, and its mail waits for the worktree's next agent").
				Hintf("carry on without relay; the conversation has a session again when your user resumes it")
		}
	}
	return nil
}

func (e *engine) reportThread(inbox string, t codexd.Thread) {
	if key := (threadKey{t.Daemon, t.ID}); t.Abandoned {
		e.abandoned.Store(key, true)
		t.State = protocol.Offline
	} else {
		e.abandoned.Delete(key)
	}
	if _, err := os.Stat(e.home.CodexHome()); err != nil && t.State != protocol.Offline {
		return // relay has been uninstalled.
	}
	c := &state.Call{Conn: &state.Conn{}, Caller: protocol.Caller{Dir: t.Dir, Conversation: t.ID}}
	e.place(c)
	e.lookAtAgents(false)
	report := state.Report{AgentRequest: protocol.AgentRequest{Host: protocol.Codex, Event: t.State.Event(), Inbox: inbox}, Process: t.Daemon, Shared: true}
	_, err := decide(e, c, func(s *state.State, done func(state.Reported, error)) { done(s.Agent(c, report)) })
	if err != nil && e.running.Err() == nil {
		e.Log.Warn().Err(err).Msg("a Codex conversation got no session")
	}
}

// closeThreads takes offline the conversations that ended while nobody followed the daemon.
func (e *engine) closeThreads(daemon identity.Process, loaded []codexd.Thread) {
	for _, row := range *e.loop.agents.Load() {
		if row.Agent.Process == daemon && !slices.ContainsFunc(loaded, func(t codexd.Thread) bool { return t.Open() && t.ID == row.Agent.Conversation }) {
			e.loop.post(func(s *state.State) { s.Observe(row, protocol.Offline) })
		}
	}
}
