package gemini

import (
	"context"
	"slices"
	"strings"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/setup"
)

type settings struct {
	MCP struct {
		Allowed  []string `json:"allowed"`
		Excluded []string `json:"excluded"`
	} `json:"mcp"`
	Hooks struct {
		Enabled  *bool    `json:"enabled"`
		Disabled []string `json:"disabled"`
	} `json:"hooksConfig"`
}

// turnedOff goes by the user's settings, and those of the working folder over them.
func turnedOff() string {
	var s settings
	for _, path := range []string{folder.Path("settings.json"), ".gemini/settings.json"} {
		_ = hosts.ReadSettings(path, &s) // A file that cannot be read sets nothing.
	}
	switch {
	case len(s.MCP.Allowed) > 0 && !slices.Contains(s.MCP.Allowed, "relay"):
		return "mcp.allowed"
	case slices.Contains(s.MCP.Excluded, "relay"):
		return "mcp.excluded"
	case s.Hooks.Enabled != nil && !*s.Hooks.Enabled:
		return "hooksConfig.enabled"
	case slices.ContainsFunc(s.Hooks.Disabled, func(name string) bool { return setup.Command{Program: name}.RunsOurHook() }):
		return "hooksConfig.disabled"
	}
	return ""
}

// ask has Gemini CLI start relay's MCP server. It cannot list its hooks.
func ask(_ context.Context, run hosts.Runner) []hosts.Answer {
	output, err := run("mcp", "list")
	if strings.Contains(output, "folder is untrusted") {
		return []hosts.Answer{{
			Outcome: hosts.Ignored, Detail: "Gemini CLI says that it does not trust this folder, so it runs no MCP server here",
			Fix: "start gemini here and trust the folder, or run relayctl doctor in one where you use it",
		}}
	}
	return []hosts.Answer{hosts.ReadServerList("gemini mcp list", output, err)}
}
