package hostwatch

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"testing"

	"github.com/rs/zerolog"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

// fakeDirectory records what it is told, in order.
type fakeDirectory struct {
	live []Session
	told []string
}

func (d *fakeDirectory) LiveAgents() iter.Seq[Session] { return slices.Values(d.live) }

func (d *fakeDirectory) Report(_, conversation string, report Report) error {
	d.told = append(d.told, fmt.Sprint(conversation, " reports ", report.Event))
	return nil
}

type fakeSession struct {
	directory *fakeDirectory
	agent     Agent
}

func (s fakeSession) Agent() Agent { return s.agent }

func (s fakeSession) Observe(seen protocol.SessionState) {
	s.directory.told = append(s.directory.told, fmt.Sprint(s.agent.Conversation, " is ", seen))
}

func TestAnyHostThatListsItsConversationsIsFollowed(t *testing.T) {
	process, _ := identity.Running(os.Getpid())
	directory, relayHome := &fakeDirectory{}, home.Home(t.TempDir())
	directory.live = []Session{fakeSession{directory, Agent{Host: protocol.Other, Target: hosts.Target{Process: process, Conversation: "closed"}}}}
	if err := os.WriteFile(relayHome.HostDir("new"), []byte("/settings\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	w := New(directory, relayHome, zerolog.Nop())
	f := follower{w, t.Context(), &hosts.Host{Name: "new"}, func() {}}

	left := hosts.Conversation{Process: process, ID: "left", State: protocol.Busy, Abandoned: true}
	f.Listed(process, []hosts.Conversation{left, {Process: process, ID: "open", State: protocol.Idle}})
	if want := []string{"closed is offline", "left reports end", "open reports idle"}; !slices.Equal(directory.told, want) {
		t.Errorf("the directory was told %q, want %q", directory.told, want)
	}
	ancestry := []identity.Process{process}
	if err := w.RefuseAbandoned(ancestry, "left"); !errors.Is(err, protocol.Forbidden) {
		t.Errorf("a call from an abandoned conversation got %v", err)
	}
	left.Abandoned = false
	f.Changed(left)
	if err := w.RefuseAbandoned(ancestry, "left"); err != nil {
		t.Errorf("a call from a resumed conversation got %v", err)
	}
}

func TestASubagentThatReportsNoEndIsOverWithItsParentsTurn(t *testing.T) {
	w, caller := New(&fakeDirectory{}, "", zerolog.Nop()), Caller{Container: 1}
	for _, step := range []struct {
		event     hostevent.Event
		subagents int
		want      bool
	}{{hostevent.Busy, 1, true}, {hostevent.Busy, 1, true}, {hostevent.Busy, -1, true}, {hostevent.Idle, 0, false}} {
		report, err := w.Identify(caller, hostevent.Request{Host: protocol.Other, Event: step.event, Subagents: step.subagents, CanRing: true})
		if err != nil || w.InSubagent(caller) != step.want || report.CanRing == step.want {
			t.Errorf("after %+v, the report is %+v (%v)", step, report, err)
		}
	}
}
