package integration

import (
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestAStatusLineEndsWithItsConversation(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	a := w.Agent(protocol.Claude, "api")
	a.Run("status", "old work").OK()
	a.Hook("SessionStart", `"source":"compact"`)
	rig.Equal(t, "the status after compacting", w.Session("api").Status, "old work")

	cleared := a.Conversation("api")
	cleared.Hook("SessionStart", `"source":"clear"`)
	rig.Equal(t, "the status after clearing", w.Session("api").Status, "")

	cleared.Run("status", "new work").OK()
	rig.Equal(t, "the status", w.Session("api").Status, "new work")
	a.Kill()
	w.UntilState("api", protocol.Offline)
	rig.Equal(t, "the status after an exit", w.Session("api").Status, "")
}
