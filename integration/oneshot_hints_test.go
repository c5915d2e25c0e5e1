package integration

import (
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestAOneShotRunIsToldToFetchTheNoticeOfAWait(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Agent(protocol.Claude, "web").Prompt("work")
	tools := w.Agent(protocol.Claude, "api", "-p").Tools()
	rig.Contains(t, tools.Call("wait", `"session":"web"`), "call relay_read with wait_seconds before you end your turn")
	rig.Contains(t, tools.Call("wait", `"session":"web","wait_seconds":0.01`), "Call relay_wait again")
}
