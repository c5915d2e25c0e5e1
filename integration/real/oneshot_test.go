//go:build agents

package real

import (
	"fmt"
	"strings"
	"testing"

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

// inheritsTheMail starts an agent that a person uses, although it may look like a one-shot run.
func (s *stage) inheritsTheMail(command string) {
	s.T.Log(command)
	term := s.launch("api", "bash", "-c", command)
	s.until("it has the session", func() bool { return s.Session("api").State.Live() })
	rig.Equal(s.T, "it is one-shot", s.Session("api").OneShot, false)
	s.tmux("kill-pane", "-t", term.pane).OK()
	s.untilState("api", protocol.Offline)
}

// The suite has the runs that are one-shot.
func TestAnAgentThatOnlyLooksLikeAOneShotRunInheritsTheMail(t *testing.T) {
	isolate(t, func(s *stage) {
		s.leaveMail()
		drive := func(command string, lines ...string) string {
			s.Write("/tmp/input", strings.Join(lines, "\n")+"\n")
			return "cat /tmp/input - | " + command + " | cat"
		}
		s.inheritsTheMail(drive("gemini --acp",
			`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1,"clientCapabilities":{}}}`,
			fmt.Sprintf(`{"jsonrpc":"2.0","id":2,"method":"session/new","params":{"cwd":%q,"mcpServers":[]}}`, s.Path("api"))))
		editor := s.launch("api", "bash", "-c", drive("claude -p --input-format stream-json --output-format stream-json --verbose",
			`{"type":"user","message":{"role":"user","content":"good morning"}}`))
		s.delivered("api", "for the person", fromScript)
		s.tmux("kill-pane", "-t", editor.pane).OK()
		s.untilState("api", protocol.Offline)

		for _, command := range []string{"claude -- -p", "echo hello | claude", "gemini hello"} {
			s.inheritsTheMail(command)
		}
		s.Run("shop", "send", "api", "for the next terminal").OK()
		s.open(protocol.Claude, "api")
		s.until("the person's agent is rung", func() bool { return s.Session("api").Unread == 0 })
	}, protocol.Claude, protocol.Gemini)
}
