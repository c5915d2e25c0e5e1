// Package claude is all that relay knows of Claude Code.
package claude

import (
	"context"
	"encoding/json/v2"
	"net"
	"strconv"
	"time"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/markers"
	"github.com/relay/relay/protocol"
)

const (
	pidVariable = "CLAUDE_PID"
	gateSetting = "crossSessionInbound"
)

var folder = hosts.Folder{Variable: "CLAUDE_CONFIG_DIR", Default: ".claude"}

// Host describes Claude Code.
var Host = hosts.Host{
	Name: protocol.Claude, Title: "Claude Code", Folder: folder,
	Helper: &hosts.Helper{
		Parse:             parseCommandLine,
		UnwakeableOptions: []string{"--bare", "--print", "-p"},
		ModelOptions:      []string{"--model"},
		Dialogs: []hosts.Dialog{
			{Shows: "Yes, I trust this", Needs: hosts.NeedsTrust},
			{Shows: "running in Bypass Permissions mode", Needs: "consent to run with its prompts off"},
			{Shows: "Select login method", Needs: hosts.NeedsLogin},
			{Shows: "Choose the text style", Needs: "the answers to its first-run questions"},
			{Shows: "use this API key", Needs: "an answer to whether it may use the API key in its variables"},
			{Shows: "found in this project", Needs: "an answer to whether it may use the project's MCP servers"},
		},
		LoggedOut: "Not logged in ·", LoggedIn: "Login successful",
	},

	Package:     "claude-code",
	Variables:   markers.Variables{Marker: pidVariable},
	PIDVariable: pidVariable,
	OneShot:     oneShot,

	ResultBytes: 30000,
	// After 120 s a call moves to the background, and its result then comes in the user's role.
	MaxWait: 100 * time.Second,

	ReadHook:  readHook,
	ReadState: readState,

	HasInbox:     func([]string) bool { return true },
	SendDoorbell: sendDoorbell,
	GateSetting:  gateSetting,
	GateAdvice:   gateAdvice,

	Install:   install,
	Expands:   "${",
	TurnedOff: turnedOff,
	Sandboxed: sandboxed,
	Tested:    "2.1.358",
	Ask:       ask,
	// With this, its own doctor does not try its API.
	AskVariables: []string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"},
}

// oneShot follows Claude Code, which prints one answer when it is asked to or when its
// output is no terminal. With a stream for input, an editor or an app drives it.
func oneShot(p identity.Process, args []string) bool {
	line := parseCommandLine(args)
	if line.Options["--input-format"] == "stream-json" || line.Has("--sdk-url") {
		return false
	}
	piped, known := hosts.Redirected(p, hosts.Stdout)
	return piped || line.Has("-p", "--print") || !known && readRecord(p).Entrypoint == "sdk-cli"
}

// sendDoorbell posts as any outside process would, without the session's token,
// so that the host's own gate applies. The host never answers.
func sendDoorbell(_ context.Context, conn net.Conn, _ hosts.Target, doorbell string) error {
	type message struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}
	line, err := json.Marshal(struct {
		Type    string  `json:"type"`
		From    string  `json:"from"`
		Message message `json:"message"`
	}{"user", "relay", message{"user", "<cross-session-message from=\"relay\" from-name=\"relay\">\n" + doorbell + "\n</cross-session-message>"}})
	if err == nil {
		_, err = conn.Write(append(line, '\n'))
	}
	return err
}

// processRecord is Claude Code's own record of a process.
type processRecord struct {
	Status     string `json:"status"`
	Entrypoint string `json:"entrypoint"`
}

func readRecord(p identity.Process) (record processRecord) {
	_ = hosts.ReadSettings(folder.PathOf(p, "sessions", strconv.Itoa(p.PID)+".json"), &record) // A record that cannot be read is empty.
	return record
}

// readState reads the host's record, because neither Esc nor an answered permission prompt fires a hook.
func readState(t hosts.Target) protocol.SessionState {
	switch readRecord(t.Process).Status {
	case "idle":
		return protocol.Idle
	case "busy":
		return protocol.Busy
	case "waiting":
		return protocol.NeedsInput
	}
	return ""
}

func parseCommandLine(args []string) hosts.CommandLine {
	return hosts.ParseCommandLine(args, "--input-format", "--system-prompt", "--append-system-prompt", "--name", "-n")
}
