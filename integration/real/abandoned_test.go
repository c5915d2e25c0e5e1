//go:build agents

package real

import (
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// codexAtWork returns a Codex in web whose turn goes on, with these steps, once goOn is called.
func (s *stage) codexAtWork(then ...step) (web *terminal, goOn func()) {
	hosts[protocol.Codex].allowRelayctl(s)
	s.install()
	s.Run("shop", "join").OK()
	pause, goOn := shell("true").held(s.T)
	s.model.on("web", "work a while", append([]step{pause}, then...)...)
	web = s.open(protocol.Codex, "web")
	web.prompt("work a while")
	s.untilState("web", protocol.Busy)
	return web, goOn
}

func (t *terminal) quit() {
	t.T.Helper()
	codex := t.process()
	t.enter("/quit", "it has quit", func() bool { return !codex.Alive() })
}

func TestACodexThatIsQuitInMidTurnLeavesItsMailToTheNextAgent(t *testing.T) {
	isolate(t, func(s *stage) {
		web, goOn := s.codexAtWork(call("read", ""), shell("relayctl recv"), call("read", ""))
		web.quit()
		s.untilState("web", protocol.Offline)
		s.Run("shop", "restart").OK()
		receipt := rig.One[protocol.Receipt](s.Run("shop", "send", "web", "the tests failed", "--json"))
		rig.Contains(t, receipt.Summary(), "nobody is there")

		goOn()
		s.until("it is refused three times", func() bool { return len(s.model.told("web", "terminal has left it", fromTool)) == 3 })
		rig.Equal(t, "its state", s.Session("web").State, protocol.Offline)
		s.model.on("web", "the tests failed", say("Seen by the next agent"))
		s.launch("web", "codex").untilShown("Seen by the next agent")
		rig.Equal(t, "a second session", s.Session("web-2").Name, "")
	})
}

func TestACodexThatIsKilledInMidTurnIsBackWhenItIsResumed(t *testing.T) {
	isolate(t, func(s *stage) {
		web, goOn := s.codexAtWork()
		s.tmux("kill-pane", "-t", web.pane).OK()
		s.untilState("web", protocol.Offline)
		web = s.launch("web", "codex", "resume", "--last")
		s.untilState("web", protocol.Busy)
		goOn()
		s.untilState("web", protocol.Idle)
		web.watched("after resuming")

		// The daemon still names the first terminal.
		s.Run("shop", "restart").OK()
		web.watched("after a new broker")
		web.quit()
		s.untilState("web", protocol.Offline)
	})
}

func TestClearInACodexThatWasResumedInMidTurnPassesTheSessionOn(t *testing.T) {
	isolate(t, func(s *stage) {
		web, goOn := s.codexAtWork()
		web.enter("/clear", "Codex refuses", func() bool { return web.shows("disabled while a task is in progress") })
		s.tmux("kill-pane", "-t", web.pane).OK()
		s.untilState("web", protocol.Offline)
		web = s.launch("web", "codex", "resume", "--last")
		s.untilState("web", protocol.Busy)
		goOn()
		s.untilState("web", protocol.Idle)
		web.clear()
		web.watched("after clearing")
		rig.Equal(t, "a second session", s.Session("web-2").Name, "")
	})
}

// codexAfterOneTurn returns a Codex in web that has answered oldPrompt.
func (s *stage) codexAfterOneTurn() *terminal {
	s.install()
	web := s.open(protocol.Codex, "web")
	web.prompt(oldPrompt)
	web.untilCodexEnds(oldPrompt)
	return web
}

func TestACodexThatGoesBackToItsLastConversationGetsItsMailThere(t *testing.T) {
	isolate(t, func(s *stage) {
		web := s.codexAfterOneTurn()
		web.clear()
		web.prompt("begin something else")
		web.untilCodexEnds("begin something else")
		web.enter("/resume", "it lists the first conversation", func() bool { return web.shows(oldPrompt) })
		web.tmux("send-keys", "-l", "-t", web.pane, oldPrompt).OK()
		web.until("it lists no other", func() bool { return !web.shows("begin something else") })
		web.press(key("Enter"), "it shows that conversation", func() bool { return web.shows(hosts[protocol.Codex].invitation) })
		web.watched("after going back")
		rig.Equal(t, "a second session", s.Session("web-2").Name, "")
	})
}

func TestACodexThatMovesToAnotherWorktreeLeavesTheOldOnesMailAlone(t *testing.T) {
	isolate(t, func(s *stage) {
		web := s.codexAfterOneTurn()
		web.enter("/cd "+s.Path("api"), "it has moved", func() bool { return web.shows("Working directory changed") })
		s.untilState("api", protocol.Idle)
		receipt := rig.One[protocol.Receipt](s.Run("shop", "send", "web", "for the next agent in web", "--json"))
		rig.Contains(t, receipt.Summary(), "nobody is there")
	})
}
