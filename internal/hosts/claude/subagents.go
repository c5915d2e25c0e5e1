package claude

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"regexp"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol"
)

// A subagent uses its parent's MCP server and shell, and Claude Code tells only hooks whose call
// is whose. So a hook marks a subagent's calls of relay's tools, and stops its relayctl recv.

const (
	toolPrefix = "mcp__relay__"
	readTool   = toolPrefix + hosts.ReadTool
	sendTool   = toolPrefix + hosts.SendTool
	tasksTool  = toolPrefix + hosts.TasksTool
	mailTools  = readTool + "|" + sendTool + "|" + tasksTool
)

// recvCommand matches relayctl recv where a shell would run it, and not where a command only mentions it.
const recvCommand = "(?:^|[;&|({`\n])\\s*" +
	`(?:(?:if|then|else|while|until|do|!|env|exec|command|time|nohup|timeout|[\d.]+[smhd]?|\w+=\S*)\s+)*` +
	`(?:\S*/)?relayctl["']?(?:\s+--as\s+\S+|\s+--\S+)*\s+recv\b`

// verdict is a hook's answer about a call of a tool: a refusal, or new arguments.
type verdict struct {
	Event    string                    `json:"hookEventName"`
	Decision string                    `json:"permissionDecision,omitzero"`
	Reason   string                    `json:"permissionDecisionReason,omitzero"`
	Input    map[string]jsontext.Value `json:"updatedInput,omitzero"`
}

// subagentVerdict returns what a hook answers when a subagent is about to use a tool, if that needs an answer.
func subagentVerdict(in hookInput) (out verdict, needed bool) {
	var args map[string]jsontext.Value
	if in.Event != "PreToolUse" || in.Subagent == "" || json.Unmarshal(in.ToolInput, &args) != nil || args == nil {
		return out, false
	}
	out.Event = in.Event
	switch in.Tool {
	case readTool, sendTool, tasksTool:
		args["subagent"] = jsontext.Value("true")
		out.Input = args
		return out, true
	case "Bash":
		var command string
		_ = json.Unmarshal(args["command"], &command) // Anything else is no command.
		refusal := protocol.SubagentRefusal()
		out.Decision, out.Reason = "deny", refusal.Message+"; "+refusal.Hint
		return out, regexp.MustCompile(recvCommand).MatchString(command) // Compiled here, so that other hooks do not pay for it.
	}
	return out, false
}
