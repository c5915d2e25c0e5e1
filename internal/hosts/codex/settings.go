package codex

import (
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
	Hooks struct {
		State map[string]struct {
			Hash    string `toml:"trusted_hash"`
			Enabled *bool  `toml:"enabled"`
		} `toml:"state"`
	} `toml:"hooks"`
}

func readSettings() (config settings) {
	raw, _ := os.ReadFile(folder.Path("config.toml"))
	_ = toml.Unmarshal(raw, &config) // A file that cannot be read sets nothing.
	return config
}

func sandboxed() bool {
	config := readSettings()
	return config.Sandbox == "read-only" || config.Sandbox != "danger-full-access" && !config.Workspace.Network
}

func turnedOff() string {
	if enabled := readSettings().Servers["relay"].Enabled; enabled != nil && !*enabled {
		return "mcp_servers.relay.enabled"
	}
	return ""
}
