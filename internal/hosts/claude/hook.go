package claude

import (
	"io"
	"os"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/setup"
	"github.com/relay/relay/protocol/hostevent"
)

const (
	toolPrefix = "mcp__relay__"
	sendTool   = toolPrefix + hosts.SendTool
	mailTools  = toolPrefix + hosts.ReadTool + "|" + sendTool + "|" + toolPrefix + hosts.TasksTool
)

var hooks = []setup.Hook{
	{Event: "SessionStart"}, {Event: "UserPromptSubmit"}, {Event: "Notification"}, {Event: "Stop"}, {Event: "StopFailure"}, {Event: "SessionEnd"},
	{Event: "PermissionRequest"},
	{Event: "PreToolUse", Matcher: mailTools},
	{Event: "PreToolUse", Matcher: "Bash", If: "Bash(*relayctl*)"},
	{Event: "PostToolUse"},
	{Event: "PostToolUseFailure", Matcher: sendTool},
}

type hookInput struct {
	hosts.HookInput
	Mode   string `json:"permission_mode"`
	Source string `json:"source"`
	Timers []struct {
		Prompt string `json:"prompt"`
	} `json:"session_crons"`
}

func readHook(r io.Reader) (hosts.Hook, error) {
	in, err := hosts.DecodeHook[hookInput](r)
	if answer, err := in.SubagentAnswer(toolPrefix, "Bash"); answer != nil || err != nil {
		return hosts.Hook{Answer: answer}, err
	}
	if err != nil {
		return hosts.Hook{}, err
	}
	hook := in.Report(event(in))
	failed := in.Event == "PostToolUseFailure"
	if tool := in.MailTool(toolPrefix); tool != "" && (in.Event == "PostToolUse" || failed) {
		result := hosts.ToolResult[hosts.TextBlocks](in.HookInput)
		hook.Lines = hosts.MailCall{Tool: tool, Args: in.ToolInput, Result: result.Join(), Failed: failed}.Lines()
	}
	return hook, nil
}

func event(in hookInput) (req hostevent.Request) {
	switch in.Event {
	case "PreToolUse", "PostToolUseFailure":
		return req
	case "PostToolUse":
		req.Event, req.CanRing = hostevent.Busy, true
	case "SessionStart":
		req.Event = hostevent.Start
	case "UserPromptSubmit":
		req = hosts.TurnBegan(in.Prompt, "<cross-session-message", "<task-notification>")
	case "PermissionRequest":
		req = permissionNeeded(in.Tool)
	case "Notification":
		switch in.Notification {
		case "permission_prompt": // It names no tool. It comes seconds after PermissionRequest, and for other prompts too.
			req = hosts.InputNeeded("")
		case "elicitation_dialog":
			req = hosts.InputNeeded("an answer for an MCP server")
		case "idle_prompt":
			req.Event = hostevent.Idle
		}
	case "Stop":
		req = hosts.TurnFinished(in.Reply)
		req.Timers = []uint64{}
		for _, t := range in.Timers {
			req.Timers = append(req.Timers, hosts.Digest(t.Prompt))
		}
	case "StopFailure":
		req.Event = hostevent.Idle
	case "SessionEnd":
		if in.Reason != "clear" && in.Reason != "resume" { // The process goes on.
			req.Event = hostevent.End
		}
	}
	req.PID, req.Inbox = hosts.PIDIn(pidVariable), os.Getenv("CLAUDE_CODE_MESSAGING_SOCKET")
	if in.Mode != "" {
		req.Gated = new(readSettings().holds(in.Mode))
	} else if in.Source == "startup" || in.Source == "resume" {
		user := readSettings()
		req.Gated = new(user.holds(user.startingMode(req.PID)))
	}
	return req
}

// permissionNeeded knows the two tools whose permission prompt is really a question.
func permissionNeeded(tool string) hostevent.Request {
	switch tool {
	case "AskUserQuestion":
		return hosts.InputNeeded("an answer to its question")
	case "ExitPlanMode":
		return hosts.InputNeeded("approval of its plan")
	}
	return hosts.PermissionNeeded(tool)
}
