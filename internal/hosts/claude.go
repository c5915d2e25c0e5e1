package hosts

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

var claude = Host{
	Name: protocol.Claude, Title: "Claude Code", ResultBytes: 30000, CanBeHelper: true, GateSetting: "crossSessionInbound",
	// After 120 s a call moves to the background, and its result then comes in the user's role.
	MaxWait: 100 * time.Second,
	Events:  []string{"SessionStart", "UserPromptSubmit", "Notification", "Stop", "StopFailure", "SessionEnd"},
	ToolHooks: []ToolHook{
		{Event: "PreToolUse", Matcher: "mcp__relay__relay_read|mcp__relay__relay_send"},
		{Event: "PreToolUse", Matcher: "Bash", If: "Bash(*relayctl*)"},
	},
	variable: "CLAUDE_CONFIG_DIR", namesItself: true, packageName: "claude-code", oneShot: claudeOneShot,
	hasInbox: func([]string) bool { return true },
	ring:     ringClaude, observe: observeClaude, hook: claudeHook, sandboxed: claudeSandboxed,
}

func claudeDir() string { return settingsDir("CLAUDE_CONFIG_DIR", protocol.Claude) }

// ClaudePID returns the process that Claude Code names as its own, or 0.
func ClaudePID() int {
	pid, _ := strconv.Atoi(os.Getenv("CLAUDE_PID"))
	return pid
}

// claudeOneShot follows Claude Code, which prints one answer when it is asked to or when its
// output is no terminal. With a stream for input, an editor or an app drives it.
func claudeOneShot(p identity.Process, args []string) bool {
	line := parseCommandLine(args, "--input-format", "--system-prompt", "--append-system-prompt", "--name", "-n")
	if line.options["--input-format"] == "stream-json" || line.has("--sdk-url") {
		return false
	}
	piped, known := redirected(p, stdout)
	return piped || line.has("-p", "--print") || !known && readClaudeRecord(p).Entrypoint == "sdk-cli"
}

func claudeHook(in HookInput) (req protocol.AgentRequest) {
	switch in.Event {
	case "PreToolUse":
		return req
	case "SessionStart":
		req.Event = protocol.AgentStart
	case "UserPromptSubmit":
		req = turn(in, "<cross-session-message", "<task-notification>")
		req.CanRing = true
	case "Notification":
		switch in.Notification {
		case "permission_prompt", "elicitation_dialog":
			req.Event = protocol.AgentNeedsInput
		case "idle_prompt":
			req.Event = protocol.AgentIdle
		}
	case "Stop":
		req.Event, req.Timers = protocol.AgentIdle, []uint64{}
		for _, t := range in.Timers {
			req.Timers = append(req.Timers, digest(t.Prompt))
		}
	case "StopFailure":
		req.Event = protocol.AgentIdle
	case "SessionEnd":
		if in.Reason != "clear" && in.Reason != "resume" { // The process goes on.
			req.Event = protocol.AgentEnd
		}
	}
	req.PID, req.Inbox = ClaudePID(), os.Getenv("CLAUDE_CODE_MESSAGING_SOCKET")
	if in.Mode != "" {
		req.Gated = new(readClaudeSettings().holds(in.Mode))
	} else if in.Source == "startup" || in.Source == "resume" {
		settings := readClaudeSettings()
		req.Gated = new(settings.holds(settings.startingMode(req.PID)))
	}
	return req
}

// ringClaude posts as any outside process would, without the session's token,
// so that the host's own gate applies. The host never answers.
func ringClaude(_ context.Context, conn net.Conn, _, doorbell string) error {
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

// claudeRecord is Claude Code's own record of a process.
type claudeRecord struct {
	Status     string `json:"status"`
	Entrypoint string `json:"entrypoint"`
}

func readClaudeRecord(p identity.Process) (record claudeRecord) {
	_ = readSettings(filepath.Join(claudeDir(), "sessions", strconv.Itoa(p.PID)+".json"), &record) // Unreadable says nothing.
	return record
}

// observeClaude reads the host's record, because neither Esc nor an answered permission prompt fires a hook.
func observeClaude(t Target) protocol.SessionState {
	switch readClaudeRecord(t.Process).Status {
	case "idle":
		return protocol.Idle
	case "busy":
		return protocol.Busy
	case "waiting":
		return protocol.NeedsInput
	}
	return ""
}
