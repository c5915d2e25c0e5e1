//go:build tools

package integration

import (
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestWithTmuxAOneShotRunIsToldToFetchItsHelpersAnswer(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	hint := w.Agent(protocol.Claude, "api", "-p").Tools().Call("spawn", `"name":"tests","prompt":"write tests"`)
	rig.Contains(t, hint, "call relay_read with wait_seconds before you end your turn")
	rig.Lacks(t, hint, "will come as a message")
}
