package claude

import (
	"slices"
	"strings"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts"
)

// promptsOff is the permission mode in which Claude Code asks for nothing.
const promptsOff = "bypassPermissions"

type settings struct {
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

// readSettings reads the user's settings, and then other files over them.
func readSettings(more ...string) (s settings) {
	for _, path := range append([]string{folder.Path("settings.json")}, more...) {
		_ = hosts.ReadSettings(path, &s) // A file that cannot be read sets nothing.
	}
	return s
}

// holds reports whether a session in a permission mode keeps a ring from its model.
func (s settings) holds(mode string) bool {
	return s.Inbound == "hold" || s.Inbound == "refuse" || s.Inbound != "accept" && mode == promptsOff
}

// startingMode returns the permission mode of a new process, which no hook tells before its first turn.
func (s settings) startingMode(pid int) string {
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

// sandboxed goes by the working folder's settings too, which is where /sandbox writes.
func sandboxed() bool {
	sandbox := readSettings(".claude/settings.json", ".claude/settings.local.json").Sandbox
	return sandbox.Enabled && !sandbox.Network.UnixSockets
}

func turnedOff() string {
	switch user := readSettings(); {
	case user.NoHooks:
		return "disableAllHooks"
	case slices.Contains(user.Permissions.Deny, toolsRule):
		return "permissions.deny"
	}
	return ""
}
