package hosts

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts/codexd"
	"github.com/relay/relay/protocol"
)

var codex = Host{
	Name: protocol.Codex, Title: "Codex", Shared: true, ResultBytes: 8000, CanBeHelper: true, LateHooks: true, Follow: followCodex,
	// After 30 s a script returns without its result, which the model may never collect.
	MaxWait:  25 * time.Second,
	Events:   []string{"SessionStart", "UserPromptSubmit", "PostToolUse", "PermissionRequest", "Stop", "Interrupt", "SessionEnd"},
	variable: "CODEX_HOME", packageName: "@openai/codex", oneShot: codexOneShot, hasInbox: isCodexDaemon,
	ring: ringCodex, hook: codexHook, sandboxed: codexSandboxed,
}

func codexCommandLine(args []string) commandLine {
	return parseCommandLine(args, "-c", "--config", "--enable", "--disable", "--remote", "--remote-auth-token-env", "--env",
		"-i", "--image", "-m", "--model", "--local-provider", "-p", "--profile", "-s", "--sandbox", "-C", "--cd", "--add-dir",
		"-a", "--ask-for-approval", "--listen")
}

// codexOneShot goes by the command alone: without one of these, Codex needs a terminal or serves an app.
func codexOneShot(_ identity.Process, args []string) bool {
	return slices.Contains([]string{"exec", "e", "review"}, codexCommandLine(args).command)
}

// isCodexDaemon tells the shared daemon, which can start a turn for relay, from an editor's own server, which cannot.
func isCodexDaemon(args []string) bool {
	line := codexCommandLine(args)
	return line.command == "app-server" && strings.HasPrefix(line.options["--listen"], "unix://")
}

func codexDir() string { return settingsDir("CODEX_HOME", protocol.Codex) }

// CodexInbox returns the daemon's socket for one of Codex's homes.
func CodexInbox(dir string) string {
	return filepath.Join(dir, "app-server-control", "app-server-control.sock")
}

func codexHook(in HookInput) (req protocol.AgentRequest) {
	switch in.Event {
	case "SessionStart":
		req.Event = protocol.AgentStart
	case "UserPromptSubmit":
		req = turn(in)
		req.CanRing = true
	case "PostToolUse":
		req.Event, req.CanRing = protocol.AgentBusy, true
	case "PermissionRequest":
		req.Event = protocol.AgentNeedsInput
	case "Stop", "Interrupt":
		req.Event = protocol.AgentIdle
	case "SessionEnd":
		req.Event = protocol.AgentEnd
	}
	req.Inbox = CodexInbox(codexDir())
	return req
}

// ringCodex starts a turn whose only input is a tool's output. Any other field
// would stick to the thread as an override.
func ringCodex(ctx context.Context, conn net.Conn, thread, doorbell string) error {
	daemon, err := codexd.Greet(ctx, conn)
	if err != nil {
		return err
	}
	type output struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
		Output    string `json:"output"`
	}
	type start struct {
		Thread  string   `json:"threadId"`
		Input   []string `json:"input"`
		Trigger string   `json:"turnTrigger"`
		Output  output   `json:"toolOutput"`
	}
	_, err = codexd.Call[struct{}](ctx, daemon, "turn/start", start{thread, nil, "relay", output{"doorbell", "relay", doorbell}})
	return err
}

// Interrupt ends an agent's turn, where closing its terminal would not: Codex's runs on in the daemon.
func (h *Host) Interrupt(ctx context.Context, t Target) error {
	if h.Name != protocol.Codex || t.Inbox == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, inboxTimeout)
	defer cancel()
	daemon, process, err := dialCodex(ctx, t.Inbox)
	if err != nil {
		return err
	}
	defer daemon.Close()
	type turn struct {
		Thread string `json:"threadId"`
		ID     string `json:"turnId,omitzero"`
		Limit  int    `json:"limit,omitzero"`
	}
	if process != t.Process {
		return errors.New("the inbox socket is not this agent's")
	}
	latest, err := codexd.Call[struct {
		Turns []struct {
			ID     string `json:"id"`
			Status string `json:"status"`
		} `json:"data"`
	}](ctx, daemon, "thread/turns/list", turn{Thread: t.Conversation, Limit: 1})
	if err == nil && len(latest.Turns) > 0 && latest.Turns[0].Status == "inProgress" {
		_, err = codexd.Call[struct{}](ctx, daemon, "turn/interrupt", turn{Thread: t.Conversation, ID: latest.Turns[0].ID})
	}
	return err
}
