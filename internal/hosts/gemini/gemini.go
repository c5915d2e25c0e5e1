// Package gemini is all that relay knows of Gemini CLI.
package gemini

import (
	"time"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/markers"
	"github.com/relay/relay/internal/hosts/setup"
	"github.com/relay/relay/protocol"
)

var folder = hosts.Folder{Variable: "GEMINI_CLI_HOME", Below: ".gemini", Default: ".gemini"}

// Host describes Gemini CLI. It cannot be woken without posing as its user, so only its hooks carry a doorbell.
var Host = hosts.Host{
	Name: protocol.Gemini, Title: "Gemini CLI", Folder: folder,

	Package:   "gemini-cli",
	Variables: markers.Variables{Marker: "GEMINI_CLI"},
	OneShot:   oneShot,

	ResultBytes:     30000,
	MaxWait:         9 * time.Minute,
	CountsSubagents: true,

	ReadHook: readHook,

	Install:   install,
	Expands:   "$",
	TurnedOff: turnedOff,
	Ask:       ask,
	Tested:    "0.72.0",
}

func install(p *setup.Plan) {
	p.EditJSON(p.Path("settings.json"), "the MCP server and hooks", func(root setup.Node) {
		p.AddServer(root, "trust")
		p.AddHooks(root, hooks, p.SetCommandLine)
	})
}

// oneShot follows Gemini CLI, which runs one prompt when it is asked to, in CI, or
// when either stream is no terminal. With --acp, an editor drives it.
func oneShot(p identity.Process, args []string) bool {
	line := hosts.ParseCommandLine(args, "-p", "--prompt", "-i", "--prompt-interactive", "-m", "-e", "-o")
	if line.Has("--acp", "--experimental-acp", "-i", "--prompt-interactive") {
		return false
	}
	pipedIn, _ := hosts.Redirected(p, hosts.Stdin)
	pipedOut, _ := hosts.Redirected(p, hosts.Stdout)
	return pipedIn || pipedOut || line.Has("-p", "--prompt") || hosts.StartedWith(p, "CI=true", "GITHUB_ACTIONS=true")
}
