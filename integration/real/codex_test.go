//go:build agents

package real

import (
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// watched checks that mail for web is read in a conversation that the terminal shows.
func (t *terminal) watched(text string) {
	t.T.Helper()
	t.model.on("web", text, say("Seen in turn "+strings.ToUpper(text)))
	t.Run("shop", "send", "web", text).OK()
	t.untilShown("Seen in turn " + strings.ToUpper(text))
	t.untilState("web", protocol.Idle)
}

// The daemon keeps a conversation for a minute after its terminal has left it, which is beyond patience.
func TestMailFollowsCodexsTerminalThroughClearQuitAndResume(t *testing.T) {
	isolate(t, func(s *stage) {
		s.install()
		web := s.open(protocol.Codex, "web")

		web.clear()
		web.watched("after clearing")
		s.Run("shop", "restart").OK()
		web.watched("after a new broker")
		rig.Equal(t, "a second session", s.Session("web-2").Name, "")

		codex := web.process()
		web.enter("/quit", "it has quit", func() bool { return !codex.Alive() })
		s.untilState("web", protocol.Offline)
		s.Run("shop", "restart").OK()
		rig.Equal(t, "its state for a new broker", s.Session("web").State, protocol.Offline)

		s.open(protocol.Codex, "web", "resume", "--last").watched("after resuming")
		s.launch("web", "codex")
		s.untilState("web-2", protocol.Idle)
		rig.Equal(t, "the first terminal", s.Session("web").State, protocol.Idle)
	})
}

// clear begins a new conversation, and waits until it has inherited the session, which drops the status line.
func (t *terminal) clear() {
	t.T.Helper()
	t.model.on(t.folder, "mark your session", call("status", `"text":"old"`))
	t.prompt("mark your session")
	t.result(t.folder, "status of")
	t.untilState(t.folder, protocol.Idle)
	t.enter("/clear", "the session has passed on", func() bool {
		session := t.Session(t.folder)
		return session.Status == "" && session.State == protocol.Idle
	})
}

func TestCodexsDaemonNeedsNoRestartAfterInstallAndDoctorSeesItsTrust(t *testing.T) {
	isolate(t, func(s *stage) {
		s.launch("api", "codex").untilShown(hosts[protocol.Codex].invitation)
		s.install()
		rig.Contains(t, s.Run("shop", "doctor").OK(), "Codex skips 7 of relay's hooks")
		s.open(protocol.Codex, "web").watched("after installing")
		rig.Equal(t, "its hooks report", s.Session("web").Hooks, true)
		rig.Contains(t, s.Run("shop", "doctor").OK(), "Codex trusts relay's hooks")

		s.tmux("kill-server").OK()
		s.Exec(rig.Cmd{Program: "env", Args: []string{"codex", "app-server", "daemon", "stop"}}).OK()
		s.untilState("web", protocol.Offline)
		rig.Contains(t, s.Run("shop", "doctor").OK(), "Codex has trusted relay's hooks")
	})
}

func TestCodexWithoutItsDaemonReadsOnItsNextTurn(t *testing.T) {
	isolate(t, func(s *stage) {
		s.install()
		web := s.launch("web", "codex", "--no-daemon")
		web.choose("Trust all and continue")
		web.untilShown(hosts[protocol.Codex].invitation)
		web.prompt("good morning")
		s.untilState("web", protocol.Idle)
		receipt := rig.One[protocol.Receipt](s.Run("shop", "send", "web", "the tests failed", "--json"))
		rig.Equal(t, "the outlook", receipt.Outlook, protocol.OutlookNextTurn)
		web.prompt("anything new?")
		s.delivered("web", "the tests failed", fromScript)
	})
}

func TestACallThatOutlivesItsTurnLeavesCodexIdle(t *testing.T) {
	isolate(t, func(s *stage) {
		s.codexSettings(catalogModel)
		s.install()
		s.model.on("web", "listen a while", script(`// @exec: {"yield_time_ms": 100}
			await tools.mcp__relay__relay_read({wait_seconds: 5})`))
		web := s.open(protocol.Codex, "web")
		ends := time.Now().Add(5 * time.Second)
		web.prompt("listen a while")
		s.result("web", "Script running")
		s.untilState("web", protocol.Idle)
		s.until("the call's hook has run", func() bool { return s.Session("web").ActiveAt.After(ends) })
		rig.Equal(t, "its state", s.Session("web").State, protocol.Idle)
	})
}
