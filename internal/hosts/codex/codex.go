// Package codex is all that relay knows of Codex.
package codex

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/markers"
	"github.com/relay/relay/internal/hosts/setup"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

const packageName = "@openai/codex"

var folder = hosts.Folder{Variable: "CODEX_HOME", Default: ".codex"}

// Host describes Codex.
var Host = hosts.Host{
	Name: protocol.Codex, Title: "Codex", Folder: folder,
	Helper: &hosts.Helper{
		Parse: parseCommandLine,
		// With any of these, Codex runs without its daemon.
		UnwakeableOptions: []string{"--no-daemon", "--config", "-c", "--profile", "-p", "--strict-config", "--dangerously-bypass-hook-trust"},
		ModelOptions:      []string{"--model", "-m"},
		Dialogs: []hosts.Dialog{
			{Shows: "Trust this folder?", Needs: hosts.NeedsTrust},
			{Shows: "Sign in with ChatGPT", Needs: hosts.NeedsLogin},
			{Shows: "Hooks need review", Needs: "a review of its hooks"},
		},
		Limit: "Codex's default sandbox does not let a helper commit; a profile in relay's config.toml can",
	},

	Package:   packageName,
	Variables: markers.Variables{Marker: "CODEX_SESSION_ID", Conversation: "CODEX_SESSION_ID", Thread: "CODEX_THREAD_ID"},
	Shared:    true,
	OneShot:   oneShot,

	ResultBytes: 8000,
	// After 30 s a script returns without its result, which the model may never collect.
	MaxWait: 25 * time.Second,
	Caller:  caller,

	ReadHook: readHook,
	// A call can outlive its turn, and no Stop follows its hook.
	LateHooks:          true,
	NoHookBeforePrompt: true,
	Follow:             follow,
	TerminalsIn:        terminalsIn,

	HasInbox:     isDaemon,
	SendDoorbell: sendDoorbell,
	OpenDelivery: openDelivery,
	EndTurn:      endTurn,

	Install:   install,
	TurnedOff: turnedOff,
	Sandboxed: sandboxed,
	Tested:    "0.177.4",
	Ask:       ask,
}

func parseCommandLine(args []string) hosts.CommandLine {
	return hosts.ParseCommandLine(args, "-c", "--config", "--enable", "--disable", "--remote", "--remote-auth-token-env", "--env",
		"-i", "--image", "-m", "--model", "--local-provider", "-p", "--profile", "-s", "--sandbox", "-C", "--cd", "--add-dir",
		"-a", "--ask-for-approval", "--listen")
}

// oneShot goes by the command alone: without one of these, Codex needs a terminal or serves an app.
func oneShot(_ identity.Process, args []string) bool {
	return slices.Contains([]string{"exec", "e", "review"}, parseCommandLine(args).Command)
}

// isDaemon tells the shared daemon, which can start a turn for relay, from an editor's own server, which cannot.
func isDaemon(args []string) bool {
	line := parseCommandLine(args)
	path, onSocket := strings.CutPrefix(line.Options["--listen"], "unix://")
	return line.Command == "app-server" && onSocket && (path == "" || strings.HasSuffix(path, daemonSocket))
}

// caller reads a call's metadata, in which a subagent has a thread of its own.
func caller(meta map[string]any) (conversation string, subagent bool) {
	conversation, _ = meta["sessionId"].(string)
	thread, _ := meta["threadId"].(string)
	return conversation, thread != "" && thread != conversation
}

var hooks = []setup.Hook{
	{Event: "SessionStart"}, {Event: "UserPromptSubmit"}, {Event: "PostToolUse"}, {Event: "PermissionRequest"},
	{Event: "Stop"}, {Event: "Interrupt"}, {Event: "SessionEnd"},
}

type toolResult struct {
	Content hosts.TextBlocks `json:"content"`
}

func readHook(r io.Reader) (hosts.Hook, error) {
	in, err := hosts.DecodeHook[hosts.HookInput](r)
	hook := in.Report(event(in))
	if tool := in.MailTool("mcp__relay__"); tool != "" && in.Event == "PostToolUse" { // A call that fails runs no hook.
		result := hosts.ToolResult[toolResult](in)
		hook.Lines = hosts.MailCall{Tool: tool, Args: in.ToolInput, Result: result.Content.Join()}.Lines()
	}
	return hook, err
}

func event(in hosts.HookInput) (req hostevent.Request) {
	switch in.Event {
	case "SessionStart":
		req.Event = hostevent.Start
	case "UserPromptSubmit":
		req = hosts.TurnBegan(in.Prompt)
	case "PostToolUse":
		req.Event, req.CanRing = hostevent.Busy, true
	case "PermissionRequest":
		req = hosts.PermissionNeeded(in.Tool)
	case "Stop":
		req = hosts.TurnFinished(in.Reply)
	case "Interrupt":
		req.Event = hostevent.Idle
	case "SessionEnd":
		req.Event = hostevent.End
	}
	req.Inbox = Inbox(folder.Path())
	return req
}
