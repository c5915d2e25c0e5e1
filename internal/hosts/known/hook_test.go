package known

import (
	"strings"
	"testing"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

// readHook reads a hook's input, of which members are those after the event's name.
func readHook(t *testing.T, name protocol.Host, event, members string) hosts.Hook {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("CLAUDE_CONFIG_DIR", "")
	host, err := Named(name)
	if err != nil {
		t.Fatal(err)
	}
	hook, err := host.ReadHook(strings.NewReader(`{"hook_event_name":"` + event + `",` + members + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return hook
}

func TestAHookSaysWhatItsAgentNeeds(t *testing.T) {
	const confirms = `"notification_type":"ToolPermission","details":`
	for _, c := range []struct {
		host                 protocol.Host
		event, members, want string
	}{
		{protocol.Claude, "PermissionRequest", `"tool_name":"Bash"`, "permission to use Bash"},
		{protocol.Claude, "PermissionRequest", `"tool_name":"AskUserQuestion"`, "an answer to its question"},
		{protocol.Claude, "PermissionRequest", `"tool_name":"ExitPlanMode"`, "approval of its plan"},
		{protocol.Claude, "Notification", `"notification_type":"permission_prompt"`, ""},
		{protocol.Codex, "PermissionRequest", `"tool_name":"apply_patch"`, "permission to use apply_patch"},
		{protocol.Gemini, "Notification", confirms + `{"type":"exec","rootCommand":"touch, curl"}`, "permission to run touch, curl"},
		{protocol.Gemini, "Notification", confirms + `{"type":"mcp","toolName":"query"}`, "permission to use query"},
		{protocol.Gemini, "Notification", confirms + `{"type":"info"}`, "permission to use a tool"},
		{protocol.Gemini, "Notification", confirms + `{"type":"edit","fileName":"a\n\u001b[2Jb\u0007"}`, `permission to edit a b\x07`},
		{protocol.Codex, "PermissionRequest", `"tool_name":"` + strings.Repeat("x", 500) + `"`, "permission to use " + strings.Repeat("x", 82) + "…"},
	} {
		if req := readHook(t, c.host, c.event, c.members).Request; req.Event != hostevent.NeedsInput || req.Needs != c.want {
			t.Errorf("%s with %s: %s, %q, want %q", c.host, c.members, req.Event, req.Needs, c.want)
		}
	}
}

func TestTheEndOfATurnHasItsLastWords(t *testing.T) {
	for host, input := range map[protocol.Host][2]string{
		protocol.Claude: {"Stop", `"last_assistant_message":"all done"`},
		protocol.Codex:  {"Stop", `"last_assistant_message":"all done"`},
		protocol.Gemini: {"AfterAgent", `"prompt_response":"all done"`},
	} {
		if req := readHook(t, host, input[0], input[1]).Request; !req.Finished || req.Reply != "all done" {
			t.Errorf("%s reports %+v", host, req)
		}
	}
}
