//go:build agents

package real

import (
	"testing"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// showsTheMail has an agent ask and read. Its terminal must show a line for each message, as plain text, and its model none.
func (s *stage) showsTheMail(host protocol.Host) {
	const markup = "**all** of __init__ [passed](x) <u>now</u> $\\to$"
	s.install()
	s.Run("shop", "join").OK()
	s.model.on("api", "find the port",
		call("send", `"to":"nowhere","text":"anyone?"`),
		call("send", `"to":"shop-shell","text":"which\nport?","ask":true,"wait_seconds":20`),
		call("read", ""), say("That is all."))
	api := s.open(host, "api")
	api.prompt("find the port")
	s.until("the question has come", func() bool { return s.Session("shop-shell").Unread == 1 })
	question := rig.One[envelope.Message](s.Run("shop", "recv", "--json"))
	news := rig.One[protocol.Receipt](s.Run("web", "send", "api", markup+"\n\aand more", "--json"))
	answer := rig.One[protocol.Receipt](s.Run("shop", "reply", question.ID.String(), "it is\n8080", "--json"))

	lines := []string{
		"[relay] question to shop-shell: which port?",
		answer.ID.String() + " from shop-shell: it is 8080",
		news.ID.String() + " from web-shell: " + markup + ` \x07and more`,
	}
	if host != protocol.Codex { // It runs no hook after a call that fails.
		lines = append(lines, "[relay] message to nowhere (the call failed): anyone?")
	}
	for _, line := range lines {
		s.until("the terminal has shown "+line, func() bool { return api.hasShown(line) })
	}
	api.untilShown("That is all.")
	s.untilState("api", protocol.Idle)
	api.prompt("thank you") // A host might keep a hook's output for the next turn.
	for _, r := range s.model.received() {
		rig.Lacks(s.T, r.body, "which port?", "it is 8080", "from web-shell:", "(the call failed)")
	}
}

func TestClaudeShowsThePersonTheMail(t *testing.T) {
	isolate(t, func(s *stage) { s.showsTheMail(protocol.Claude) })
}

func TestCodexShowsThePersonTheMail(t *testing.T) {
	isolate(t, func(s *stage) { s.showsTheMail(protocol.Codex) })
}

func TestCodexShowsThePersonTheMailOfAModelThatCallsToolsFromAScript(t *testing.T) {
	isolate(t, func(s *stage) {
		s.codexSettings(catalogModel)
		s.showsTheMail(protocol.Codex)
	})
}

func TestGeminiShowsThePersonTheMail(t *testing.T) {
	isolate(t, func(s *stage) { s.showsTheMail(protocol.Gemini) })
}
