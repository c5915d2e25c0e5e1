//go:build agents

package real

import (
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// kiloReadsInPlan is the setting that install names.
const kiloReadsInPlan = `"agent": {"plan": {"permission": {"relay_relay_read": "allow"}}}`

func init() {
	row := openCodeRow(protocol.Kilo, "@kilocode/plugin")
	row.allowRelayctl = func(s *stage) {
		s.Write("home/.config/kilo/kilo.jsonc", "{"+kiloReadsInPlan+"}")
		rig.Lacks(s.T, s.Run("shop", "install", "kilo").OK(), kiloReadsInPlan)
	}
	row.quotesResults = func(r request) bool {
		return r.aside && strings.Contains(r.body, "Generate a title for this conversation")
	}
	hosts[protocol.Kilo] = row
}

func TestAKiloHelperInPlanModeAsksBeforeItReadsAndItsParentHearsOfThat(t *testing.T) {
	isolate(t, func(s *stage) {
		rig.Contains(t, s.Run("shop", "install", "kilo").OK(), kiloReadsInPlan)
		s.spawnPlanner(protocol.Kilo, `args = ["--agent", "plan"]`)
		rig.Contains(t, s.parentReads(), "aide needs input", "relayctl attach aide")
		rig.Equal(t, "what it needs", s.Session("aide").Needs, "permission to use relay_relay_read")
		s.until("its terminal shows the question", func() bool { return strings.Contains(s.helperScreen(), "Allow once") })
		s.tmux("-S", s.Home.TmuxSocket(), "send-keys", "Enter").OK()
		rig.Contains(t, s.parentReads(), "in reply to m1", "  | I have a plan.")
		s.keptItsChoices(true)
	}, protocol.Kilo)
}
