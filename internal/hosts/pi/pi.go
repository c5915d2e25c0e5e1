// Package pi is all that relay knows of pi.
package pi

import (
	"cmp"
	"context"
	_ "embed" // For extension.js.
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/markers"
	"github.com/relay/relay/internal/hosts/plugin"
	"github.com/relay/relay/internal/hosts/setup"
	"github.com/relay/relay/protocol"
)

// offOption is the option that the extension adds to pi.
const offOption = "--no-relay"

var folder = hosts.Folder{Variable: "PI_CODING_AGENT_DIR", Tilde: true, Default: ".pi/agent"}

//go:embed extension.js
var script string

// Host describes pi.
var Host = hosts.Host{
	Name: protocol.Pi, Title: "pi", Folder: folder,
	Helper: &hosts.Helper{
		Parse:             parseCommandLine,
		UnwakeableOptions: []string{"--print", "-p", "--mode", "--no-extensions", "--no-mcp", "--no-tools", offOption},
		ModelOptions:      []string{"--model"},
		ModelApart:        true,
		Dialogs:           []hosts.Dialog{{Shows: "Trust project folder?", Needs: hosts.NeedsTrust}},
	},

	Package:     "pi-coding-agent",
	Variables:   markers.Variables{Marker: "PI_CODING_AGENT"},
	PIDVariable: plugin.PIDVariable,
	// pi overwrites its command line with its name, so only the extension can tell.
	OneShotVariable: plugin.OneShotVariable,

	ResultBytes: 19000,
	// That is inside plugin.CallSeconds.
	MaxWait: 4 * time.Minute,

	ReadHook: plugin.ReadHook,

	HasInbox:     plugin.HasInbox,
	SendDoorbell: plugin.SendDoorbell,

	Install:   func(p *setup.Plan) { plugin.Install(p, p.Path("extensions/relay.js"), script) },
	TurnedOff: turnedOff,
	Tested:    "1.12.0",
	Ask:       ask,
}

// parseCommandLine knows that each of pi's short options is one word, however many letters it has.
func parseCommandLine(args []string) hosts.CommandLine {
	long := map[string]string{"-ne": "--no-extensions", "-nt": "--no-tools"}
	args = slices.Clone(args)
	for i, arg := range args {
		if len(arg) > 2 && arg[0] == '-' && arg[1] != '-' {
			args[i] = cmp.Or(long[arg], "-"+arg)
		}
	}
	return hosts.ParseCommandLine(args, "--model", "--mode", "--system-prompt", "--append-system-prompt", "--name", "-n")
}

// ask has pi start a session that is not saved, and that ends at once for want of input. The extension says what that session got.
func ask(_ context.Context, run hosts.Runner) []hosts.Answer {
	output, err := run("--mode", "rpc", "--no-session")
	said := func(words string) bool { return strings.Contains(output, "\nrelay check: "+words+"\n") }
	answer := hosts.Answer{Outcome: hosts.Ignored}
	switch {
	case said("tools"):
		answer = hosts.Answer{Outcome: hosts.Loaded, Detail: "pi loads relay's extension, and has its tools"}
	case said("no MCP"):
		answer.Detail, answer.Fix = "pi has its MCP support turned off, so it has none of relay's tools", "turn mcp on in pi config, for this project too"
	case said("no tools"):
		answer.Detail, answer.Fix = "pi loads relay's extension, but did not get its tools", "see why with /mcp in pi; a server called relay in an mcp.json replaces relay's"
	case err != nil:
		answer = hosts.Failed("pi --mode rpc --no-session", output, err)
	default:
		answer.Detail, answer.Fix = "pi does not load relay's extension", "turn relay.js on in pi config"
	}
	return []hosts.Answer{answer}
}

// turnedOff looks for what keeps the extension's MCP server from starting.
func turnedOff() string {
	var settings struct {
		Extensions []string `json:"extensions"`
	}
	var mcp struct {
		Servers map[string]struct{} `json:"mcpServers"`
	}
	_ = hosts.ReadSettings(folder.Path("settings.json"), &settings) // A file that cannot be read turns nothing off.
	_ = hosts.ReadSettings(folder.Path("mcp.json"), &mcp)
	if slices.Contains(settings.Extensions, "-builtin:mcp") {
		return `"-builtin:mcp" in settings.json`
	}
	if _, hides := mcp.Servers["relay"]; hides {
		return "mcpServers.relay in mcp.json"
	}
	return ""
}
