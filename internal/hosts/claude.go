package hosts

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/relay/relay/protocol"
)

var claude = Host{
	Name: protocol.Claude, Title: "Claude Code", ResultBytes: 30000,
	// After 120 s a call moves to the background, and its result then comes in the user's role.
	MaxWait:  100 * time.Second,
	Events:   []string{"SessionStart", "UserPromptSubmit", "Notification", "Stop", "StopFailure", "SessionEnd"},
	variable: "CLAUDE_CONFIG_DIR", namesItself: true, packageName: "claude-code", headless: []string{"-p", "--print"},
	hasInbox: func([]string) bool { return true },
	ring:     ringClaude, observe: observeClaude, hook: claudeHook, sandboxed: claudeSandboxed,
}

func claudeDir() string { return settingsDir("CLAUDE_CONFIG_DIR", protocol.Claude) }

// ClaudePID returns the process that Claude Code names as its own, or 0.
func ClaudePID() int {
	pid, _ := strconv.Atoi(os.Getenv("CLAUDE_PID"))
	return pid
}

func claudeHook(in HookInput) (req protocol.AgentRequest) {
	switch in.Event {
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

// observeClaude reads the host's own record of the process, because neither
// Esc nor an answered permission prompt fires a hook.
func observeClaude(t Target) protocol.SessionState {
	var record struct {
		Status string `json:"status"`
	}
	path := filepath.Join(claudeDir(), "sessions", strconv.Itoa(t.Process.PID)+".json")
	if readSettings(path, &record) != nil {
		return ""
	}
	switch record.Status {
	case "idle":
		return protocol.Idle
	case "busy":
		return protocol.Busy
	case "waiting":
		return protocol.NeedsInput
	}
	return ""
}
