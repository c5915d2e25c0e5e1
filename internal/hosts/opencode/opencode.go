// Package opencode is all that relay knows of OpenCode. What it exports beside Host is for programs that are built on OpenCode.
package opencode

import (
	"cmp"
	"context"
	_ "embed" // For plugin.js.
	"io"
	"net"
	"slices"
	"time"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/markers"
	"github.com/relay/relay/internal/hosts/plugin"
	"github.com/relay/relay/internal/hosts/setup"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

const (
	// ResultBytes keeps a result under the host's limit of 2,000 lines, however short the lines are.
	ResultBytes = 8000
	// MaxWait is inside [plugin.CallSeconds].
	MaxWait = 4 * time.Minute

	// MainVariable and OwnVariable get different values from the plugin, in the commands of any conversation that the mail is not for.
	MainVariable = "RELAY_MAIN_CONVERSATION"
	OwnVariable  = "RELAY_OWN_CONVERSATION"
)

//go:embed plugin.js
var script string

// Host describes OpenCode.
var Host = hosts.Host{
	Name: protocol.OpenCode, Title: "OpenCode",
	Folder: hosts.Folder{Variable: "XDG_CONFIG_HOME", Below: "opencode", Default: ".config/opencode"},
	Helper: &Helper,

	Package:     "opencode-ai",
	Variables:   markers.Variables{Marker: "OPENCODE_PID", Conversation: MainVariable, Thread: OwnVariable},
	PIDVariable: plugin.PIDVariable,
	OneShot:     OneShot,

	ResultBytes: ResultBytes,
	MaxWait:     MaxWait,

	ReadHook: ReadHook,

	HasInbox:     plugin.HasInbox,
	SendDoorbell: SendDoorbell,

	Install: Install,
	Tested:  "1.19.5",
	Ask: func(_ context.Context, run hosts.Runner) []hosts.Answer {
		return Program{Name: protocol.OpenCode, Title: "OpenCode", PureVariable: "OPENCODE_PURE", BuildAgent: "build"}.Ask(run)
	},
}

// Helper says how to start the host as a helper.
var Helper = hosts.Helper{
	Parse: parseCommandLine,
	// With the last four, the terminal shows a conversation that the plugin does not know of.
	UnwakeableOptions: []string{"--pure", "--mini", "--continue", "-c", "--session", "-s"},
	ModelOptions:      []string{"--model", "-m"},
}

// Install plans the plugin.
func Install(p *setup.Plan) { plugin.Install(p, p.Path("plugins/relay.js"), script) }

func parseCommandLine(args []string) hosts.CommandLine {
	return hosts.ParseCommandLine(args, "-m", "--model", "-s", "--session", "--agent", "--prompt", "--log-level",
		"--port", "--hostname", "--mdns-domain", "--cors", "--replay-limit", "--worktree")
}

// errands are the commands that load plugins and end by themselves. Any other word is a server's command, or a project's folder.
var errands = []string{
	"run", "github", "pr", "mcp", "debug", "agent", "models", "providers", "auth", "stats", "export", "import", "session",
	"plugin", "plug", "db", "generate", "config", "roll-call", "profile",
}

// OneShot reports whether a command line runs one prompt, or none.
func OneShot(_ identity.Process, args []string) bool {
	line := parseCommandLine(args)
	return slices.Contains(errands, line.Command) && !line.Has("--interactive", "-i")
}

// arguments returns those that follow the name of a process's program.
func arguments(p identity.Process) []string {
	args := p.Args()
	return args[min(1, len(args)):]
}

// ReadHook reads an event from the plugin. A command such as "models" loads the plugin too,
// so a one-shot run gets its session only with its prompt.
func ReadHook(r io.Reader) (hosts.Hook, error) {
	hook, err := plugin.ReadHook(r)
	if agent := (identity.Process{PID: hook.Request.PID}); hook.Request.Event == hostevent.Start && OneShot(agent, arguments(agent)) {
		hook.Request.Event = ""
	}
	return hook, err
}

// SendDoorbell also tells the plugin what the command line chose, which only the terminal knows.
func SendDoorbell(_ context.Context, conn net.Conn, agent hosts.Target, doorbell string) error {
	return ringFor(arguments(agent.Process), doorbell).Send(conn)
}

func ringFor(args []string, doorbell string) plugin.Ring {
	chosen := parseCommandLine(args).Options
	return plugin.Ring{Doorbell: doorbell, Mode: chosen["--agent"], Model: cmp.Or(chosen["--model"], chosen["-m"])}
}
