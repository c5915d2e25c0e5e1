//go:build agents

package real

import (
	"strings"
	"testing"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// keepsMailFromASubagent sends an agent mail while its subagent waits for some, and
// has the subagent try each way to read. The parent is kept from reading until then.
func (s *stage) keepsMailFromASubagent(host protocol.Host, background bool, args ...string) {
	s.install()
	s.Run("shop", "join").OK()
	parent := []step{delegate(background)}
	if host != protocol.Gemini {
		parent = append(parent, shell("until [ -e /tmp/tried ]; do sleep 0.1; done"))
	}
	s.model.on("api", "hand it over", parent...)
	tries := []step{
		call("send", `"to":"shop-shell","text":"which port?","ask":true,"wait_seconds":20`),
		call("read", ""), call("read", `"id":"m2"`), shell("cd . && relayctl recv"), shell("touch /tmp/tried"),
	}
	if host == protocol.Gemini {
		tries = append(tries, hosts[host].subagentEnds...)
	}
	s.model.on(subagent, subtask, tries...)
	s.open(host, "api", args...).prompt("hand it over")

	s.until("the subagent asks", func() bool { return s.Session("shop-shell").Unread == 1 })
	question := rig.One[envelope.Message](s.Run("shop", "recv", "--json"))
	s.Run("web", "send", "api", "the tests failed").OK()
	s.Run("shop", "reply", question.ID.String(), "it is port 8080").OK()
	s.result(subagent, "it is port 8080")
	s.until("it is refused three times", func() bool { return len(s.model.told(subagent, "a subagent cannot read", fromTool)) == 3 })
	s.delivered("api", "the tests failed", "from web-shell")
	for _, p := range s.model.conversation(subagent) {
		rig.Equal(s.T, "the subagent was rung", strings.Contains(p.text, doorbell), false)
	}
}

func TestClaudesBackgroundSubagentGetsNoneOfItsMail(t *testing.T) {
	isolate(t, func(s *stage) {
		s.claudeSettings(bashAllowed)
		s.keepsMailFromASubagent(protocol.Claude, true)
	})
}

func TestClaudesForegroundSubagentGetsNoneOfItsMail(t *testing.T) {
	isolate(t, func(s *stage) {
		s.claudeSettings(bashAllowed)
		s.Env = append(s.Env, "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1")
		s.keepsMailFromASubagent(protocol.Claude, false)
		rig.Equal(t, "subagents in the background", len(s.model.told("api", "Async agent launched", fromTool)), 0)
	})
}

func TestCodexsSubagentGetsNoneOfItsMail(t *testing.T) {
	isolate(t, func(s *stage) {
		s.codexSettings(unknownModel, "sandbox_workspace_write.network_access = true")
		s.keepsMailFromASubagent(protocol.Codex, true)
	})
}

func TestGeminisSubagentGetsNoneOfItsMail(t *testing.T) {
	isolate(t, func(s *stage) { s.keepsMailFromASubagent(protocol.Gemini, false, "--yolo") })
}

func TestAForkOfACodexConversationIsNoSubagent(t *testing.T) {
	isolate(t, func(s *stage) {
		s.install()
		web := s.open(protocol.Codex, "web")
		web.prompt("good morning")
		s.untilState("web", protocol.Idle)
		s.tmux("kill-pane", "-t", web.pane).OK()
		s.untilState("web", protocol.Offline)
		s.open(protocol.Codex, "web", "fork", "--last").watched("after forking")
	})
}
