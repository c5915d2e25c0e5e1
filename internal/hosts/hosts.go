// Package hosts describes a program that runs coding agents, and has what all such programs
// share: finding their process, reading their hooks, and ringing their doorbell.
//
// It names none of them. Each has a folder below this one, which fills in a [Host], and a line in package known.
package hosts

import (
	"context"
	"io"
	"net"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts/markers"
	"github.com/relay/relay/internal/hosts/setup"
	"github.com/relay/relay/protocol"
)

// Host is all that relay knows of one agent program. A function that is nil is something the host cannot do.
//
// Declare one as a plain literal, with no calls, so that it costs nothing when relayctl starts.
type Host struct {
	// Name is also the name of the host's command.
	Name  protocol.Host
	Title string
	// Folder holds the user's settings.
	Folder Folder
	// Helper is set when relay can start the host as a helper, and wake it.
	Helper *Helper

	// The agent's process.

	// Package is in the path of the host's program when an interpreter runs it.
	Package string
	// Variables are those that the host sets for the commands that it runs.
	Variables markers.Variables
	// PIDVariable, if set, is the variable in which the host gives its pid to its hooks.
	PIDVariable string
	// Shared is set when one process runs several conversations.
	Shared bool
	// OneShot reports whether a process with these arguments runs one prompt, with no person at it.
	OneShot func(p identity.Process, args []string) bool
	// OneShotVariable, if set, is the variable that the host sets to 1 for the hooks and the MCP server of such a run.
	OneShotVariable string

	// Calls of MCP tools.

	// ResultBytes is how long a result may be before the host cuts it.
	ResultBytes int
	// MaxWait is how long a call may block, inside the host's own time-out.
	MaxWait time.Duration
	// Caller returns the conversation that a call with this metadata belongs to, and whether a subagent makes it.
	Caller func(meta map[string]any) (conversation string, subagent bool)
	// CountsSubagents is set when calls do not say who makes them, and hooks tell the broker while a subagent runs.
	CountsSubagents bool

	// The agent's state.

	// ReadHook reads the input of "relayctl hook NAME", which the host's hooks or a plugin run.
	ReadHook func(input io.Reader) (Hook, error)
	// LateHooks is set when a tool's hook can arrive after its turn has ended.
	LateHooks bool
	// NoHookBeforePrompt is set when the host runs no hook until its first prompt.
	NoHookBeforePrompt bool
	// ReadState returns the state that the host shows outside its hooks, or "".
	ReadState func(Target) protocol.SessionState
	// Follow tells the listener of the conversations of the host whose settings are in dir, until it loses
	// the host or ctx ends. It is called once Install has called [setup.Plan.RecordDir].
	Follow func(ctx context.Context, dir string, listener ConversationListener) error
	// TerminalsIn returns the processes that show a Shared host's conversations in a folder.
	TerminalsIn func(dir string) []identity.Process

	// The doorbell. Without these, only a hook can carry one.

	// HasInbox reports whether a process with these arguments takes a doorbell on a socket.
	HasInbox func(args []string) bool
	// SendDoorbell rings on conn, whose other end is known to be the agent's process.
	SendDoorbell func(ctx context.Context, conn net.Conn, agent Target, doorbell string) error
	// OpenDelivery is for a host that can begin a turn with a tool's output, which saves its model the call of relay_read.
	// It fails unless the agent is idle, and shown in a terminal. conn is as for SendDoorbell.
	OpenDelivery func(ctx context.Context, conn net.Conn, agent Target) (Deliver, error)
	// RingsBetweenTurns is set for a host that keeps a doorbell until the turn has ended, and runs no hook when one
	// begins a turn. Hooks carry its doorbells while it is busy, and a ring that it lets in makes it busy.
	RingsBetweenTurns bool
	// EndTurn ends the agent's turn, for a host in which closing the terminal does not. conn is as for SendDoorbell.
	EndTurn func(ctx context.Context, conn net.Conn, agent Target) error
	// GateSetting names the setting with which the user lets doorbells in, and GateAdvice says how to set it.
	GateSetting string
	GateAdvice  func() string

	// Install and doctor.

	// Install plans the edits that add relay to the host's settings, or that remove it.
	Install func(*setup.Plan)
	// Expands is the text that begins a variable in the host's settings, if any. relay's paths must not contain it.
	Expands string
	// TurnedOff returns the setting with which the user has turned relay's tools or hooks off, or "".
	TurnedOff func() string
	// Sandboxed reports whether the host's settings keep its shell commands from relay's socket.
	Sandboxed func(socket string) bool
	// Tested is the newest version of the host that relay is tested with, as in "1.2.3".
	Tested string
	// Ask asks the host's program what it has loaded of relay, as with "mcp list". It must send no request to a model.
	Ask func(ctx context.Context, run Runner) []Answer
	// AskVariables, each as NAME=VALUE, are added to the environment of the program that is asked.
	AskVariables []string
}

// Obstacle describes a setting of the user's that keeps relay from working in the host, and its fix. Both are "" if there is none.
func (h *Host) Obstacle() (detail, fix string) {
	if h.TurnedOff == nil {
		return "", ""
	}
	setting := h.TurnedOff()
	if setting == "" {
		return "", ""
	}
	return setting + " keeps relay from working in " + h.Title, "change that in " + h.Folder.Path() + ", or in the project's settings"
}

// AddBrokerFlags declares the flags with which install names a broker to a hook or an MCP server.
func AddBrokerFlags(flags *pflag.FlagSet, home, socket *string) {
	flags.StringVar(home, "home", "", "the broker's `FOLDER` (default: RELAY_HOME, else ~/.relay)")
	flags.StringVar(socket, "socket", "", "the broker's socket, as a `PATH` (default: RELAY_SOCKET)")
}

// Join lists words for a sentence, as in "a, b or c".
func Join(words []string, conjunction string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}
