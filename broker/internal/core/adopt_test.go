package core

import (
	"testing"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol/hostevent"
)

func TestAHookTakesOverTheSessionOfAServerOnlyIfThatIsItsOwn(t *testing.T) {
	host, server := identity.Process{PID: 7}, identity.Process{PID: 8}
	for _, c := range []struct {
		name         string
		shared       bool
		conversation string
		sessions     int
	}{
		{"its host has one conversation", false, "two", 1},
		{"it is of the same conversation", true, "one", 1},
		{"it is of another conversation", true, "two", 2},
	} {
		f, early, hook := newFixture(t), shell(""), shell("")
		early.Conversation, hook.Conversation = "one", c.conversation
		must(f, f.ops.Agent, early, agents.Report{Request: hostevent.Request{Event: hostevent.Attach}, Process: server, Launcher: host, Alone: true})
		must(f, f.ops.Agent, hook, agents.Report{Request: hostevent.Request{Event: hostevent.Prompt}, Process: host, Shared: c.shared, Hook: true})
		if got := f.Directory.Len(); got != c.sessions {
			t.Errorf("if %s, there are %d sessions", c.name, got)
		}
	}
}
