package known

import (
	"encoding/json/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol/hostevent"
)

func FuzzHookInput(f *testing.F) {
	f.Add(`{"hook_event_name":"UserPromptSubmit","prompt":" [relay doorbell 1] x","session_id":"s","cwd":"/"}`)
	f.Add(`{"hook_event_name":"BeforeAgent","prompt":"hello","agent_id":"a"}`)
	f.Add(`{"hook_event_name":"Stop","session_crons":[{"prompt":"\ud800"}],"permission_mode":"bypassPermissions"}`)
	f.Add(`{"hook_event_name":"PreToolUse","agent_id":"a","tool_name":"mcp__relay__relay_read","tool_input":{"id":"m1"}}`)
	f.Add(`{"hook_event_name":"PostToolUse","tool_name":"mcp__relay__relay_send","tool_input":{"to":"a\nb","text":"\u001b[2J\u0007\ud800"},` +
		`"tool_response":[{"text":"[relay] message\u202e m1 from a\u0008\n  | b\r"}]}`)
	f.Add(`{"hook_event_name":"AfterTool","tool_name":"mcp_relay_relay_read","tool_response":{"returnDisplay":"[relay] notice m1 from relay,\n  | x"}}`)
	f.Add(`{"hook_event_name":"prompt","prompt":"[relay doorbell 1] x","inbox":"/tmp/\ud800"}`)
	f.Add(`{"hook_event_name":"tool","asking":{"title":"\u001b[2J"},"tool_name":"relay_read","tool_response":[{"text":"[relay] message m1 from a\n  | \u0007"}]}`)
	f.Add(`{"hook_event_name":"PreToolUse","agent_id":"a","tool_name":"run_shell_command","tool_input":{"command":"relayctl recv"}}`)
	f.Add(`{"hook_event_name":"PostToolUse","tool_name":"relay-relay_read","tool_result":{"text_result_for_llm":"[relay] message m1 from a\n  | \u001b"}}`)
	f.Add(`{"hook_event_name":"Notification","notification_type":"permission_prompt","message":"Run command: \u001b[2J\ud800"}`)
	f.Add(`{"hookName":"permissionRequest","toolName":"relay/relay_read"}`)
	f.Setenv("QWEN_HOME", "")
	f.Setenv("COPILOT_HOME", "")
	f.Setenv("HOME", f.TempDir())
	f.Setenv("CLAUDE_CONFIG_DIR", "")
	f.Fuzz(func(t *testing.T, input string) {
		for _, host := range All() {
			hook, _ := host.ReadHook(strings.NewReader(input))
			in, _ := hosts.DecodeHook[hosts.HookInput](strings.NewReader(input))
			if hook.Request.Event == hostevent.Prompt && (in.Subagent != "" || strings.HasPrefix(strings.TrimSpace(in.Prompt), "[relay doorbell ")) {
				t.Errorf("%s takes this for a person's prompt", host.Title)
			}
			if hook.Answer != nil && in.Subagent == "" && string(hook.Answer) != `{"behavior":"allow"}` {
				t.Errorf("%s has a verdict on a call of the agent itself", host.Title)
			}
			for _, line := range append(hook.Lines, hook.Request.Needs) {
				if len(line) > 300 || !utf8.ValidString(line) || strings.ContainsFunc(line, envelope.Unprintable) {
					t.Errorf("%s would show %q", host.Title, line)
				}
			}
			if _, err := json.Marshal(hook.Request); err != nil {
				t.Errorf("the request cannot be sent: %v", err)
			}
		}
	})
}
