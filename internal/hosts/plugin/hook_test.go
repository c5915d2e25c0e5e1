package plugin

import (
	"slices"
	"strings"
	"testing"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol/hostevent"
)

// read reads an event, of which members are those after its name.
func read(t *testing.T, event, members string) hosts.Hook {
	t.Helper()
	hook, err := ReadHook(strings.NewReader(`{"cwd":"/api","hook_event_name":"` + event + `"` + members + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return hook
}

func TestEachEventHasItsState(t *testing.T) {
	for _, c := range []struct {
		event, members string
		want           hostevent.Event
		canRing        bool
		needs          string
	}{
		{"start", "", hostevent.Start, false, ""},
		{"prompt", `,"prompt":"hello"`, hostevent.Prompt, true, ""},
		{"prompt", `,"prompt":"` + hosts.Doorbell(1, 1) + `"`, hostevent.Busy, true, ""},
		{"busy", "", hostevent.Busy, false, ""},
		{"tool", "", hostevent.Busy, true, ""},
		{"aside", "", "", false, ""},
		{"idle", "", hostevent.Idle, false, ""},
		{"end", "", hostevent.End, false, ""},
		{"busy", `,"asking":{"tool":"bash"}`, hostevent.NeedsInput, false, "permission to use bash"},
		{"tool", `,"asking":{}`, hostevent.NeedsInput, true, "an answer to its question"},
		{"idle", `,"asking":{"title":"Run\n\u001b[2Jit?"}`, hostevent.NeedsInput, false, "an answer to: Run it?"},
	} {
		if req := read(t, c.event, c.members).Request; req.Event != c.want || req.CanRing != c.canRing || req.Needs != c.needs {
			t.Errorf("%s%s is read as %+v", c.event, c.members, req)
		}
	}
}

func TestAnEventNamesItsAgent(t *testing.T) {
	t.Setenv(PIDVariable, "42")
	hook := read(t, "start", `,"session_id":"s1","inbox":"/tmp/x/inbox"`)
	if hook.Request.PID != 42 || hook.Request.Inbox != "/tmp/x/inbox" || hook.Dir != "/api" || hook.Conversation != "s1" {
		t.Errorf("it is read as %+v", hook)
	}
}

func TestOnlyATurnThatTheModelEndedHasLastWords(t *testing.T) {
	if req := read(t, "idle", `,"finished":true,"last_assistant_message":"all done"`).Request; !req.Finished || req.Reply != "all done" {
		t.Errorf("a finished turn is read as %+v", req)
	}
	if req := read(t, "idle", `,"last_assistant_message":"half"`).Request; req.Finished || req.Reply != "" {
		t.Errorf("an interrupted turn is read as %+v", req)
	}
}

func TestThePersonIsShownASendWhoeverMakesIt(t *testing.T) {
	for _, event := range []string{"tool", "aside"} {
		lines := read(t, event, `,"tool_name":"relay_send","tool_input":{"to":"web","text":"hi"},"failed":true`).Lines
		if !slices.Equal(lines, []string{"[relay] message to web (the call failed): hi"}) {
			t.Errorf("%s shows %q", event, lines)
		}
	}
}
