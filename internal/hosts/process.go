package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Program is an agent's process.
type Program struct {
	Process identity.Process
	// Headless is set for a one-shot run, and Inbox when it can be rung.
	Headless, Inbox bool
}

var shells = []string{"sh", "bash", "dash", "zsh", "fish", "ksh", "env"}

// Launcher returns the nearest ancestor of the caller that is not a shell.
func Launcher(ancestry []identity.Process) (identity.Process, []string) {
	for _, p := range ancestry[min(1, len(ancestry)):] {
		args := p.Args()
		if len(args) == 0 || !slices.Contains(shells, strings.TrimPrefix(filepath.Base(args[0]), "-")) {
			return p, args
		}
	}
	return identity.Process{}, nil
}

// Find returns the agent among the caller's ancestors, on the host's own
// evidence only. Otherwise a hook tried by hand would turn a terminal
// multiplexer, and every shell under it, into one agent.
func (h *Host) Find(ancestry []identity.Process, namedPID int, fromHook bool) (Program, bool) {
	namesItself := h.PIDVariable != ""
	if namesItself && fromHook {
		i := slices.IndexFunc(ancestry, func(p identity.Process) bool { return p.PID == namedPID })
		if i < 1 {
			return Program{}, false
		}
		return h.program(ancestry[i], ancestry[i].Args()), true
	}
	p, args := Launcher(ancestry)
	if p.PID == 0 || !Runs(p, h.Name, h.Package) && (!namesItself || p.PID != namedPID) {
		return Program{}, false
	}
	return h.program(p, args), true
}

func (h *Host) program(p identity.Process, args []string) Program {
	args = args[min(1, len(args)):]
	headless := h.OneShot != nil && h.OneShot(p, args)
	return Program{Process: p, Headless: headless, Inbox: !headless && h.HasInbox != nil && h.HasInbox(args)}
}

// NamedPID returns the process that the host names as its own in this process's environment, or 0.
func (h *Host) NamedPID() int { return PIDIn(h.PIDVariable) }

// PIDIn returns the pid in an environment variable, or 0.
func PIDIn(variable string) int {
	pid, _ := strconv.Atoi(os.Getenv(variable))
	return pid
}

// UnderOneShot reports whether this hook or MCP server belongs to a one-shot run.
// The broker finds that out for itself, except of a process in a container or from a OneShotVariable.
func (h *Host) UnderOneShot(fromHook bool) bool {
	program, _ := h.Find(identity.Ancestry(os.Getpid()), h.NamedPID(), fromHook)
	return program.Headless || os.Getenv(h.OneShotVariable) == "1"
}

// Observe returns an agent's state as seen from outside, or "" if that says nothing.
func (h *Host) Observe(t Target, reported protocol.SessionState) protocol.SessionState {
	switch {
	case !t.Process.Alive():
		return protocol.Offline
	case h.ReadState != nil && reported != protocol.Idle:
		return h.ReadState(t)
	}
	return ""
}

// The standard streams of a process.
const Stdin, Stdout = 0, 1

// Redirected reports whether a stream of p is something other than a terminal. Only Linux lets that be known.
func Redirected(p identity.Process, stream int) (yes, known bool) {
	path, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", p.PID, stream))
	if err != nil {
		return false, false
	}
	return !strings.HasPrefix(path, "/dev/pts/") && !strings.HasPrefix(path, "/dev/tty") && path != "/dev/console", true
}

// StartedWith reports whether p started with any of the variables, each given as NAME=VALUE.
func StartedWith(p identity.Process, variables ...string) bool {
	return slices.ContainsFunc(p.Environ(), func(v string) bool { return slices.Contains(variables, v) })
}
