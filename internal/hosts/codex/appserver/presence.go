package appserver

import (
	"context"
	"runtime"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol"
)

// The daemon keeps a thread after its terminal has left it: to the end of its turn, and for a minute
// more. This file decides which threads are abandoned in that way, and when one has a terminal again.

// terminalEnded returns the threads that are abandoned now that a terminal has ended.
func (f *follower) terminalEnded(ctx context.Context, terminal *terminalState) (left []hosts.Conversation) {
	terminal.ended = true
	for _, t := range f.threads {
		if t.terminal != terminal || t.Abandoned {
			continue
		}
		t.Abandoned = !t.resumed || !f.findTerminal(ctx, t)
		if t.Abandoned {
			left = append(left, t.Conversation)
		}
	}
	return left
}

// supersede returns the threads that are abandoned because t took their place in their terminal.
func (f *follower) supersede(t *loadedThread) (left []hosts.Conversation) {
	for _, old := range f.threads {
		if old != t && !old.Abandoned && f.replaces(t, old) {
			old.Abandoned = true
			left = append(left, old.Conversation)
		}
	}
	return left
}

// replaces reports whether the terminal that showed old has left it for t.
func (f *follower) replaces(t, old *loadedThread) bool {
	switch {
	case old.terminal == nil || t.terminal == nil:
		return false
	case old.Dir != t.Dir:
		// A terminal changes folder only between turns. So a busy thread elsewhere is one that it runs beside the new one.
		return old.terminal == t.terminal && old.State == protocol.Idle
	}
	return old.terminal == t.terminal || old.terminal.guessed && f.spareProcess(old).PID == 0
}

// resume notes that a terminal has opened a thread that was still loaded. The daemon does not say which terminal.
func (f *follower) resume(ctx context.Context, t *loadedThread) {
	if t.terminal != nil && t.terminal.ended && !f.findTerminal(ctx, t) {
		t.terminal = nil
	}
	t.Abandoned, t.resumed = false, true
}

// reconsider is for an abandoned thread that begins a turn. The daemon begins
// some by itself, so the thread is back only if a terminal may be showing it.
func (f *follower) reconsider(ctx context.Context, t *loadedThread) {
	if !t.terminal.ended || runtime.GOOS != "linux" || f.findTerminal(ctx, t) {
		t.Abandoned = false
	}
}

// findTerminal gives t a terminal that its port does not name, if its folder has one to spare.
func (f *follower) findTerminal(ctx context.Context, t *loadedThread) bool {
	process := f.spareProcess(t)
	if process.PID != 0 {
		t.terminal, t.resumed = &terminalState{guessed: true}, true
		f.watch(ctx, t.terminal, process.Alive)
	}
	return process.PID != 0
}

// spareProcess returns the newest terminal in t's folder, if there are more of them than the other threads there have.
func (f *follower) spareProcess(t *loadedThread) (newest identity.Process) {
	inUse := map[*terminalState]bool{}
	for _, other := range f.threads {
		if other != t && other.Dir == t.Dir && !other.Abandoned && other.terminal != nil && !other.terminal.ended {
			inUse[other.terminal] = true
		}
	}
	processes := f.terminalsIn(t.Dir)
	for _, p := range processes {
		if len(processes) > len(inUse) && p.Start >= newest.Start {
			newest = p
		}
	}
	return newest
}
