//go:build tools

package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestWithASandboxHooksToolsAndTheDoorbellWorkFromInside(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Configure("[[gates]]", fmt.Sprintf("repo = %q", w.Path("shop")), `task_created = "pwd >ran-in"`)
	containerSocket(w)
	a := w.ClaudeInContainer("mount")
	rig.Equal(t, "it sees the world", a.Shell("", "test", "-e", w.Path("home")).Status == 0, false)
	w.Run("web", "send", "dev", "before it began").OK()
	a.Hook("SessionStart", `"source":"startup"`)
	w.Until("it is rung", func() bool { return a.Rings() == 1 })
	a.Prompt("[relay doorbell 1]")
	rig.Equal(t, "its state", w.Session("dev").State, protocol.Busy)
	rig.Contains(t, a.Run("recv").OK(), "from web-shell", "before it began")
	a.Run("task", "add", "inside").OK()
	rig.Equal(t, "where the gate ran", strings.TrimSpace(w.Read("home/.relay/ran-in")), string(w.Home))
	a.Run("task", "claim").OK()
	a.Hook("Stop")

	w.Signal(syscall.SIGKILL)
	rig.Contains(t, w.Run("web", "send", "dev", "yes, go ahead").OK(), "being woken")
	w.Until("it is rung again", func() bool { return a.Rings() == 2 })
	w.Until("the ring is recorded", func() bool { return len(shown(w, "m2").Rings) > 0 })
	rig.Equal(t, "its outcome", shown(w, "m2").Rings[0].Outcome, "rung")
	rig.Lacks(t, a.Printed(), "go ahead", "web")
	tools := a.Tools()
	rig.Contains(t, tools.Call("read", ""), "  | yes, go ahead")
	tools.Call("send", `"reply_to":"m2","text":"from inside"`)
	rig.Contains(t, w.Run("web", "recv").OK(), "from dev (agent", "from inside")

	// A ringer rings only its own agent's socket.
	a.Extra = append(a.Extra, "CLAUDE_CODE_MESSAGING_SOCKET=/run/relay/relay.sock")
	a.Hook("SessionStart", `"source":"clear"`)
	w.Run("web", "send", "dev", "astray").OK()
	w.Until("a ring fails", func() bool { return strings.Contains(w.Run("web", "ring", "dev").OK(), "failed") })

	a.Shell("", "sh", "-c", "(sleep 0.1; kill -9 2) >/dev/null 2>&1 &")
	w.UntilState("dev", protocol.Offline)
	w.Run("web", "task", "claim", "t1").OK()
}
