//go:build agents

package real

import (
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/envelope"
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
func TestMailFollowsCodexsTerminalThroughClearQuitResumeAndFork(t *testing.T) {
	isolate(t, func(s *stage) {
		s.install()
		web := s.open(protocol.Codex, "web")

		web.clear()
		web.watched("after clearing")
		s.Run("shop", "restart").OK()
		web.watched("after a new broker")
		rig.Equal(t, "a second session", s.Session("web-2").Name, "")

		web.quit()
		s.untilState("web", protocol.Offline)
		s.Run("shop", "restart").OK()
		rig.Equal(t, "its state for a new broker", s.Session("web").State, protocol.Offline)

		web = s.open(protocol.Codex, "web", "resume", "--last")
		web.watched("after resuming")
		s.tmux("kill-pane", "-t", web.pane).OK()
		s.untilState("web", protocol.Offline)

		s.open(protocol.Codex, "web", "fork", "--last").watched("after forking") // A fork is no subagent.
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
	t.untilCodexEnds("mark your session")
	t.enter("/clear", "the session has passed on", func() bool {
		session := t.Session(t.folder)
		return session.Status == "" && session.State == protocol.Idle
	})
}

// untilCodexEnds waits until Codex's terminal has ended the turn of a prompt. It refuses some commands
// until then, which is a little later than its hook tells relay.
func (t *terminal) untilCodexEnds(prompt string) {
	t.T.Helper()
	t.until("the turn has ended", func() bool {
		_, turn, found := strings.CutLast(t.screen(), "› "+prompt)
		return found && strings.Contains(turn, "Worked for")
	})
}

func TestCodexsDaemonNeedsNoRestartAfterInstallAndDoctorSeesItsTrust(t *testing.T) {
	isolate(t, func(s *stage) {
		s.launch("api", "codex").untilShown(hosts[protocol.Codex].invitation)
		s.install()
		rig.Contains(t, s.Run("shop", "doctor").OK(), "Codex skips 7 of relay's hooks")
		s.Git("shop", "worktree", "add", "-q", "../job")
		s.model.on("job", "report back", call("send", `"to":"user","text":"all done"`))
		s.Exec(rig.Cmd{Program: "env", Dir: "job", Args: []string{"codex", "exec", "report back"}}).OK() // It runs none of the hooks yet.
		m := rig.One[envelope.Message](s.Run("shop", "log", "--json"))
		rig.Equal(t, "the sender", m.From+" "+string(m.FromKind), "job agent")
		s.untilState("job", protocol.Offline)

		s.open(protocol.Codex, "web").watched("after installing")
		rig.Equal(t, "its hooks report", s.Session("web").Hooks, true)
		rig.Contains(t, s.Run("shop", "doctor").OK(), "Codex trusts relay's hooks")

		s.tmux("kill-server").OK()
		s.Exec(rig.Cmd{Program: "env", Args: []string{"codex", "app-server", "daemon", "stop"}}).OK()
		s.untilState("web", protocol.Offline)
		rig.Contains(t, s.Run("shop", "doctor").OK(), "Codex trusts relay's hooks")
	}, protocol.Codex)
}

// The prompt is the name of the subcommand for a one-shot run.
func TestCodexWithoutItsDaemonReadsOnItsNextTurn(t *testing.T) {
	isolate(t, func(s *stage) {
		s.install()
		web := s.open(protocol.Codex, "web", "--no-daemon", "--", "exec")
		s.until("the model has the prompt", func() bool { return s.model.conversation("web") != nil })
		s.untilState("web", protocol.Idle)
		rig.Equal(t, "it is one-shot", s.Session("web").OneShot, false)
		receipt := rig.One[protocol.Receipt](s.Run("shop", "send", "web", "the tests failed", "--json"))
		rig.Equal(t, "the outlook", receipt.Outlook, protocol.OutlookNextTurn)
		web.prompt("anything new?")
		s.delivered("web", "the tests failed", fromScript)
	})
}

// The suite has a model that calls each tool by itself, and a sandbox that lets relayctl through.
func TestCodexWithAModelThatCallsToolsFromAScriptInItsDefaultSandbox(t *testing.T) {
	isolate(t, func(s *stage) {
		s.codexSettings(catalogModel)
		api := s.openSuite(protocol.Codex)
		api.wakesOrReadsOnItsNextTurn()
		s.Run("shop", "send", "api", "--new-chain", "--no-wake", "the docs have moved").OK() // Mail that wakes it needs no call.
		api.turn()
		s.delivered("api", "the docs have moved", fromScript)
		api.settle()
		rig.Equal(t, "calls from a script", len(s.model.told("api", "tools.mcp__relay__relay_read", fromModel)), 1)
		api.showsThePersonTheMail()
		api.isStoppedByItsSandbox()
		api.saysWhatItNeedsFor(script(`await tools.exec_command({cmd: "touch /world/file", sandbox_permissions: "require_escalated", justification: "it is outside"})`))

		// A call that outlives its turn leaves the agent idle.
		ends := time.Now().Add(5 * time.Second)
		api.turn(script(`// @exec: {"yield_time_ms": 100}
			await tools.mcp__relay__relay_read({wait_seconds: 5})`))
		s.result("api", "Script running")
		api.settle()
		s.until("the call's hook has run", func() bool { return s.Session("api").ActiveAt.After(ends) })
		rig.Equal(t, "its state", s.Session("api").State, protocol.Idle)
	})
}
