package claude

import (
	"encoding/json/jsontext"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/internal/hosts"
)

// promptsOff is the permission mode in which Claude Code asks for nothing.
const promptsOff = "bypassPermissions"

type settings struct {
	Inbound string `json:"crossSessionInbound"`
	NoHooks bool   `json:"disableAllHooks"`
	// SkipsWarning is set once the user has agreed to run with prompts off.
	SkipsWarning bool `json:"skipDangerousModePermissionPrompt"`
	Permissions  struct {
		Mode string   `json:"defaultMode"`
		Deny []string `json:"deny"`
	} `json:"permissions"`
	Sandbox struct {
		Enabled bool `json:"enabled"`
		Network struct {
			AllSockets bool     `json:"allowAllUnixSockets"`
			Sockets    []string `json:"allowUnixSockets"`
		} `json:"network"`
	} `json:"sandbox"`
}

// readSettings reads the user's settings, and then other files over them.
func readSettings(more ...string) (s settings) {
	for _, file := range append([]string{folder.Path("settings.json")}, more...) {
		denied, sockets := s.Permissions.Deny, s.Sandbox.Network.Sockets
		s.Permissions.Deny, s.Sandbox.Network.Sockets = nil, nil
		_ = hosts.ReadSettings(file, &s) // A file that cannot be read sets nothing.
		// Claude Code joins the lists of all files.
		s.Permissions.Deny, s.Sandbox.Network.Sockets = append(denied, s.Permissions.Deny...), append(sockets, s.Sandbox.Network.Sockets...)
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

// likelyMode returns the permission mode that the settings suggest the user runs in.
func (s settings) likelyMode() string {
	if s.SkipsWarning {
		return promptsOff
	}
	return s.Permissions.Mode
}

// settingsHere adds the working folder's settings to the user's. That is where /sandbox writes.
func settingsHere() settings {
	return readSettings(".claude/settings.json", ".claude/settings.local.json")
}

func sandboxed(socket string) bool { return settingsHere().blocks(socket, runtime.GOOS) }

// blocks reports whether the sandbox keeps commands from a socket. Only on macOS can it allow one by its path.
func (s settings) blocks(socket, system string) bool {
	network := s.Sandbox.Network
	named := slices.ContainsFunc(network.Sockets, func(allowed string) bool {
		if below, found := strings.CutPrefix(allowed, "~/"); found {
			allowed = filepath.Join(os.Getenv("HOME"), below)
		}
		return filepath.IsAbs(allowed) && home.Resolve(allowed) == home.Resolve(socket)
	})
	return s.Sandbox.Enabled && !network.AllSockets && (!named || system != "darwin")
}

func turnedOff() string {
	raw, _ := os.ReadFile(folder.Path("settings.json"))
	text := strings.TrimSpace(strings.TrimPrefix(string(raw), "\ufeff"))
	switch here := settingsHere(); {
	case text != "" && !jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true)):
		return "a comment or a trailing comma in settings.json" // Claude Code passes over the whole file.
	case here.NoHooks:
		return "disableAllHooks"
	case slices.ContainsFunc(here.Permissions.Deny, deniesReading):
		return "permissions.deny"
	}
	return ""
}

func deniesReading(rule string) bool {
	matches, _ := path.Match(rule, toolsRule+"__"+hosts.ReadTool) // A rule that is no pattern matches nothing.
	return matches || rule == toolsRule
}
