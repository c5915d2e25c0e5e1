//go:build agents

package real

import (
	"strings"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestAnIdleCodexIsWokenWithTheMailItselfIfThatFitsOnePage(t *testing.T) {
	isolate(t, func(s *stage) {
		s.install()
		web := s.open(protocol.Codex, "web")
		calls := func() (n int) {
			for _, r := range s.model.received() {
				if r.folder == "web" && !r.aside {
					n++
				}
			}
			return n
		}
		for i, text := range []string{"before any prompt", "in a later turn"} {
			s.Run("shop", "send", "web", "--until-read", text).OK()
			s.delivered("web", text, "from shop-shell (shell in shop)")
			s.Run("shop", "wait", "web").OK()
			rig.Equal(t, "calls of the model", calls(), i+1)
			web.untilShown("from shop-shell: " + text)
		}
		rig.Equal(t, "its depth", s.Session("web").Depth, 1)

		long := rig.One[client.Receipt](s.Run("shop", "send", "web", "--json", strings.Repeat("a long line\n", 700)))
		s.result("web", "To read on")
		rig.Equal(t, "doorbells", len(s.model.told("web", doorbell, fromTool)) > 0, true)
		rig.Equal(t, "the long message", rig.One[client.Message](s.Run("shop", "show", long.ID.String(), "--json")).State, envelope.Queued)
	})
}
