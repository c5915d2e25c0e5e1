package integration

import (
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestAOneShotRunIsNeverRungAndGetsNoMailThatIsForAPersonsAgent(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	run := w.Agent(protocol.Claude, "api", "-p")
	rig.Contains(t, w.Run("web", "send", "--all", "for everyone").OK(), "nobody else is live")
	rig.Contains(t, w.Run("web", "send", "api", "for the run").OK(), "a one-shot run, which is not rung")
	rig.Equal(t, "its hook's output", run.Prompt("work"), "")
	rig.Contains(t, w.Run("web", "ring", "api").OK(), "not rung")
	rig.Contains(t, run.Run("recv").OK(), "for the run")

	person := w.Agent(protocol.Claude, "api")
	rig.Contains(t, w.Run("web", "send", "api", "for the person").OK(), "to api-2")
	w.Until("the person's agent is rung", func() bool { return person.Rings() == 1 })
	person.Kill()
	w.UntilState("api-2", protocol.Offline)
	rig.Contains(t, w.Run("shop", "send", "api", "while it is closed").OK(), "to api-2")
	rig.Equal(t, "the run's mail", run.Run("recv").OK(), "")
	rig.Equal(t, "the run's rings", run.Rings(), 0)
	run.Kill()
	rig.Contains(t, w.Agent(protocol.Claude, "api").Run("recv").OK(), "for the person", "while it is closed")
}
