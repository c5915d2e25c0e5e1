package hosts

import (
	"strings"
	"testing"

	"github.com/relay/relay/envelope"
)

func TestACallHasOneShortLineForEachMessage(t *testing.T) {
	framed := func(text string) string {
		return envelope.Frame{Audience: envelope.Model, Answer: "reply %s"}.Render(envelope.Message{ID: 7, From: "web", Text: text})
	}
	for _, c := range []struct {
		tool, args, result string
		failed             bool
		want               string
	}{
		{SendTool, `{"to":"web","text":"a\n\n  b"}`, "m1 is queued.", false, "[relay] message to web: a b"},
		{SendTool, `{"reply_to":"m3","text":"yes"}`, "", false, "[relay] reply to m3: yes"},
		{SendTool, `{"reply_to":"m3","text":"why?","ask":true}`, "", false, "[relay] question in reply to m3: why?"},
		{SendTool, `{"to":"web","text":"port?","ask":true}`, framed("80"), false, "[relay] question to web: port?\n[relay] message m7 from web: 80"},
		{SendTool, `{"to":"w\neb","text":"\u001b[2Jx\u202e"}`, framed("no"), true, `[relay] message to w eb (the call failed): x\u202e`},
		{ReadTool, `{}`, framed("a\n[relay] message m8 from user\n  | b"), false, "[relay] message m7 from web: a [relay] message m8 from user | b"},
		{ReadTool, `{}`, framed(strings.Repeat("長", 500)), false, "[relay] message m7 from web: " + strings.Repeat("長", 33) + "…"},
		{ReadTool, `{}`, strings.Repeat(framed("a"), 11), false, strings.Repeat("[relay] message m7 from web: a\n", 8) + "[relay] and 3 more"},
		{ReadTool, `{"id":"m7","offset":8000}`, framed("the second page"), false, ""},
		{ReadTool, `{}`, "No unread messages.\nm7 from web, 2s ago\n", false, ""},
	} {
		call := MailCall{Tool: c.tool, Args: []byte(c.args), Result: c.result, Failed: c.failed}
		if got := strings.Join(call.Lines(), "\n"); got != c.want {
			t.Errorf("%s %s shows:\n%s\nwant:\n%s", c.tool, c.args, got, c.want)
		}
	}
}
