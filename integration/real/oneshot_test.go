//go:build agents

package real

import (
	"fmt"
	"strings"
	"testing"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// leaveMail has a person use an agent in api and close it. Mail then comes for it.
func (s *stage) leaveMail() {
	s.install()
	s.tmux("kill-pane", "-t", s.open(protocol.Claude, "api").pane).OK()
	s.untilState("api", protocol.Offline)
	s.Run("shop", "send", "api", "for the person").OK()
}

// areOneShot runs shell commands in a terminal, each with the prompt in $P and its result in /tmp/result.
// Mail comes while each waits for an answer.
func (s *stage) areOneShot(commands ...string) {
	s.leaveMail()
	s.model.on("api", "do the job", call("send", `"to":"shop-shell","text":"may I?","ask":true,"wait_seconds":20`), call("read", ""), say("The result."))
	for i, command := range commands {
		s.T.Log(command)
		s.Write("/tmp/result", "")
		s.launch("api", "P=do the job", "bash", "-c", command)
		s.until("it asks", func() bool { return s.Session("shop-shell").Unread == 1 })
		question := rig.One[envelope.Message](s.Run("shop", "recv", "--json"))
		rig.Equal(s.T, "its name", question.From, "api-2")
		rig.Lacks(s.T, s.Run("web", "send", "--all", "for everybody").Out, "api-2")
		s.Run("web", "send", "api-2", fmt.Sprint("for run ", i)).OK()
		s.Run("shop", "reply", question.ID.String(), "yes").OK()
		s.result("api", fmt.Sprint("for run ", i))
		s.until("it prints its result", func() bool { return strings.Contains(s.Read("/tmp/result"), "The result.") })
		s.untilState("api-2", protocol.Offline)
	}
	for _, r := range s.model.received() {
		rig.Lacks(s.T, r.body, doorbell, "for the person", "for everybody")
	}
	s.open(protocol.Claude, "api")
	s.until("the person's agent is rung", func() bool { return s.Session("api").Unread == 0 })
}

func TestClaudeIsOneShotHoweverAScriptStartsIt(t *testing.T) {
	isolate(t, func(s *stage) {
		s.areOneShot(`claude -p "$P" --output-format json >/tmp/result`, `echo "$P" | claude | cat >/tmp/result`, `claude "$P" >/tmp/result`)
	})
}

func TestCodexIsOneShotHoweverAScriptStartsIt(t *testing.T) {
	isolate(t, func(s *stage) {
		s.areOneShot(`codex exec "$P" >/tmp/result`, `echo "$P" | codex -m scripted e >/tmp/result`)
	})
}

func TestGeminiIsOneShotHoweverAScriptStartsIt(t *testing.T) {
	isolate(t, func(s *stage) {
		s.areOneShot(`gemini -p "$P" >/tmp/result`, `echo "$P" | gemini && echo The result. >/tmp/result`,
			`gemini "$P" >/tmp/result`, `CI=true gemini "$P" && echo The result. >/tmp/result`)
	})
}

// inheritsTheMail starts an agent that a person uses, although it may look like a one-shot run.
func (s *stage) inheritsTheMail(command string) {
	s.T.Log(command)
	term := s.launch("api", "bash", "-c", command)
	s.until("it has the session", func() bool { return s.Session("api").State.Live() })
	rig.Equal(s.T, "it is one-shot", s.Session("api").OneShot, false)
	s.tmux("kill-pane", "-t", term.pane).OK()
	s.untilState("api", protocol.Offline)
}

func TestAPromptThatLooksLikeAFlagOrComesFromAPipeMakesNoOneShotRun(t *testing.T) {
	isolate(t, func(s *stage) {
		s.leaveMail()
		for _, command := range []string{"claude -- -p", "echo hello | claude", "gemini hello"} {
			s.inheritsTheMail(command)
		}
		web := s.launch("web", "codex", "--no-daemon", "--", "exec")
		web.choose("Trust all and continue")
		s.until("it has its worktree's name", func() bool { return s.Session("web").State.Live() })
		rig.Equal(t, "it is one-shot", s.Session("web").OneShot, false)
	})
}

func TestAHostThatAnEditorDrivesOverPipesIsNoOneShotRun(t *testing.T) {
	isolate(t, func(s *stage) {
		s.leaveMail()
		drive := func(command string, lines ...string) string {
			s.Write("/tmp/input", strings.Join(lines, "\n")+"\n")
			return "cat /tmp/input - | " + command + " | cat"
		}
		s.inheritsTheMail(drive("gemini --acp",
			`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1,"clientCapabilities":{}}}`,
			fmt.Sprintf(`{"jsonrpc":"2.0","id":2,"method":"session/new","params":{"cwd":%q,"mcpServers":[]}}`, s.Path("api"))))
		s.launch("api", "bash", "-c", drive("claude -p --input-format stream-json --output-format stream-json --verbose",
			`{"type":"user","message":{"role":"user","content":"good morning"}}`))
		s.delivered("api", "for the person", fromScript)
	})
}
