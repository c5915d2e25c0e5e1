// Package leftover finds the processes that still run after a helper has stopped, and ends those that are surely its own.
//
// A process that was started with nohup or setsid has no parent that tells where it came from, and its folder
// proves nothing, since the person works there too. What it has inherited in its environment does tell.
package leftover

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/protocol"
)

// Variable is set in a helper's terminal, to the path at which its worktree was made.
const Variable = "RELAY_HELPER"

const (
	// settling is the time for what ends by itself once its agent has, such as an MCP server or a last hook.
	settling = 500 * time.Millisecond
	// grace is the time between SIGTERM and SIGKILL.
	grace = 3 * time.Second
	// maxRounds bounds how often Clear looks again for what was started while it ended the rest.
	maxRounds = 3
)

// Helper is a helper whose program has ended.
type Helper struct {
	Host protocol.Host
	// Mark is its value of Variable, and Worktree is where its worktree is now.
	Mark, Worktree string
	// Conversation is its id in a host that runs several in one process.
	Conversation string
	// Caller is the process that asks, which is neither ended nor named.
	Caller identity.Process
}

// Clear ends the processes that a helper has left in its worktree. It also returns those that
// go on: any other in the worktree, and the helper's own that work elsewhere.
func Clear(ctx context.Context, h Helper) (ended, left []protocol.Process) {
	own, others := h.find()
	if len(own) > 0 {
		awaitEnd(ctx, own, settling)
		own, others = h.find()
	}
	for round := 0; round < maxRounds && len(own) > 0 && ctx.Err() == nil; round++ {
		signal(own, syscall.SIGTERM)
		signal(own, syscall.SIGCONT)
		awaitEnd(ctx, own, grace)
		if ctx.Err() == nil {
			signal(own, syscall.SIGKILL)
			awaitEnd(ctx, own, grace)
		}
		ended = append(ended, describe(slices.DeleteFunc(own, process.Alive))...)
		own, others = h.find()
	}
	return ended, describe(append(own, others...))
}

// A process has its command line, which cannot be read once it has ended.
type process struct {
	identity.Process
	args []string
}

// find returns the processes to end, and those only to name.
func (h Helper) find() (own, others []process) {
	all := identity.OwnProcesses()
	// What has a terminal may be in the person's hands, and so may what holds one open, such as a tmux server or an editor.
	attended := map[identity.Process]bool{}
	for _, p := range all {
		if p.HasTerminal() {
			for _, ancestor := range identity.Ancestry(p.PID) {
				attended[ancestor] = true
			}
		}
	}
	for _, p := range all {
		inside := strings.HasPrefix(p.Dir()+"/", h.Worktree+"/")
		if p == h.Caller || !inside && p.Getenv(Variable) != h.Mark {
			continue
		}
		switch origin := h.originOf(p); {
		case origin == helper && inside && !attended[p]:
			own = append(own, process{p, p.Args()})
		case origin == helper || origin == unknown && inside:
			others = append(others, process{p, p.Args()})
		}
	}
	return own, others
}

// An origin is who has started a process.
type origin int

const (
	unknown origin = iota
	helper
	// runningHost is an agent's program that is still there. It has started the process for itself, and will end it.
	runningHost
)

// originOf goes up from p to the first process that tells, since one may have cleared its environment.
func (h Helper) originOf(p identity.Process) origin {
	host, err := known.Named(h.Host)
	if err != nil {
		return unknown
	}
	marked, command := false, false
	for _, ancestor := range identity.Ancestry(p.PID) {
		if isAgent(ancestor) { // The helper's own terminal has closed, so this one serves somebody else.
			if command || ancestor == p {
				return unknown
			}
			return runningHost
		}
		for _, other := range known.All() {
			command = command || other.Variables.Marker != "" && ancestor.Getenv(other.Variables.Marker) != ""
			// A shared process gives every conversation the variables of the terminal that started it.
			if other.Shared && ancestor.Getenv(other.Variables.Conversation) != "" {
				if other == host && ancestor.Getenv(other.Variables.Conversation) == h.Conversation {
					return helper
				}
				return unknown
			}
		}
		marked = marked || ancestor.Getenv(Variable) == h.Mark
	}
	if marked {
		return helper
	}
	return unknown
}

func isAgent(p identity.Process) bool {
	args := p.Args()
	return slices.ContainsFunc(known.All(), func(h *hosts.Host) bool { return hosts.IsProgram(args, h.Name, h.Package) })
}

func signal(processes []process, s syscall.Signal) {
	for _, p := range processes {
		if p.Alive() {
			_ = syscall.Kill(p.PID, s) // One that does not end is named.
		}
	}
}

func awaitEnd(ctx context.Context, processes []process, limit time.Duration) {
	for late := time.Now().Add(limit); slices.ContainsFunc(processes, process.Alive) && time.Now().Before(late) && ctx.Err() == nil; {
		time.Sleep(10 * time.Millisecond)
	}
}

// describe leaves out the arguments, which may hold a secret.
func describe(processes []process) (described []protocol.Process) {
	for _, p := range processes {
		if len(p.args) > 0 { // Otherwise it was already ending.
			program, _, _ := strings.Cut(filepath.Base(p.args[0]), " ")
			described = append(described, protocol.Process{PID: p.PID, Program: envelope.Prefix(envelope.Mend(program), 40)})
		}
	}
	return described
}
