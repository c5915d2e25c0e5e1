//go:build agents

package real

import (
	"fmt"
	"slices"
	"testing"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// leavesAServer has a helper start a server that outlives it, while another agent of the same host is open.
func (s *stage) leavesAServer(host protocol.Host) {
	s.install()
	s.open(host, "web")
	s.model.on("aide", "start the server", shell("setsid nohup sleep 4321 >/dev/null 2>&1 & sleep 0.2; echo status=$?"))
	s.Run("shop", "spawn", "aide", "--host", string(host), "start the server").OK()
	s.result("aide", "status=0")
	all := identity.OwnProcesses()
	at := slices.IndexFunc(all, func(p identity.Process) bool { return slices.Equal(p.Args(), []string{"sleep", "4321"}) })
	rig.Equal(s.T, "the server has started", at >= 0, true)
	said := s.Run("shop", "dismiss", "aide").OK()
	rig.Contains(s.T, said, "is removed", fmt.Sprintf("ended what it had left running: sleep (pid %d);", all[at].PID))
	rig.Lacks(s.T, said, "still running")
	rig.Equal(s.T, "the server runs", all[at].Alive(), false)
	s.Run("shop", "send", "web", "still there?").OK()
	s.delivered("web", "still there?", fromScript)
}

func TestDismissEndsTheServerOfAClaudeHelper(t *testing.T) {
	isolate(t, func(s *stage) {
		s.claudeSettings(bashAllowed)
		s.leavesAServer(protocol.Claude)
	})
}

func TestDismissEndsTheServerOfACodexHelper(t *testing.T) {
	isolate(t, func(s *stage) {
		s.codexSettings(unknownModel, `sandbox_mode = "danger-full-access"`) // Its sandbox would end the server with the command.
		s.leavesAServer(protocol.Codex)
	})
}
