//go:build agents

package real

import (
	"strings"
	"testing"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestAnAgentAsksThePersonWhoAnswersInTopFromAnotherFolder(t *testing.T) {
	isolate(t, func(s *stage) {
		const decision = "yes but back it up first"
		s.install()
		s.model.on("api", "migrate the orders", call("send", `"to":"user","text":"may I drop the column?","ask":true`), say("I have asked."))
		s.model.on("api", onReading(decision), say("Making the backup."))
		api := s.open(protocol.Claude, "api")
		api.prompt("migrate the orders")
		api.untilShown("I have asked.")
		s.untilState("api", protocol.Idle)

		s.Write("elsewhere/notes", "")
		top := s.launch("elsewhere", "relayctl", "top")
		top.untilShown("may I drop the column?")
		s.tmux("send-keys", "-t", top.pane, "r").OK()
		top.untilShown("reply to shop/api")
		s.tmux("send-keys", "-t", top.pane, decision, "Enter").OK()

		api.untilShown("Making the backup.")
		api.untilShown("from user: " + decision)
		rig.Contains(t, s.result("api", decision), "from user (person)", "The user wrote this, through relay", envelope.Marker+decision)
		s.onlyInResults("api", decision)
		top.untilShown("nothing needs you")
	})
}

// saysWhatItNeeds has an agent end one turn, and stop at a permission prompt in the next.
func (s *stage) saysWhatItNeeds(host protocol.Host, action step, needs string, args ...string) {
	s.install()
	s.model.on("api", "good morning", say("Ready when you are."))
	s.model.on("api", "make the file", action)
	api := s.open(host, "api", args...)
	api.prompt("good morning")
	s.until("relay has its last words", func() bool { return strings.Contains(s.Session("api").LastWords, "Ready when you are.") })
	api.prompt("make the file")
	s.until("it needs "+needs, func() bool { return s.Session("api").Needs == needs })
	rig.Equal(s.T, "its state", s.Session("api").State, protocol.NeedsInput)
}

func TestClaudeSaysWhatItNeeds(t *testing.T) {
	isolate(t, func(s *stage) {
		s.saysWhatItNeeds(protocol.Claude, shell("touch /world/file"), "permission to use Bash", "--permission-mode", "default")
	})
}

func TestCodexSaysWhatItNeeds(t *testing.T) {
	isolate(t, func(s *stage) {
		s.codexSettings(catalogModel)
		action := script(`await tools.exec_command({cmd: "touch /world/file", sandbox_permissions: "require_escalated", justification: "it is outside"})`)
		s.saysWhatItNeeds(protocol.Codex, action, "permission to use Bash")
	})
}

func TestGeminiSaysWhatItNeeds(t *testing.T) {
	isolate(t, func(s *stage) {
		s.saysWhatItNeeds(protocol.Gemini, shell("touch /world/file"), "permission to run touch")
	})
}
