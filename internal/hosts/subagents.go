package hosts

import (
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/relay/relay/protocol"
)

// A subagent uses its parent's MCP server and shell, so each host's is told apart in another way:
//
//   - Codex names the thread in each MCP call and in each command's environment.
//   - Claude Code tells only hooks. One marks the subagent's calls, and stops its relayctl recv.
//   - Gemini CLI tells nobody. But its agent waits while a subagent runs, and hooks report that span.

// Caller returns the conversation that an MCP call belongs to, and whether a subagent of that makes the call.
func (h *Host) Caller(meta map[string]any) (conversation string, subagent bool) {
	if !h.Shared {
		return "", false
	}
	conversation, _ = meta["sessionId"].(string)
	thread, _ := meta["threadId"].(string)
	return conversation, thread != "" && thread != conversation
}

// recvCommand matches relayctl recv where a shell would run it, and not where a command only mentions it.
const recvCommand = "(?:^|[;&|({`\n])\\s*" +
	`(?:(?:if|then|else|while|until|do|!|env|exec|command|time|nohup|timeout|[\d.]+[smhd]?|\w+=\S*)\s+)*` +
	`(?:\S*/)?relayctl["']?(?:\s+--as\s+\S+|\s+--\S+)*\s+recv\b`

// Verdict returns what a hook answers when a subagent is about to use a tool, if that needs an answer.
func (in HookInput) Verdict() (out Output, needed bool) {
	var args map[string]jsontext.Value
	if in.Event != "PreToolUse" || in.Subagent == "" || json.Unmarshal(in.ToolInput, &args) != nil || args == nil {
		return out, false
	}
	out.Specific.Event = in.Event
	switch in.Tool {
	case "mcp__relay__relay_read", "mcp__relay__relay_send":
		args["subagent"] = jsontext.Value("true")
		out.Specific.Input = args
		return out, true
	case "Bash":
		var command string
		_ = json.Unmarshal(args["command"], &command) // Anything else is no command.
		refusal := protocol.SubagentRefusal()
		out.Specific.Decision, out.Specific.Reason = "deny", refusal.Message+"; "+refusal.Hint
		return out, regexp.MustCompile(recvCommand).MatchString(command) // Compiled here, so that other hooks do not pay for it.
	}
	return out, false
}
