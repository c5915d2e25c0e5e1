package qwen

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol/hostevent"
)

// withFiles gives the test a home and a working folder with only these files, by their paths from the latter.
func withFiles(t *testing.T, files map[string]string) {
	t.Helper()
	root := t.TempDir()
	t.Chdir(root)
	t.Setenv("HOME", root)
	t.Setenv("QWEN_HOME", filepath.Join(root, "user"))
	t.Setenv("QWEN_CODE_SYSTEM_SETTINGS_PATH", filepath.Join(root, "system.json"))
	t.Setenv("QWEN_CODE_SYSTEM_DEFAULTS_PATH", "")
	for path, text := range files {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func read(t *testing.T, members string) hosts.Hook {
	t.Helper()
	hook, err := readHook(strings.NewReader(`{"cwd":".","hook_event_name":` + members + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return hook
}

func TestEachHookLeadsToItsEvent(t *testing.T) {
	withFiles(t, nil)
	type outcome struct {
		event   hostevent.Event
		canRing bool
		text    string
	}
	for members, want := range map[string]outcome{
		`"SessionStart"`:                                       {event: hostevent.Start},
		`"UserPromptSubmit","prompt":"hello"`:                  {event: hostevent.Prompt, canRing: true},
		`"UserPromptSubmit","prompt":"<cross_session_message"`: {event: hostevent.Busy, canRing: true},
		`"PreToolUse","tool_name":"mcp__relay__relay_read"`:    {event: hostevent.Busy},
		`"PostToolUse"`:                                        {event: hostevent.Busy, canRing: true},
		`"PostToolUse","agent_id":"a"`:                         {},
		`"PostToolUseFailure"`:                                 {event: hostevent.Busy, canRing: true},
		`"PostToolUseFailure","is_interrupt":true`:             {},
		`"PermissionRequest","tool_name":"edit"`:               {event: hostevent.NeedsInput, text: "permission to use edit"},
		`"PermissionRequest","tool_name":"exit_plan_mode"`:     {event: hostevent.NeedsInput, text: "approval of its plan"},
		`"Notification","notification_type":"idle_prompt"`:     {event: hostevent.Idle},
		`"Notification","notification_type":"auth_success"`:    {},
		`"Stop","last_assistant_message":"all done"`:           {event: hostevent.Idle, text: "all done"},
		`"SessionEnd","reason":"clear"`:                        {},
		`"SessionEnd","reason":"prompt_input_exit"`:            {event: hostevent.End},
	} {
		req := read(t, members).Request
		if got := (outcome{req.Event, req.CanRing, req.Needs + req.Reply}); got != want {
			t.Errorf("%s: %+v, want %+v", members, got, want)
		}
	}
}

func TestASubagentIsKeptFromTheMail(t *testing.T) {
	withFiles(t, nil)
	for call, want := range map[string]string{
		`"mcp__relay__relay_read","tool_input":{}`:                     `"updatedInput":{"subagent":true}`,
		`"run_shell_command","tool_input":{"command":"relayctl recv"}`: `"permissionDecision":"deny"`,
		`"monitor","tool_input":{"command":"relayctl recv --wait"}`:    `"permissionDecision":"deny"`,
	} {
		if answer := read(t, `"PreToolUse","agent_id":"a","tool_name":`+call).Answer; !strings.Contains(string(answer), want) {
			t.Errorf("%s is answered with %s", call, answer)
		}
	}
}

func TestRingsAreHeldUnlessTheUserAcceptsThemAndNobodyElseObjects(t *testing.T) {
	const accept, hold = `{"agents":{"crossSessionInbound":"accept"}}`, `{"agents":{"crossSessionInbound":"hold"}}`
	for _, c := range []struct {
		user, project, system string
		held                  bool
	}{
		{held: true}, {user: accept}, {user: hold, held: true}, {system: accept},
		{project: accept, held: true}, {user: accept, project: hold, held: true}, {user: accept, system: hold, held: true},
		{user: accept, project: `{"agents":{"crossSessionMessaging":false}}`, held: true},
	} {
		withFiles(t, map[string]string{"user/settings.json": c.user, ".qwen/settings.json": c.project, "system.json": c.system})
		if gated := *read(t, `"SessionStart"`).Request.Gated; gated != c.held {
			t.Errorf("%+v: held is %t", c, gated)
		}
	}
}

func TestTheSettingThatTurnsRelayOffIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		`{"mcp":{"allowed":["rel*"],"excluded":["other"]}}`:        "",
		`{"disableAllHooks":true}`:                                 "disableAllHooks",
		`{"mcp":{"excluded":["*"]}}`:                               "mcp.excluded",
		`{"mcp":{"allowed":["other"]}}`:                            "mcp.allowed",
		`{"mcpServers":{"relay":{"excludeTools":["relay_read"]}}}`: "mcpServers.relay.excludeTools",
		`{"permissions":{"deny":["mcp__relay__*"]}}`:               "permissions.deny",
		`{"tools":{"disabled":["mcp__relay__relay_read"]}}`:        "tools.disabled",
		`{"agents":{"crossSessionMessaging":false}}`:               "agents.crossSessionMessaging",
	} {
		for _, file := range []string{"user/settings.json", ".qwen/settings.json"} {
			withFiles(t, map[string]string{file: text})
			if got := turnedOff(); got != want {
				t.Errorf("%s in %s: %q, want %q", text, file, got, want)
			}
		}
	}
}

func TestADoorbellComesFromAnOrdinaryPeer(t *testing.T) {
	withFiles(t, map[string]string{"user/sessions/0.json": `{"sessionId":"now","ipcPath":"/inbox","ipcToken":"for-peers"}`})
	t.Setenv("QWEN_CODE_MESSAGING_TOKEN", "for-children")
	ours, theirs := net.Pipe()
	if sendDoorbell(t.Context(), ours, hosts.Target{Inbox: "/another"}, "ring") == nil {
		t.Error("the token went to another inbox")
	}
	go func() {
		_ = sendDoorbell(t.Context(), ours, hosts.Target{Inbox: "/inbox"}, "ring") // What arrives is checked.
		_ = ours.Close()
	}()
	sent, _ := io.ReadAll(theirs)
	const start = `{"msgV":1,"type":"auth","token":"for-peers"}` + "\n" + `{"msgV":1,"type":"user","msgId":"`
	const end = `","fromName":"relay","message":{"role":"user","content":"ring"}}` + "\n"
	if !strings.HasPrefix(string(sent), start) || !strings.HasSuffix(string(sent), end) {
		t.Errorf("it sent %s", sent)
	}
}

func TestAWordIsNoPromptIfATerminalSessionOpened(t *testing.T) {
	args := []string{"/bin/qwen", "--add-dir", "docs"}
	withFiles(t, map[string]string{"user/sessions/0.json": `{"kind":"tui"}`})
	if oneShot(identity.Process{}, args) {
		t.Error("the session is taken for a one-shot run")
	}
}

func TestDoctorBelievesWhatTheProgramSays(t *testing.T) {
	var all string
	for _, hook := range hooks {
		all += `{"eventName":"` + hook.Event + `","displayText":"/bin/relayctl hook qwen","enabled":true}` + "\n"
	}
	for _, c := range []struct {
		ask    func(hosts.Runner) hosts.Answer
		output string
		want   hosts.Outcome
	}{
		{askForServer, "✓ relay: /bin/relay mcp (stdio) - Connected\n", hosts.Loaded},
		{askForServer, "✓ other: x (stdio) - Connected\n✗ relay: /bin/relay mcp (stdio) - Disconnected\n", hosts.Ignored},
		{askForHooks, all, hosts.Loaded},
		{askForHooks, strings.Replace(all, "true", "false", 1), hosts.Ignored},
		{askForHooks, "", hosts.Ignored},
	} {
		if got := c.ask(func(...string) (string, error) { return c.output, nil }); got.Outcome != c.want {
			t.Errorf("%q: %+v", c.output, got)
		}
	}
}
