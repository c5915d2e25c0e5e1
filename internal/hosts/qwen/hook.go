package qwen

import (
	"io"
	"os"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/setup"
	"github.com/relay/relay/protocol/hostevent"
)

const toolPrefix = "mcp__relay__"

var hooks = []setup.Hook{
	{Event: "SessionStart"}, {Event: "UserPromptSubmit"}, {Event: "PreToolUse"}, {Event: "PermissionRequest"},
	{Event: "PostToolUse"}, {Event: "PostToolUseFailure"}, {Event: "Notification"}, {Event: "Stop"}, {Event: "SessionEnd"},
}

type hookInput struct {
	hosts.HookInput
	Interrupted bool `json:"is_interrupt"`
}

// readHook gives no lines for the person. Qwen Code shows none from a tool's hook, and shows each call with its result itself.
func readHook(r io.Reader) (hosts.Hook, error) {
	in, err := hosts.DecodeHook[hookInput](r)
	if err != nil {
		return hosts.Hook{}, err
	}
	if answer, err := in.SubagentAnswer(toolPrefix, "run_shell_command", "monitor"); answer != nil || err != nil {
		return hosts.Hook{Answer: answer}, err
	}
	req := event(in)
	req.Inbox, req.Gated = os.Getenv("QWEN_CODE_MESSAGING_SOCKET"), new(holdsRings(in.Dir))
	return in.Report(req), nil
}

func event(in hookInput) (req hostevent.Request) {
	switch in.Event {
	case "SessionStart":
		req.Event = hostevent.Start
	case "UserPromptSubmit": // Doorbells, scheduled prompts and finished tasks do not fire it.
		req = hosts.TurnBegan(in.Prompt, "<cross_session_message", "<task-notification>")
	case "PreToolUse": // It is the first sign of a turn that one of those began.
		req.Event = hostevent.Busy
	case "PostToolUse", "PostToolUseFailure":
		if !in.Interrupted {
			req.Event, req.CanRing = hostevent.Busy, true
		}
	case "PermissionRequest":
		req = permissionNeeded(in.Tool)
	case "Notification":
		switch in.Notification {
		case "permission_prompt":
			req = hosts.InputNeeded("")
		case "idle_prompt": // It follows every turn, also one that Esc or an error ended.
			req.Event = hostevent.Idle
		}
	case "Stop":
		req = hosts.TurnFinished(in.Reply)
	case "SessionEnd":
		if in.Reason != "clear" && in.Reason != "resume" { // The process goes on.
			req.Event = hostevent.End
		}
	}
	return req
}

// permissionNeeded knows the two tools whose permission prompt is really a question.
func permissionNeeded(tool string) hostevent.Request {
	switch tool {
	case "ask_user_question":
		return hosts.InputNeeded("an answer to its question")
	case "exit_plan_mode":
		return hosts.InputNeeded("approval of its plan")
	}
	return hosts.PermissionNeeded(tool)
}
