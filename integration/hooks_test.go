package integration

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestAHookShowsThePersonWhatItsAgentHasRead(t *testing.T) {
	t.Parallel()
	for host, form := range map[protocol.Host]struct{ event, tool, result, want string }{
		protocol.Claude: {"PostToolUse", "mcp__relay__relay_read", `[{"type":"text","text":%q}]`, "[relay] message m1 from web-shell: run `make` now"},
		protocol.Codex:  {"PostToolUse", "mcp__relay__relay_read", `{"content":[{"type":"text","text":%q}]}`, "[relay] message m1 from web-shell: run `make` now"},
		protocol.Gemini: {"AfterTool", "mcp_relay_relay_read", `{"returnDisplay":%q}`, "`[relay] message m1 from web-shell: run 'make' now`"},
	} {
		t.Run(string(host), func(t *testing.T) {
			w := rig.New(t)
			a := w.Agent(host, "api")
			w.Run("web", "send", "api", "run `make`\nnow").OK()
			result := `"tool_response":` + fmt.Sprintf(form.result, a.Tools().Call("read", ""))
			var output struct {
				ForPerson string         `json:"systemMessage"`
				ForModel  jsontext.Value `json:"hookSpecificOutput"`
			}
			rig.Must(t, json.Unmarshal([]byte(a.Hook(form.event, `"tool_name":"`+form.tool+`"`, `"tool_input":{}`, result)), &output))
			rig.Equal(t, "the line", output.ForPerson, form.want)
			rig.Lacks(t, string(output.ForModel), "make", "web-shell")
			rig.Lacks(t, a.Hook(form.event, `"tool_name":"Bash"`, result), "systemMessage")
		})
	}
}

func TestDoctorNoticesThatClaudeLacksTheHookForMailAndInstallAddsIt(t *testing.T) {
	t.Parallel()
	const path = "home/.claude/settings.json"
	w := rig.New(t)
	w.Run("api", "install", "claude").OK()
	var settings struct {
		Hooks       map[string]jsontext.Value `json:"hooks"`
		Permissions jsontext.Value            `json:"permissions"`
	}
	save := func() string {
		text, err := json.Marshal(settings)
		rig.Must(t, err)
		w.Write(path, string(text))
		return w.Run("api", "doctor").Out
	}
	rig.Must(t, json.Unmarshal([]byte(w.Read(path)), &settings))
	rig.Lacks(t, save(), "is incomplete")
	delete(settings.Hooks, "PostToolUse")
	rig.Contains(t, save(), "is incomplete", "relayctl install claude")

	w.Run("api", "install", "claude").OK()
	rig.Lacks(t, w.Run("api", "doctor").Out, "is incomplete")
	rig.Must(t, json.Unmarshal([]byte(w.Read(path)), &settings))
	hooks := string(settings.Hooks["PostToolUse"])
	rig.Equal(t, "hooks after a tool", strings.Count(hooks, "relayctl"), 1)
}

func TestAOneShotRunNeverNeedsInput(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	for folder, args := range map[string][]string{"api": nil, "web": {"-p"}} {
		a := w.Agent(protocol.Claude, folder, args...)
		a.Prompt("go on")
		a.Hook("PermissionRequest", `"tool_name":"Bash"`)
	}
	rig.Equal(t, "with a person", w.Session("api").State, protocol.NeedsInput)
	rig.Equal(t, "with none", w.Session("web").State, protocol.Busy)
}
