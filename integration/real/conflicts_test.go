//go:build agents

package real

import (
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestAgentsHearOfEditsToTheSameLineAndNotOfEditsToDifferentParts(t *testing.T) {
	isolate(t, func(s *stage) {
		s.claudeSettings(`"permissions": {"allow": ["Bash"]}`)
		s.install()
		s.Write("shop/page.txt", "title\n"+strings.Repeat("text\n", 20)+"footer\n")
		s.Git("shop", "add", ".")
		s.Git("shop", "commit", "-qm", "page")
		s.Git("api", "merge", "-q", "main")
		s.Git("web", "merge", "-q", "main")
		edit := func(word, to string) step {
			return shell("sed -i s/" + word + "/" + to + "/ page.txt && echo changed-" + to)
		}
		s.model.on("api", "edit the top", edit("title", "heading"))
		s.model.on("web", "edit the bottom", edit("footer", "ending"))
		s.model.on("web", "edit the top", edit("title", "caption"))
		api, web := s.open(protocol.Claude, "api", "--permission-mode", "manual"), s.open(protocol.Codex, "web")

		api.prompt("edit the top")
		web.prompt("edit the bottom")
		s.result("api", "changed-heading")
		s.result("web", "changed-ending")
		s.untilState("api", protocol.Idle)
		s.untilState("web", protocol.Idle)
		rig.Contains(t, s.Run("shop", "conflicts", "--overlap").OK(), "page.txt", "overlap") // This tells the agents too, if there is anything to tell.
		rig.Equal(t, "the mail so far", s.Run("shop", "log").OK(), "")

		// api stays in one turn, whose tool ends once relay has a notice for it.
		s.model.on("api", "keep working", shell("until relayctl queues | grep -q quiet; do sleep 0.1; done"))
		api.prompt("keep working")
		web.prompt("edit the top")
		rig.Contains(t, s.result("api", "would conflict"), "that of web", `"page.txt", at your lines 1`)
		s.untilState("web", protocol.Idle)
		rig.Equal(t, "notices that woke web", len(s.model.told("web", "would conflict", fromTool)), 0)
		web.prompt("what now")
		rig.Contains(t, s.result("web", "would conflict"), "that of api")
	})
}
