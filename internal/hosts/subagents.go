package hosts

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"regexp"
	"slices"

	"github.com/relay/relay/protocol"
)

// In several hosts a subagent uses its parent's MCP server and shell, and only hooks are told whose call
// is whose. So a hook marks a subagent's calls of relay's tools, and stops its relayctl recv.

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

// SubagentAnswer returns what a hook answers when a subagent is about to use a tool, or nil if that needs no answer.
// The host puts prefix before the names of relay's tools, and runs commands with shellTools.
func (in HookInput) SubagentAnswer(prefix string, shellTools ...string) (jsontext.Value, error) {
	var args map[string]jsontext.Value
	if in.Event != "PreToolUse" || in.Subagent == "" {
		return nil, nil
	}
	if _ = json.Unmarshal(in.ToolInput, &args); args == nil { // The host refuses arguments that are no object.
		return nil, nil
	}
	if in.MailTool(prefix) != "" {
		args["subagent"] = jsontext.Value("true")
		return HookOutput(verdict{Event: in.Event, Input: args})
	}
	var command string
	_ = json.Unmarshal(args["command"], &command) // Anything else is no command.
	// The pattern is compiled here, so that other hooks do not pay for it.
	if !slices.Contains(shellTools, in.Tool) || !regexp.MustCompile(recvCommand).MatchString(command) {
		return nil, nil
	}
	refusal := protocol.SubagentRefusal()
	return HookOutput(verdict{Event: in.Event, Decision: "deny", Reason: refusal.Message + "; " + refusal.Hint})
}
