//go:build agents

package real

import (
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestDoctorUnderstandsWhatTheHostsSayAndAsksNoModel(t *testing.T) {
	isolate(t, func(s *stage) {
		s.Write("home/.codex/config.toml", s.Read("home/.codex/config.toml")+"\n[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = 'command'\ncommand = 'true'\n")
		s.Run("shop", "install", "claude", "codex", "gemini").OK()
		out := s.Run("shop", "doctor").OK()
		rig.Contains(t, out, "Claude Code says that it connects", "Codex says that it has", "Codex skips 7", "gemini mcp list says that it connects")
		rig.Equal(t, "hosts that have not reached the broker", strings.Count(out, "hooks: never, through MCP: never"), 3)

		// relay reads none of these three mistakes itself.
		s.Write("home/.claude/settings.json", strings.Replace(s.Read("home/.claude/settings.json"), "{", `{"model":3,`, 1))
		s.Write("shop/.codex/config.toml", "[features]\nhooks = false\n")
		s.Write("home/.gemini/trustedFolders.json", "{}")
		rig.Contains(t, s.Run("shop", "doctor").Out, "Claude Code rejects", "loaded 0 of relay's 7 hooks", "does not trust this folder")
		rig.Equal(t, "requests to the model", len(s.model.received()), 0)
	}, protocol.Claude, protocol.Codex, protocol.Gemini)
}

// Each project's entry is a server that connects, so only its command gives it away.
func TestDoctorSeesAProjectsServerThatTakesThePlaceOfRelays(t *testing.T) {
	eachOf(t, func(s *stage, name protocol.Host) {
		const entry = `{"mcpServers":{"relay":{"command":"env","args":["relay","mcp"]}}}`
		s.install()
		rig.Contains(s.T, s.Run("shop", "doctor").OK(), "ok    "+string(name))
		for _, path := range []string{".mcp.json", ".gemini/settings.json"} {
			s.Write("shop/"+path, entry)
		}
		s.Write("shop/.claude/settings.local.json", `{"enableAllProjectMcpServers":true}`)
		s.Write("shop/.codex/config.toml", "[mcp_servers.relay]\ncommand = 'env'\n")
		rig.Contains(s.T, s.Run("shop", "doctor").Out, "another MCP server called relay (env)")
	}, protocol.Claude, protocol.Codex, protocol.Gemini, protocol.Copilot)
}

func TestDoctorFailsAPiThatGetsNoToolsAndAsksNoModel(t *testing.T) {
	isolate(t, func(s *stage) {
		const settings = "home/.pi/agent/settings.json"
		s.install()
		s.Write("home/.pi/agent/trust.json", `{"`+s.Root+`": true}`)
		rig.Contains(t, s.Run("shop", "doctor").OK(), "has its tools", "hooks: never, through MCP: never")

		s.Write("api/.pi/settings.json", `{"extensions":["-builtin:mcp"]}`)
		rig.Contains(t, s.Run("api", "doctor").Out, "fail  pi", "MCP support turned off")
		s.Write("web/.pi/mcp.json", `{"mcpServers":{"relay":{"command":"/bin/false"}}}`)
		rig.Contains(t, s.Run("web", "doctor").Out, "fail  pi", "did not get its tools")
		s.Write(settings, strings.Replace(s.Read(settings), "{", `{"extensions":["!builtin:*"],`, 1))
		rig.Contains(t, s.Run("shop", "doctor").Out, "fail  pi", "MCP support turned off")
		rig.Equal(t, "requests to the model", len(s.model.received()), 0)
	}, protocol.Pi)
}
