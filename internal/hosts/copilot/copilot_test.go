package copilot

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

// withFile gives the test a settings folder with only one file.
func withFile(t *testing.T, name, text string) {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("COPILOT_HOME", t.TempDir())
	if err := os.MkdirAll(filepath.Dir(folder.Path(name)), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(folder.Path(name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, members string) hosts.Hook {
	t.Helper()
	hook, err := readHook(strings.NewReader("{" + members + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return hook
}

func TestEachHookLeadsToItsEvent(t *testing.T) {
	withFile(t, "session-state/s/events.jsonl", `{"type":"assistant.message","data":{"content":"all done"}}
{"type":"assistant.message","data":{"content":"a subagent's words"},"agentId":"a"}
{"type":"hook.start","data":{"hookType":"agentStop"}}
`)
	type outcome struct {
		event   hostevent.Event
		canRing bool
		text    string
	}
	const asks = `"Notification","notification_type":"permission_prompt","message":`
	for members, want := range map[string]outcome{
		`"SessionStart"`:                                      {event: hostevent.Start},
		`"UserPromptSubmit","prompt":"hello"`:                 {event: hostevent.Prompt, canRing: true},
		`"UserPromptSubmit","prompt":"hello","agent_id":"a"`:  {},
		`"UserPromptSubmit","prompt":"<system_notification>"`: {event: hostevent.Busy, canRing: true},
		`"PostToolUse"`:                                       {event: hostevent.Busy, canRing: true},
		asks + `"Run command: KEY=secret curl -u me:secret"`:  {event: hostevent.NeedsInput, text: "permission to run curl"},
		asks + `"Path permission needed: /etc"`:               {event: hostevent.NeedsInput, text: "permission to use a tool"},
		`"Notification","notification_type":"agent_idle"`:     {},
		`"Stop","session_id":"s"`:                             {event: hostevent.Idle, text: "all done"},
		`"Stop","session_id":"../session-state/s"`:            {event: hostevent.Idle},
		`"Stop","session_id":"a","agent_id":"a"`:              {},
	} {
		req := read(t, `"hook_event_name":`+members).Request
		if got := (outcome{req.Event, req.CanRing, req.Needs + req.Reply}); got != want {
			t.Errorf("%s: %+v, want %+v", members, got, want)
		}
	}
}

func TestNoHookAnswersARequestForPermission(t *testing.T) {
	if answer := read(t, `"hookName":"permissionRequest","toolName":"relay/relay_send"`).Answer; answer != nil {
		t.Errorf("it answers %s", answer)
	}
}

func TestThePersonGetsTheLinesAndTheModelOnlyTheDoorbell(t *testing.T) {
	hook := read(t, `"hook_event_name":"PostToolUse","tool_name":"relay-relay_send","tool_input":{"to":"web","text":"*hi*"}`)
	got, err := hook.Output("ring", hook.Lines)
	want := "{\"type\":\"progress\",\"message\":\"`[relay] message to web: *hi*`\"}\n{\"additionalContext\":\"ring\"}\n"
	if string(got) != want || err != nil {
		t.Errorf("it prints %s, %v", got, err)
	}
}

func TestTheLogTellsWhatNoHookDoes(t *testing.T) {
	lines := map[string]string{
		"start": `"session.start"`, "request": `"assistant.turn_start"`, "end": `"assistant.turn_end"`, "abort": `"abort"`,
		"tool": `"tool.execution_start"`, "subagent-end": `"assistant.turn_end","agentId":"a"`, "usage": `"session.usage_checkpoint"`,
		"asks":      `"permission.requested"`,
		"granted":   `"permission.completed","data":{"result":{"kind":"approved"}}`,
		"cancelled": `"permission.completed","data":{"result":{"kind":"cancelled"}}`,
		"hook":      `"hook.start"`, "prompt-hook": `"hook.start","data":{"hookType":"userPromptSubmitted"}`, "hook-end": `"hook.end"`,
	}
	for events, want := range map[string]protocol.SessionState{
		"": "", "start": protocol.Idle, "end request": "", "request abort": protocol.Idle, "end hook hook-end usage": protocol.Idle,
		"end hook": "", "end prompt-hook hook-end": "", "tool subagent-end": "",
		"tool asks hook hook-end": "", "tool asks granted": protocol.Busy, "asks end abort cancelled": protocol.Idle,
	} {
		tail := `the end of a line that was cut"}` + "\n"
		for name := range strings.FieldsSeq(events) {
			tail += `{"type":` + lines[name] + "}\n"
		}
		if got := stateAfter([]byte(tail)); got != want {
			t.Errorf("after %q: %q, want %q", events, got, want)
		}
	}
}

func TestALogThatIsNotYetWrittenGivesNoEarlierWords(t *testing.T) {
	const reply = `{"type":"assistant.message","data":{"content":"earlier"}}` + "\n"
	const hooksRan = `{"type":"hook.start","data":{"hookType":"agentStop"}}` + "\n" + `{"type":"hook.end","data":{"hookType":"agentStop"}}`
	for _, tail := range []string{reply, reply + hooksRan} {
		if got, complete := finalReply([]byte(tail)); got != "" || complete {
			t.Errorf("%s gives %q, %t", tail, got, complete)
		}
	}
}

func FuzzTheLogNeverTakesAnAgentOffline(f *testing.F) {
	f.Add([]byte(`{"type":"abort"}` + "\n" + `{"type":"permission.completed","data":{"result":[]}}` + "\n{"))
	f.Fuzz(func(t *testing.T, tail []byte) {
		if state := stateAfter(tail); state != "" && state != protocol.Idle && state != protocol.Busy {
			t.Errorf("the state is %q", state)
		}
	})
}

func TestTheSettingThatTurnsRelayOffIsNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"mcp-config.json", `{"mcpServers":{"relay":{"tools":["*"]}}}`, ""},
		{"mcp-config.json", `{"mcpServers":{"relay":{"tools":[]}}}`, "mcpServers.relay.tools"},
		{"settings.json", `{"disabledMcpServers":["relay"]}`, "disabledMcpServers"},
		{"config.json", "// a comment\n" + `{"disableAllHooks":true}`, "disableAllHooks"},
	} {
		withFile(t, c[0], c[1])
		if got := turnedOff(); got != c[2] {
			t.Errorf("%s in %s: %q, want %q", c[1], c[0], got, c[2])
		}
	}
}

func TestDoctorBelievesWhatTheProgramSays(t *testing.T) {
	for output, want := range map[string]hosts.Outcome{
		`{"mcpServers":{"relay":{"enabled":true}}}`: hosts.Loaded, `{"mcpServers":{"relay":{"enabled":false}}}`: hosts.Ignored,
		`{"mcpServers":{}}`: hosts.Ignored, "unknown option": hosts.Unclear,
	} {
		if got := ask(t.Context(), func(...string) (string, error) { return output, nil }); got[0].Outcome != want {
			t.Errorf("%q: %+v", output, got)
		}
	}
}
