//go:build tools

package integration

import (
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestWithASandboxAOneShotRunIsNotRungAndLeavesTheMailOfAnOpenAgent(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	containerSocket(w)
	// Two sandboxes on one socket are what two agents in one container are to the broker.
	run := w.ClaudeInContainer("mount", "-p")
	run.Hook("SessionStart", `"source":"startup"`)
	tools := run.Tools()
	tools.Call("sessions", "")
	w.Run("shop", "send", "dev", "for the run").OK()
	rig.Equal(t, "a hook's doorbell", run.Prompt("work"), "")
	rig.Equal(t, "it is one-shot", w.Session("dev").OneShot, true)
	rig.Contains(t, tools.Call("read", ""), "for the run")

	person := w.ClaudeInContainer("mount")
	person.Hook("SessionStart", `"source":"startup"`)
	w.Run("shop", "send", "dev", "for the person").OK()
	untilRings(w, person, 1)
	tools.Refused(protocol.Forbidden, "read", "")
	run.Hook("SessionEnd", `"reason":"other"`)
	rig.Equal(t, "the container is live", w.Session("dev").State.Live(), true)
	rig.Equal(t, "it is one-shot", w.Session("dev").OneShot, false)
	rig.Equal(t, "the run's doorbells", run.Rings(), 0)
	rig.Contains(t, person.Tools().Call("read", ""), "for the person")
}
