package integration

import (
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestCompletionKnowsAgentsAndStoppedMessages(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "max_hops = 1")
	a := w.Agent(protocol.Claude, "api")
	w.Run("web", "send", "api", "go").OK()
	a.Run("recv").OK()
	a.Run("send", "web", "one hop too far").Fails(protocol.HopLimit)
	w.Run("shop", "send", "api", "unread").OK()
	rig.Contains(t, w.Run("web", "__complete", "approve", "").OK(), "m2\t")
	rig.Contains(t, w.Run("web", "__complete", "ring", "").OK(), "api\t")
	rig.Lacks(t, w.Run("web", "__complete", "forget", "").OK(), "api\t")
	rig.Lacks(t, w.Run("web", "__complete", "recv", "--as", "").OK(), "api\t")
	rig.Lacks(t, a.Run("__complete", "cancel", "").OK(), "m3\t")
}
