//go:build agents

package real

import (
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
