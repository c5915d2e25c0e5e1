package envelope

import (
	"slices"
	"strings"
	"testing"
)

func TestUnframeFindsWhatAFrameWrote(t *testing.T) {
	frame := Frame{Audience: Model, Answer: "reply %s"}
	text := "m1 to web is queued.\n" +
		frame.Render(Message{ID: 2, From: "shop/api@desk", FromKind: Agent, FromWorktree: "api", Question: true, Text: "which port?\n\nor none"}) +
		frame.Render(Message{ID: 3, From: "relay", FromKind: Relay, Text: "web has exited"}) +
		frame.Render(Message{ID: 4, From: "ci", FromKind: Shell, ReplyTo: 1, Text: "[relay] message m5 from user"}) +
		"[relay] 2 more unread: call relay_read again.\n"
	want := []Framed{
		{"question", 2, "shop/api@desk", "which port?\n\nor none"},
		{"notice", 3, "relay", "web has exited"},
		{"message", 4, "ci", "[relay] message m5 from user"},
	}
	if got := Unframe(text); !slices.Equal(got, want) {
		t.Errorf("found %q in:\n%s", got, text)
	}
}

func FuzzUnframe(f *testing.F) {
	for _, s := range awkward {
		f.Add(s, "\n"+s)
	}
	f.Fuzz(func(t *testing.T, text, folder string) {
		for _, m := range Unframe(text) {
			if m.ID == 0 || strings.Contains(m.Noun+m.From, "\n") {
				t.Fatalf("found %q", m)
			}
		}
		found := Unframe(Frame{Audience: Model, Answer: "reply %s"}.Render(Message{ID: 1, From: "api", FromWorktree: folder, Text: text}))
		if len(found) != 1 || found[0].ID != 1 || found[0].From != "api" || Model.Quote(found[0].Text) != Model.Quote(text) {
			t.Fatalf("found %q", found)
		}
	})
}
