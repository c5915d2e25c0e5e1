package codex

import (
	"bytes"
	"os"

	"github.com/pelletier/go-toml/v2"
)

type settings struct {
	Sandbox   string `toml:"sandbox_mode"`
	Workspace struct {
		Network bool `toml:"network_access"`
	} `toml:"sandbox_workspace_write"`
	Servers map[string]struct {
		Enabled *bool `toml:"enabled"`
	} `toml:"mcp_servers"`
	Features struct {
		Hooks *bool `toml:"hooks"`
	} `toml:"features"`
}

func readSettings() (config settings) {
	raw, _ := os.ReadFile(folder.Path(configFile))
	_ = toml.Unmarshal(bytes.TrimPrefix(raw, []byte("\ufeff")), &config) // A file that cannot be read sets nothing.
	return config
}

func sandboxed(string) bool {
	config := readSettings()
	return config.Sandbox == "read-only" || config.Sandbox != "danger-full-access" && !config.Workspace.Network
}

func turnedOff() string {
	config := readSettings()
	switch server, hooks := config.Servers["relay"].Enabled, config.Features.Hooks; {
	case server != nil && !*server:
		return "mcp_servers.relay.enabled"
	case hooks != nil && !*hooks:
		return "features.hooks"
	}
	return ""
}
