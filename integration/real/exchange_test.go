//go:build agents

package real

import (
	"fmt"
	"testing"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

const fromScript = "from shop-shell (shell in shop)"

// wakesWhenIdle has a script write to an agent that nobody has prompted, and again after a turn.
func (s *stage) wakesWhenIdle(host protocol.Host, args ...string) {
	s.install()
	s.open(host, "api", args...)
	for _, text := range []string{"the tests failed", "the tests pass again"} {
		receipt := rig.One[protocol.Receipt](s.Run("shop", "send", "api", text, "--json"))
		rig.Equal(s.T, "the outlook", receipt.Outlook, protocol.OutlookWaking)
		s.delivered("api", text, fromScript)
		s.untilState("api", protocol.Idle)
	}
	session := s.Session("api")
	rig.Equal(s.T, "the host", session.Host, host)
	rig.Equal(s.T, "its hooks report", session.Hooks, true)
	rig.Equal(s.T, "unread", session.Unread, 0)
}

func TestAnIdleClaudeWakes(t *testing.T) {
	isolate(t, func(s *stage) { s.wakesWhenIdle(protocol.Claude) })
}

func TestAnIdleCodexWakes(t *testing.T) {
	isolate(t, func(s *stage) { s.wakesWhenIdle(protocol.Codex) })
}

func TestAnIdleCodexWakesWithAModelThatCallsToolsFromAScript(t *testing.T) {
	isolate(t, func(s *stage) {
		s.codexSettings(catalogModel)
		s.wakesWhenIdle(protocol.Codex)
		rig.Equal(t, "calls from a script", len(s.model.told("api", "tools.mcp__relay__relay_read", fromModel)), 2)
	})
}

func TestGeminiReadsOnItsNextTurn(t *testing.T) {
	isolate(t, func(s *stage) {
		s.install()
		api := s.open(protocol.Gemini, "api")
		receipt := rig.One[protocol.Receipt](s.Run("shop", "send", "api", "the tests failed", "--json"))
		rig.Equal(t, "the outlook", receipt.Outlook, protocol.OutlookNextTurn)
		api.prompt("good morning")
		s.delivered("api", "the tests failed", fromScript)
	})
}

func TestClaudeTellsCodexAndGetsAnAnswer(t *testing.T) {
	isolate(t, func(s *stage) {
		s.install()
		s.model.on("api", "tell web", call("send", `"to":"web","text":"/orders has a new field"`))
		s.model.on("web", `message (m\d+) from api`, call("send", `"reply_to":"${1}","text":"the client is updated"`))
		api := s.open(protocol.Claude, "api")
		s.open(protocol.Codex, "web")
		api.prompt("tell web that /orders changed")
		s.delivered("web", "/orders has a new field", "from api (agent in api)")
		s.delivered("api", "the client is updated", "from web (agent in web)")
	})
}

// stopAfterFourHops has two agents answer each other for as long as relay lets
// them. They use no reply_to, so the count rests on telling doorbells from prompts.
func (s *stage) stopAfterFourHops(host protocol.Host) {
	s.install()
	s.model.on("api", "begin the rally", call("send", `"to":"web","text":"serve"`))
	s.model.on("api", `message m\d+ from web`, call("send", `"to":"web","text":"ping"`))
	s.model.on("web", `message m\d+ from api`, call("send", `"to":"api","text":"pong"`))
	api := s.open(host, "api")
	s.open(host, "web")
	// A person's prompt starts the count again.
	for round := 1; round <= 2; round++ {
		api.prompt(fmt.Sprint("begin the rally, round ", round))
		s.until("api is refused", func() bool { return len(s.model.told("api", string(protocol.HopLimit), fromTool)) == round })
		s.untilState("api", protocol.Idle)
		s.untilState("web", protocol.Idle)
		log := rig.Lines[envelope.Message](s.Run("shop", "log", "--json"))
		rig.Equal(s.T, "sends", len(log), 5*round)
		for i, m := range log {
			rig.Equal(s.T, "the hop", m.Hop, i%5+1)
			rig.Equal(s.T, "it was delivered", m.State == envelope.Delivered, m.Hop <= 4)
			rig.Equal(s.T, "the sender", m.From, []string{"api", "web"}[i%5%2])
		}
	}
	rig.Contains(s.T, s.result("api", string(protocol.HopLimit)), "kept for the user")
}

func TestTwoClaudesStopAfterFourHops(t *testing.T) {
	isolate(t, func(s *stage) { s.stopAfterFourHops(protocol.Claude) })
}

func TestTwoCodexesStopAfterFourHops(t *testing.T) {
	isolate(t, func(s *stage) { s.stopAfterFourHops(protocol.Codex) })
}

// A host that tires of a call hands its result over later, in the user's role or
// not at all. This test takes as long as relay's longest wait on Claude Code.
func TestAWaitEndsBeforeItsHostStopsWaiting(t *testing.T) {
	isolate(t, func(s *stage) {
		s.codexSettings(catalogModel)
		s.install()
		for folder, host := range map[string]protocol.Host{"api": protocol.Claude, "web": protocol.Codex} {
			s.model.on(folder, "wait for mail", call("read", `"wait_seconds":3600`))
			s.open(host, folder).prompt("wait for mail")
		}
		s.result("web", "No unread messages")
		s.patience = 2 * time.Minute
		s.result("api", "No unread messages")
	})
}
