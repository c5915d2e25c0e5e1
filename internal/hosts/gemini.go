package hosts

import (
	"time"

	"github.com/relay/relay/protocol"
)

// Gemini CLI cannot be woken without posing as the user, so only its hooks ring.
var gemini = Host{
	Name: protocol.Gemini, Title: "Gemini CLI", ResultBytes: 30000, MaxWait: 9 * time.Minute,
	Events:      []string{"SessionStart", "BeforeAgent", "AfterTool", "Notification", "AfterAgent", "SessionEnd"},
	packageName: "gemini-cli", headless: []string{"-p", "--prompt"}, hook: geminiHook,
}

func geminiHook(in HookInput) (req protocol.AgentRequest) {
	switch in.Event {
	case "SessionStart":
		req.Event = protocol.AgentStart
	case "BeforeAgent":
		req = turn(in, "User steering update:")
		req.CanRing = true
	case "AfterTool":
		req.Event, req.CanRing = protocol.AgentBusy, true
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
