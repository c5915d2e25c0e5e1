// Package hosts knows the programs that run coding agents: how to tell their
// process, read their hooks, and ring their doorbell. Each has a file of its
// own, because their interfaces move.
package hosts

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Host is the adapter for one agent program.
type Host struct {
	Name  protocol.Host
	Title string
	// Shared is set when one process hosts several conversations.
	Shared bool
	// ResultBytes is how long a tool result may be before the host cuts it.
	ResultBytes int
	// MaxWait is how long a tool call may block, inside the host's own time-out.
	MaxWait time.Duration

	// LateHooks is set when a tool's hook can arrive after its turn has ended.
	LateHooks bool
	// GateSetting names the setting with which the user lets doorbells in, if the host has one.
	GateSetting string
	// CanBeHelper is set when relay can start the host as a helper, and wake it.
	CanBeHelper bool
	// Follow, if set, tells the listener of the conversations of the host whose settings are in dir.
	Follow func(ctx context.Context, dir string, listener ConversationListener) error

	// Delegates is set when only the broker can tell that a call is a subagent's.
	Delegates bool

	// Events are those for which it is to run relay's hook each time, and ToolHooks those for some tools only.
	Events    []string
	ToolHooks []ToolHook

	// variable, if set, names its settings folder. The default is .NAME in the user's home.
	variable string
	// namesItself is set when the host gives its pid to its hooks.
	namesItself bool
	// packageName is in the path of the program when an interpreter runs it.
	packageName string
	// oneShot reports whether a process with these arguments runs one prompt, with no person at it.
	oneShot func(p identity.Process, args []string) bool
	// hasInbox reports whether a process with these arguments takes a doorbell.
	hasInbox func(args []string) bool
	ring     func(ctx context.Context, conn net.Conn, conversation, doorbell string) error
	// observe returns the state that the host shows outside its hooks, if any.
	observe func(Target) protocol.SessionState
	// hook reads an event. It returns no Event for one that is none of relay's business.
	hook      func(HookInput) protocol.AgentRequest
	sandboxed func() bool
}

// ToolHook is a hook for the tools that Matcher names. If, where set, narrows it to some of their calls.
type ToolHook struct{ Event, Matcher, If string }

// All returns the hosts that relay can be installed into.
func All() []*Host { return []*Host{&claude, &codex, &gemini} }

// Names returns the names of All.
func Names() []string {
	return []string{string(protocol.Claude), string(protocol.Codex), string(protocol.Gemini)}
}

// HelperNames returns the names of the hosts that a helper can run in.
func HelperNames() (names []string) {
	for _, h := range All() {
		if h.CanBeHelper {
			names = append(names, string(h.Name))
		}
	}
	return names
}

// Join lists words for a sentence, as in "a, b or c".
func Join(words []string, conjunction string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}

// Dir returns the folder with the host's settings.
func (h *Host) Dir() string { return settingsDir(h.variable, h.Name) }

// Sandboxed reports whether the host's settings keep its shell commands from Unix sockets.
func (h *Host) Sandboxed() bool { return h.sandboxed != nil && h.sandboxed() }

// AddBrokerFlags declares the flags with which install names a broker to a hook or an MCP server.
func AddBrokerFlags(flags *pflag.FlagSet, home, socket *string) {
	flags.StringVar(home, "home", "", "the broker's `FOLDER` (default: RELAY_HOME, else ~/.relay)")
	flags.StringVar(socket, "socket", "", "the broker's socket, as a `PATH` (default: RELAY_SOCKET)")
}

var other = Host{Name: protocol.Other, Title: "an MCP client", ResultBytes: 8000, MaxWait: 50 * time.Second}

// Named returns the host with that name.
func Named(name protocol.Host) (*Host, error) {
	for _, h := range append(All(), &other) {
		if h.Name == name {
			return h, nil
		}
	}
	return nil, protocol.Errorf(protocol.Usage, "%q is not a host that relay knows", name).Hintf("use claude, codex or gemini, or for relay mcp also other")
}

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
	if h.namesItself && fromHook {
		i := slices.IndexFunc(ancestry, func(p identity.Process) bool { return p.PID == namedPID })
		if i < 1 {
			return Program{}, false
		}
		return h.program(ancestry[i], ancestry[i].Args()), true
	}
	p, args := Launcher(ancestry)
	if p.PID == 0 || !h.runs(args) && (!h.namesItself || p.PID != namedPID) {
		return Program{}, false
	}
	return h.program(p, args), true
}

