package copilot

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strings"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/setup"
)

// allowAdvice is needed because no setting of the user's allows a server's tools in every folder.
const allowAdvice = "Copilot CLI asks before it runs relay's tools; to allow them, start it with: copilot --allow-tool=relay"

func install(p *setup.Plan) {
	p.EditJSON(p.Path("mcp-config.json"), "the MCP server", func(root setup.Node) { p.AddServer(root) })
	content, err := hookFile(p.CommandLine())
	if err != nil {
		p.Err = err
		return
	}
	p.OwnFile(p.Path("hooks/relay.json"), "hooks", content)
	if !p.Removing {
		p.Next = append(p.Next, allowAdvice)
	}
}

// hookFile returns a file of hooks that all run one command.
func hookFile(command string) (string, error) {
	type entry struct {
		Type    string `json:"type"`
		Matcher string `json:"matcher,omitzero"`
		Line    string `json:"bash"`
	}
	// A hook that fails before a tool refuses the call, so without relayctl the agent would lose its shell.
	line := command + " || true"
	entries := map[string][]entry{}
	for _, hook := range hooks {
		entries[hook.Event] = []entry{{"command", hook.Matcher, line}}
	}
	content, err := json.Marshal(struct {
		Version int                `json:"version"`
		Hooks   map[string][]entry `json:"hooks"`
	}{1, entries}, json.Deterministic(true), jsontext.WithIndent("  "))
	return string(content) + "\n", err
}

type settings struct {
	NoHooks         bool     `json:"disableAllHooks"`
	DisabledServers []string `json:"disabledMcpServers"`
	Sandbox         struct {
		Enabled bool `json:"enabled"`
	} `json:"sandbox"`
	Servers servers `json:"mcpServers"`
}

// servers has relay's entry among the MCP servers.
type servers struct {
	Relay struct {
		hosts.Server
		Tools   []string `json:"tools"`
		Enabled bool     `json:"enabled"`
	} `json:"relay"`
}

// readSettings reads the user's files, and the working folder's over them.
func readSettings() (s settings) {
	for _, path := range []string{
		folder.Path("mcp-config.json"), folder.Path("config.json"), folder.Path("settings.json"),
		".github/copilot/settings.json", ".github/copilot/settings.local.json",
	} {
		_ = hosts.ReadSettings(path, &s) // A file that cannot be read sets nothing.
	}
	return s
}

func turnedOff() string {
	s := readSettings()
	switch tools := s.Servers.Relay.Tools; {
	case s.NoHooks:
		return "disableAllHooks"
	case slices.Contains(s.DisabledServers, "relay"):
		return "disabledMcpServers"
	case tools != nil && !slices.Contains(tools, "*") && !slices.Contains(tools, hosts.ReadTool):
		return "mcpServers.relay.tools"
	}
	return ""
}

// ask covers only the MCP server, because no command lists the hooks.
func ask(_ context.Context, run hosts.Runner) []hosts.Answer {
	const fix = "see why with: copilot mcp get relay"
	output, err := run("mcp", "list", "--json")
	listed, unreadable := hosts.DecodeHook[settings](strings.NewReader(output[max(0, strings.Index(output, "{")):]))
	switch {
	case err != nil || unreadable != nil:
		return []hosts.Answer{hosts.Failed("copilot mcp list", output, err)}
	case !listed.Servers.Relay.Enabled:
		return []hosts.Answer{{Outcome: hosts.Ignored, Detail: "Copilot CLI does not use relay's MCP server", Fix: fix}}
	}
	return []hosts.Answer{{Outcome: hosts.Loaded, Detail: "Copilot CLI has relay's MCP server turned on", Server: listed.Servers.Relay.Line()}}
}
