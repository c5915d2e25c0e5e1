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

// runsRelayctl has an agent run relayctl in its shell. It either speaks as the
// agent or is stopped by the host's sandbox, and doctor must know which.
func (s *stage) runsRelayctl(host protocol.Host, sandboxed bool, args ...string) {
	s.install()
	s.model.on("api", "who are you", shell("relayctl whoami --json; echo status=$?"))
	s.open(host, "api", args...).prompt("who are you")
	if out := s.result("api", "status="); sandboxed {
		rig.Contains(s.T, out, string(protocol.Unreachable), "sandbox", "MCP tools")
	} else {
		rig.Contains(s.T, out, `"name":"api","kind":"agent"`)
	}
	warned := false
	for line := range strings.Lines(s.Run("api", "doctor").OK()) {
		warned = warned || strings.Contains(line, string(host)) && strings.Contains(line, "in a sandbox")
	}
	rig.Equal(s.T, "doctor tells of a sandbox", warned, sandboxed)
}

func TestClaudesShellSpeaksAsTheAgent(t *testing.T) {
	isolate(t, func(s *stage) {
		s.claudeSettings(bashAllowed)
		s.runsRelayctl(protocol.Claude, false)
	})
}

func TestClaudesSandboxStopsRelayctl(t *testing.T) {
	isolate(t, func(s *stage) {
		s.claudeSettings(bashAllowed + `, "sandbox": {` + claudeSandbox + `}`)
		s.runsRelayctl(protocol.Claude, true)
	})
}

func TestClaudesSandboxPassesRelayctlOnceItAllowsUnixSockets(t *testing.T) {
	isolate(t, func(s *stage) {
		s.claudeSettings(bashAllowed + `, "sandbox": {` + claudeSandbox + `, "network": {"allowAllUnixSockets": true}}`)
		s.runsRelayctl(protocol.Claude, false)
	})
}

func TestCodexsSandboxStopsRelayctl(t *testing.T) {
	isolate(t, func(s *stage) { s.runsRelayctl(protocol.Codex, true) })
}

func TestCodexsSandboxPassesRelayctlOnceItAllowsTheNetwork(t *testing.T) {
	isolate(t, func(s *stage) {
		s.codexSettings(unknownModel, "sandbox_workspace_write.network_access = true")
		s.runsRelayctl(protocol.Codex, false)
	})
}

func TestGeminisShellSpeaksAsTheAgent(t *testing.T) {
	isolate(t, func(s *stage) { s.runsRelayctl(protocol.Gemini, false, "--yolo") })
}
