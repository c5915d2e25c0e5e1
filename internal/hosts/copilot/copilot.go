// Package copilot is all that relay knows of GitHub Copilot CLI.
package copilot

import (
	"time"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/markers"
	"github.com/relay/relay/protocol"
)

var folder = hosts.Folder{Variable: "COPILOT_HOME", Default: ".copilot"}

// Host describes Copilot CLI. It cannot be woken without posing as its user, so only its hooks carry a doorbell.
//
// One process is one agent, although /new leaves the old conversation alive in it. With
// a session for each, the worktree's name and mail would stay with the one that the person has left.
var Host = hosts.Host{
	Name: protocol.Copilot, Title: "Copilot CLI", Folder: folder,

	Package:   "@github/copilot",
	Variables: markers.Variables{Marker: "COPILOT_CLI"},
	OneShot:   oneShot,

	ResultBytes: 18000,
	// A call is ended after 180 s.
	MaxWait: 150 * time.Second,

	ReadHook:           readHook,
	NoHookBeforePrompt: true,
	ReadState:          readState,

	Install:   install,
	Expands:   "$",
	TurnedOff: turnedOff,
	Sandboxed: func(string) bool { return readSettings().Sandbox.Enabled },
	Tested:    "1.0.102",
	Ask:       ask,
}

// oneShot follows Copilot CLI, which runs one prompt when it is asked to or when its input
// is no terminal. With --acp or as a server, an editor or an app drives it.
func oneShot(p identity.Process, args []string) bool {
	line := hosts.ParseCommandLine(args, "-p", "--prompt", "-i", "--interactive", "-n", "--name", "-C", "-r")
	if line.Has("--acp", "--server", "--headless", "--stdio", "-i", "--interactive") {
		return false
	}
	piped, _ := hosts.Redirected(p, hosts.Stdin)
	return piped || line.Has("-p", "--prompt")
}
