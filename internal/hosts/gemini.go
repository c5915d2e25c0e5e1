package hosts

import (
	"time"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Gemini CLI cannot be woken without posing as the user, so only its hooks ring.
var gemini = Host{
	Name: protocol.Gemini, Title: "Gemini CLI", ResultBytes: 30000, MaxWait: 9 * time.Minute,
	Events:    []string{"SessionStart", "BeforeAgent", "AfterTool", "Notification", "AfterAgent", "SessionEnd"},
	ToolHooks: []ToolHook{{Event: "BeforeTool", Matcher: "^" + geminiSubagentTool + "$"}}, Delegates: true,
	packageName: "gemini-cli", oneShot: geminiOneShot, hook: geminiHook,
}

const geminiSubagentTool = "invoke_agent"

// geminiOneShot follows Gemini CLI, which runs one prompt when it is asked to, in CI, or
// when either stream is no terminal. With --acp, an editor drives it.
func geminiOneShot(p identity.Process, args []string) bool {
	line := parseCommandLine(args, "-p", "--prompt", "-i", "--prompt-interactive", "-m", "-e", "-o")
	if line.has("--acp", "--experimental-acp", "-i", "--prompt-interactive") {
		return false
	}
	pipedIn, _ := redirected(p, stdin)
	pipedOut, _ := redirected(p, stdout)
	return pipedIn || pipedOut || line.has("-p", "--prompt") || startedWith(p, "CI=true", "GITHUB_ACTIONS=true")
}

func geminiHook(in HookInput) (req protocol.AgentRequest) {
	switch in.Event {
	case "SessionStart":
		req.Event = protocol.AgentStart
	case "BeforeAgent":
		req = turn(in, "User steering update:")
		req.CanRing = true
	case "BeforeTool":
		if in.Tool == geminiSubagentTool {
			req.Event, req.Subagents = protocol.AgentBusy, 1
		}
	case "AfterTool":
		req.Event, req.CanRing = protocol.AgentBusy, true
		if in.Tool == geminiSubagentTool {
			req.Subagents = -1
		}
	case "Notification":
		if in.Notification == "ToolPermission" {
			req.Event = protocol.AgentNeedsInput
		}
	case "AfterAgent":
		req.Event = protocol.AgentIdle
	case "SessionEnd":
		if in.Reason != "clear" {
			req.Event = protocol.AgentEnd
		}
	}
	return req
}
