package gemini

import (
	"io"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/setup"
	"github.com/relay/relay/protocol/hostevent"
)

// subagentTool runs a subagent. No call says whether a subagent makes it, but
// the agent waits while this tool runs, and hooks report its start and its end.
const subagentTool = "invoke_agent"

var hooks = []setup.Hook{
	{Event: "SessionStart"}, {Event: "BeforeAgent"}, {Event: "AfterTool"}, {Event: "Notification"}, {Event: "AfterAgent"}, {Event: "SessionEnd"},
	{Event: "BeforeTool", Matcher: "^" + subagentTool + "$"},
}

type hookInput struct {
	hosts.HookInput
	// Response is the turn's last words, which the shared format has under another name.
	Response string       `json:"prompt_response"`
	Details  confirmation `json:"details"`
}

// confirmation is what Gemini CLI asks its user to allow.
type confirmation struct {
	Kind     string `json:"type"`
	Programs string `json:"rootCommand"`
	File     string `json:"fileName"`
	Tool     string `json:"toolName"`
}

func (c confirmation) event() hostevent.Request {
	switch c.Kind {
	case "exec":
		return hosts.InputNeeded("permission to run " + c.Programs)
	case "edit":
		return hosts.InputNeeded("permission to edit " + c.File)
	case "ask_user":
		return hosts.InputNeeded("an answer to its question")
	case "exit_plan_mode":
		return hosts.InputNeeded("approval of its plan")
	}
	return hosts.PermissionNeeded(c.Tool)
}

type toolResult struct {
	Text  string    `json:"returnDisplay"`
	Error *struct{} `json:"error"`
}

func readHook(r io.Reader) (hosts.Hook, error) {
	in, err := hosts.DecodeHook[hookInput](r)
	hook := in.Report(event(in))
	if tool := in.MailTool("mcp_relay_"); tool != "" && in.Event == "AfterTool" {
		result := hosts.ToolResult[toolResult](in.HookInput)
		call := hosts.MailCall{Tool: tool, Args: in.ToolInput, Result: result.Text, Failed: result.Error != nil}
		for _, line := range call.Lines() {
			hook.Lines = append(hook.Lines, hosts.AsCode(line))
		}
	}
	return hook, err
}

func event(in hookInput) (req hostevent.Request) {
	switch in.Event {
	case "SessionStart":
		req.Event = hostevent.Start
	case "BeforeAgent":
		req = hosts.TurnBegan(in.Prompt, "User steering update:")
	case "BeforeTool":
		if in.Tool == subagentTool {
			req.Event, req.Subagents = hostevent.Busy, 1
		}
	case "AfterTool":
		req.Event, req.CanRing = hostevent.Busy, true
		if in.Tool == subagentTool {
			req.Subagents = -1
		}
	case "Notification":
		if in.Notification == "ToolPermission" {
			req = in.Details.event()
		}
	case "AfterAgent":
		req = hosts.TurnFinished(in.Response)
	case "SessionEnd":
		if in.Reason != "clear" {
			req.Event = hostevent.End
		}
	}
	return req
}
