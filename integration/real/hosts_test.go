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

// readsALongMessageInMidTurn sends the longest text while a question holds the
// agent's turn open. Every line must reach the model, past the host's limit on a result.
func (s *stage) readsALongMessageInMidTurn(host protocol.Host) {
	s.install()
	s.Run("shop", "join").OK()
	s.model.on("api", "find the port", call("send", `"to":"shop-shell","text":"which port?","ask":true,"wait_seconds":60`))
	s.model.on("api", `To read on, call relay_read with id "(m\d+)" and offset (\d+)`, call("read", `"id":"${1}","offset":${2}`))
	s.open(host, "api").prompt("find the port")
	s.until("the question has come", func() bool { return s.Session("shop-shell").Unread == 1 })
	question := rig.One[envelope.Message](s.Run("shop", "recv", "--json"))
	rig.Equal(s.T, "the asker", question.From, "api")

	var text strings.Builder
	for n := 0; text.Len() < 65000; n++ {
		fmt.Fprintf(&text, "failure %d of a long report;", n)
	}
	s.Run("web", "send", "api", text.String()).OK()
	s.Run("shop", "reply", question.ID.String(), "it is port 8080").OK()
	s.delivered("api", "it is port 8080", fromScript)
	s.result("api", "the end of m2")
	var read strings.Builder
	for _, page := range s.model.told("api", "m2 from web-shell (shell in web)", fromTool) {
		_, quoted, _ := strings.Cut(page, envelope.Marker)
		line, _, _ := strings.Cut(quoted, "\n")
		read.WriteString(line)
	}
	rig.Equal(s.T, "the text", read.String(), text.String())
	s.until("it is acknowledged", func() bool { return s.Run("shop", "queues").OK() == "" })
}

func TestABusyClaudeReadsALongMessageWhole(t *testing.T) {
	isolate(t, func(s *stage) { s.readsALongMessageInMidTurn(protocol.Claude) })
}

func TestABusyCodexReadsALongMessageWhole(t *testing.T) {
	isolate(t, func(s *stage) { s.readsALongMessageInMidTurn(protocol.Codex) })
}

func TestABusyGeminiReadsALongMessageWhole(t *testing.T) {
	isolate(t, func(s *stage) { s.readsALongMessageInMidTurn(protocol.Gemini) })
}

func TestAHeadlessRunOfEachHostSendsAsAnAgentAndThenIsOffline(t *testing.T) {
	isolate(t, func(s *stage) {
		s.install()
		s.Run("shop", "join").OK()
		for _, command := range [][]string{{"claude", "-p"}, {"codex", "exec"}, {"gemini", "-p"}} {
			folder := "by-" + command[0]
			s.Git("shop", "worktree", "add", "-q", "../"+folder)
			s.model.on(folder, "report back", call("send", `"to":"shop-shell","text":"all done"`))
			s.Exec(rig.Cmd{Program: "env", Dir: folder, Args: append(command, "report back")}).OK()
			m := rig.One[envelope.Message](s.Run("shop", "recv", "--json"))
			rig.Equal(t, "the sender", m.From+" "+string(m.FromKind), folder+" agent")
			rig.Equal(t, "the host", string(s.Session(folder).Host), command[0])
			s.untilState(folder, protocol.Offline)
		}
	})
}
