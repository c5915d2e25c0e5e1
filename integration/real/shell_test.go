//go:build agents

package real

import (
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

const (
	bashAllowed = `"permissions": {"defaultMode": "default", "allow": ["Bash"]}`
	// claudeSandbox has the setting with which it works inside a container.
	claudeSandbox = `"enabled": true, "enableWeakerNestedSandbox": true`
)

// isStoppedByItsSandbox has the agent run relayctl in its shell, which must fail with a hint. doctor must know of that.
func (s *suite) isStoppedByItsSandbox() {
	s.turn(shell("relayctl whoami --json; echo status=$?"))
	rig.Contains(s.T, s.result("api", "status="), string(protocol.Unreachable), "sandbox", "MCP tools")
	s.settle()
	rig.Equal(s.T, "doctor tells of a sandbox", s.doctorTellsOfASandbox(), true)
}

// doctorTellsOfASandbox fails the test if doctor finds a fault.
func (s *suite) doctorTellsOfASandbox() bool {
	s.T.Helper()
	for line := range strings.Lines(s.Run("api", "doctor").OK()) {
		if strings.Contains(line, string(s.name)) && strings.Contains(line, "in a sandbox") {
			return true
		}
	}
	return false
}

func TestClaudesSandboxStopsRelayctl(t *testing.T) {
	isolate(t, func(s *stage) {
		s.claudeSettings(bashAllowed + `, "sandbox": {` + claudeSandbox + `}`)
		s.openSuite(protocol.Claude).isStoppedByItsSandbox()
	}, protocol.Claude)
}

func TestClaudesSandboxPassesRelayctlOnceItAllowsUnixSockets(t *testing.T) {
	isolate(t, func(s *stage) {
		s.claudeSettings(bashAllowed + `, "sandbox": {` + claudeSandbox + `, "network": {"allowAllUnixSockets": true}}`)
		s.openSuite(protocol.Claude).knowsWhoItIs()
	}, protocol.Claude)
}
