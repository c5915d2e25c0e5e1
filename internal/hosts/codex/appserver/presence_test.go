package appserver

import (
	"testing"

	"github.com/relay/relay/protocol"
)

func TestAThreadInAnotherFolderReplacesOnlyAnIdleOneOfItsTerminal(t *testing.T) {
	own, other := &terminalState{}, &terminalState{}
	next := &loadedThread{terminal: own}
	next.Dir = "/api"
	for _, c := range []struct {
		terminal *terminalState
		state    protocol.SessionState
		want     bool
	}{{own, protocol.Idle, true}, {own, protocol.Busy, false}, {other, protocol.Idle, false}} {
		old := &loadedThread{terminal: c.terminal}
		old.Dir, old.State = "/web", c.state
		if got := new(follower).replaces(next, old); got != c.want {
			t.Errorf("for one that is %s (same terminal: %v), got %v", c.state, c.terminal == own, got)
		}
	}
}