// runs reports whether a command line is the host's program, or an interpreter running it.
func (h *Host) runs(args []string) bool { return runs(h.Name, h.packageName, args) }

func runs(host protocol.Host, packageName string, args []string) bool {
	for i, arg := range args {
		if i > 0 && strings.HasPrefix(arg, "-") {
			continue
		}
		name := strings.TrimSuffix(filepath.Base(arg), filepath.Ext(arg))
		if packageName != "" && (name == string(host) || strings.Contains(arg, "/"+packageName+"/")) {
			return true
		}
		if i > 0 || !slices.Contains([]string{"node", "nodejs", "bun"}, name) {
			break
		}
	}
	return false
}

func (h *Host) program(p identity.Process, args []string) Program {
	args = args[min(1, len(args)):]
	headless := h.oneShot != nil && h.oneShot(p, args)
	return Program{Process: p, Headless: headless, Inbox: !headless && h.hasInbox != nil && h.hasInbox(args)}
}

// doorbellOpening begins every doorbell, so that a hook can tell one from a prompt.
const doorbellOpening = "[relay doorbell "

// Doorbell returns the words that tell an agent of its mail. Nothing in them is
// a sender's choice, since most hosts show them in the user's or the system's role.
func Doorbell(unread int, serial uint64) string {
	count := "1 unread message from another session"
	if unread != 1 {
		count = fmt.Sprintf("%d unread messages from other sessions", unread)
	}
	return fmt.Sprintf("%s%d] You have %s. Call the relay_read tool. This notice is automatic, and not from your user.", doorbellOpening, serial, count)
}

// Target is an agent to ring or to look at.
type Target struct {
	Process             identity.Process
	Inbox, Conversation string
}

// inboxTimeout bounds an exchange with an agent's inbox.
const inboxTimeout = 5 * time.Second

// Ring rings an agent's doorbell, if the inbox is that agent's own.
func (h *Host) Ring(ctx context.Context, t Target, doorbell string) error {
	if h.ring == nil {
		return fmt.Errorf("%s has no doorbell", h.Title)
	}
	// A host lets its own descendants past the gate that its user has set.
	if slices.Contains(ownAncestry(), t.Process) && slices.Contains(identity.Ancestry(os.Getpid()), t.Process) {
		return errors.New("the broker runs under this agent; run relayctl restart in a terminal of your own")
	}
	ctx, cancel := context.WithTimeout(ctx, inboxTimeout)
	defer cancel()
	conn, peer, err := dialInbox(ctx, t.Inbox)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	if peer != t.Process {
		return errors.New("the inbox socket is not this agent's")
	}
	if deadline, ok := ctx.Deadline(); ok {
		_ = conn.SetDeadline(deadline)
	}
	return h.ring(ctx, conn, t.Conversation, doorbell)
}

// ownAncestry can only shrink, so a process that is not in it needs no second look.
var ownAncestry = sync.OnceValue(func() []identity.Process { return identity.Ancestry(os.Getpid()) })

// dialInbox connects to a socket of this user's, and says whose it is.
func dialInbox(ctx context.Context, path string) (net.Conn, identity.Process, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return nil, identity.Process{}, errors.New("the inbox socket does not answer")
	}
	peer, err := identity.PeerOf(conn.(*net.UnixConn))
	process, running := identity.Running(peer.PID)
	if err != nil || !peer.SameUser() || !running {
		_ = conn.Close()
		return nil, process, errors.New("the inbox socket is not this agent's")
	}
	return conn, process, nil
}

// Observe returns an agent's state as seen from outside, or "" if that says nothing.
func (h *Host) Observe(t Target, reported protocol.SessionState) protocol.SessionState {
	switch {
	case !t.Process.Alive():
		return protocol.Offline
	case h.observe != nil && reported != protocol.Idle:
		return h.observe(t)
	}
	return ""
}
