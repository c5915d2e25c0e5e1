// Package qwen is all that relay knows of Qwen Code.
package qwen

import (
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/markers"
	"github.com/relay/relay/protocol"
)

const packageName = "qwen-code"

var folder = hosts.Folder{Variable: "QWEN_HOME", Tilde: true, Default: ".qwen"}

// Host describes Qwen Code.
var Host = hosts.Host{
	Name: protocol.Qwen, Title: "Qwen Code", Folder: folder,
	Helper: &hosts.Helper{
		Parse:             parseCommandLine,
		UnwakeableOptions: []string{"--bare", "--safe-mode", "--prompt", "-p", "--acp", "--sandbox", "-s"},
		ModelOptions:      []string{"--model", "-m"},
		Dialogs: []hosts.Dialog{
			{Shows: "Do you trust this folder?", Needs: hosts.NeedsTrust},
			{Shows: "Connect a Provider", Needs: hosts.NeedsLogin},
			{Shows: "Approve these hooks", Needs: "a review of the project's hooks"},
			{Shows: "Untrusted MCP server in", Needs: "an answer to whether it may use the project's MCP servers"},
		},
	},

	Package:   packageName,
	Variables: markers.Variables{Marker: "QWEN_CODE"},
	OneShot:   oneShot,

	ResultBytes: 20000,
	// A call that is silent for five minutes is ended.
	MaxWait: 4 * time.Minute,

	ReadHook: readHook,

	HasInbox:          func(args []string) bool { return !driven(parseCommandLine(args)) },
	SendDoorbell:      sendDoorbell,
	RingsBetweenTurns: true,
	GateSetting:       gateSetting,
	GateAdvice:        gateAdvice,

	Install:   install,
	Expands:   "$",
	TurnedOff: turnedOff,
	Tested:    "0.35.1",
	Ask:       ask,
}

func parseCommandLine(args []string) hosts.CommandLine {
	return hosts.ParseCommandLine(args, "-p", "--prompt", "-i", "--prompt-interactive", "-m", "--model", "-e", "-o", "--output-format",
		"--input-format", "--approval-mode", "--system-prompt", "--append-system-prompt", "-r", "--resume", "--session-id")
}

// driven reports whether an editor or an app drives the process.
func driven(line hosts.CommandLine) bool {
	return line.Has("--acp", "--experimental-acp") || line.Options["--input-format"] == "stream-json"
}

// oneShot follows Qwen Code, which runs one prompt when it is given one or when its input is no terminal.
func oneShot(p identity.Process, args []string) bool {
	script := slices.IndexFunc(args, func(arg string) bool {
		return strings.Contains(arg, "/") && hosts.IsProgram([]string{arg}, protocol.Qwen, packageName)
	})
	line := parseCommandLine(args[script+1:])
	if driven(line) || line.Has("-i", "--prompt-interactive") {
		return false
	}
	if piped, _ := hosts.Redirected(p, hosts.Stdin); piped || line.Has("-p", "--prompt") {
		return true
	}
	if line.Command == "" {
		return false
	}
	// The word is a prompt, or the value of an option. Only with the latter does a terminal session open.
	record, _ := readRecord(p)
	return record.Kind != "tui"
}
