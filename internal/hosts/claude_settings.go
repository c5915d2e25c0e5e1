package hosts

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/relay/relay/identity"
)

// promptsOff is the permission mode in which Claude Code asks for nothing.
const promptsOff = "bypassPermissions"

type claudeSettings struct {
	Inbound     string `json:"crossSessionInbound"`
	NoHooks     bool   `json:"disableAllHooks"`
	Permissions struct {
		Mode string   `json:"defaultMode"`
		Deny []string `json:"deny"`
	} `json:"permissions"`
	Sandbox struct {
		Enabled bool `json:"enabled"`
		Network struct {
			UnixSockets bool `json:"allowAllUnixSockets"`
		} `json:"network"`
	} `json:"sandbox"`
}

// readClaudeSettings reads the user's settings, and then other files over them.
func readClaudeSettings(more ...string) (settings claudeSettings) {
	for _, path := range append([]string{filepath.Join(claudeDir(), "settings.json")}, more...) {
		_ = readSettings(path, &settings) // Unreadable is unset.
	}
	return settings
}

// ClaudeGateIsShut reports whether a session that runs with prompts off holds a ring from outside.
func ClaudeGateIsShut() bool { return readClaudeSettings().holds(promptsOff) }

// holds reports whether a session in a permission mode keeps a ring from its model.
func (s claudeSettings) holds(mode string) bool {
	return s.Inbound == "hold" || s.Inbound == "refuse" || s.Inbound != "accept" && mode == promptsOff
}

// startingMode returns the permission mode of a new process, which no hook tells before its first turn.
func (s claudeSettings) startingMode(pid int) string {
	args := identity.Process{PID: pid}.Args()
	if slices.Contains(args, "--dangerously-skip-permissions") {
		return promptsOff
	}
	for i, arg := range args {
		if mode, ok := strings.CutPrefix(arg, "--permission-mode="); ok {
			return mode
		} else if i > 0 && args[i-1] == "--permission-mode" {
			return arg
		}
	}
	return s.Permissions.Mode
}

// claudeSandboxed goes by the working folder's settings too, which is where /sandbox writes.
func claudeSandboxed() bool {
	sandbox := readClaudeSettings(".claude/settings.json", ".claude/settings.local.json").Sandbox
	return sandbox.Enabled && !sandbox.Network.UnixSockets
}
