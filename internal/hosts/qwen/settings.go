package qwen

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/relay/relay/internal/hosts"
)

const gateSetting = "agents.crossSessionInbound"

type settings struct {
	Agents struct {
		Inbound   string `json:"crossSessionInbound"`
		Messaging *bool  `json:"crossSessionMessaging"`
	} `json:"agents"`
	NoHooks bool `json:"disableAllHooks"`
	MCP     struct {
		Allowed  []string `json:"allowed"`
		Excluded []string `json:"excluded"`
	} `json:"mcp"`
	Servers struct {
		Relay struct {
			Excluded []string `json:"excludeTools"`
			Included []string `json:"includeTools"`
		} `json:"relay"`
	} `json:"mcpServers"`
	Permissions struct {
		Deny []string `json:"deny"`
	} `json:"permissions"`
	Tools struct {
		Disabled []string `json:"disabled"`
		Excluded []string `json:"exclude"`
	} `json:"tools"`
}

// readSettings reads each file over those before it.
func readSettings(paths ...string) (s settings) {
	for _, file := range paths {
		_ = hosts.ReadSettings(file, &s) // A file that cannot be read sets nothing.
	}
	return s
}

// machineSettings returns the user's settings, between an administrator's defaults and overrides.
func machineSettings() settings {
	overrides := "/etc/qwen-code/settings.json"
	if runtime.GOOS == "darwin" {
		overrides = "/Library/Application Support/QwenCode/settings.json"
	}
	overrides = cmp.Or(os.Getenv("QWEN_CODE_SYSTEM_SETTINGS_PATH"), overrides)
	defaults := cmp.Or(os.Getenv("QWEN_CODE_SYSTEM_DEFAULTS_PATH"), filepath.Join(filepath.Dir(overrides), "system-defaults.json"))
	return readSettings(defaults, folder.Path("settings.json"), overrides)
}

func projectSettings(dir string) settings {
	return readSettings(filepath.Join(dir, ".qwen", "settings.json"))
}

func (s settings) messagingOff() bool { return s.Agents.Messaging != nil && !*s.Agents.Messaging }

// holdsRings reports whether a session in dir keeps a ring from its model. A project can close the gate, but not open it.
func holdsRings(dir string) bool {
	machine, project := machineSettings(), projectSettings(dir)
	return machine.Agents.Inbound != "accept" || cmp.Or(project.Agents.Inbound, "accept") != "accept" || machine.messagingOff() || project.messagingOff()
}

func gateAdvice() string {
	return `Qwen Code is told of mail only if you set "agents": {"crossSessionInbound": "accept"} in ` + folder.Path("settings.json")
}

// turnedOff goes by the working folder's settings too.
func turnedOff() string {
	return cmp.Or(machineSettings().turnedOff(), projectSettings(".").turnedOff())
}

func (s settings) turnedOff() string {
	const readTool = toolPrefix + hosts.ReadTool
	server := s.Servers.Relay
	switch {
	case s.NoHooks:
		return "disableAllHooks"
	case matches(s.MCP.Excluded, "relay"):
		return "mcp.excluded"
	case len(s.MCP.Allowed) > 0 && !matches(s.MCP.Allowed, "relay"):
		return "mcp.allowed"
	case slices.Contains(server.Excluded, hosts.ReadTool):
		return "mcpServers.relay.excludeTools"
	case server.Included != nil && !slices.Contains(server.Included, hosts.ReadTool):
		return "mcpServers.relay.includeTools"
	case matches(s.Permissions.Deny, "mcp__relay", readTool):
		return "permissions.deny"
	case matches(s.Tools.Excluded, "mcp__relay", readTool):
		return "tools.exclude"
	case matches(s.Tools.Disabled, readTool):
		return "tools.disabled"
	case s.messagingOff():
		return "agents.crossSessionMessaging"
	}
	return ""
}

// matches reports whether any of the patterns, which may have * and ?, matches any of the names.
func matches(patterns []string, names ...string) bool {
	for _, pattern := range patterns {
		for _, name := range names {
			if matched, _ := path.Match(pattern, name); matched { // A malformed pattern matches nothing.
				return true
			}
		}
	}
	return false
}
