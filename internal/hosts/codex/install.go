package codex

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/relay/relay/internal/hosts/setup"
)

const configFile, hooksFile = "config.toml", "hooks.json"

func install(p *setup.Plan) {
	p.KeepPlaces = true
	p.Edit(p.Path(configFile), "the MCP server", func(text string) (string, error) { return editServer(p, text) })
	installHooks(p)
	p.RecordDir()
}

type serverEntry struct {
	Command string   `toml:"command"`
	Args    []string `toml:"args"`
}

func readServer(text string) (*serverEntry, error) {
	var config struct {
		Servers struct {
			Relay *serverEntry `toml:"relay"`
		} `toml:"mcp_servers"`
	}
	err := toml.Unmarshal([]byte(text), &config)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not valid TOML (%w)", err)
	}
	return config.Servers.Relay, nil
}

// editServer adds relay's MCP server to config.toml, or removes it.
func editServer(p *setup.Plan, text string) (string, error) {
	old, err := readServer(text)
	ours := old != nil && setup.IsOurServer(old.Command, old.Args)
	switch {
	case err != nil || p.Removing && !ours:
		return text, err
	case old != nil && !ours:
		return "", setup.ErrForeignServer
	case old != nil && p.RunsServer(old.Command, old.Args):
		return text, nil
	}
	file := parseTOML(text)
	var command []string
	if !p.Removing {
		command = []string{assignment("command", p.Server[0]), assignment("args", p.Server[1:])}
	}
	if old == nil {
		file.add(append([]string{"[mcp_servers.relay]"}, command...)...)
	}
	for _, e := range file.entries {
		switch {
		case len(e.table) < 2 || !slices.Equal(e.table[:2], []string{"mcp_servers", "relay"}):
		case p.Removing, len(e.table) == 2 && e.isKey("args"):
			file.drop(e)
		case len(e.table) == 2 && e.isKey("command"):
			file.replace(e, command...)
		}
	}
	edited := file.String()
	if now, err := readServer(edited); err != nil || (now == nil) != p.Removing || now != nil && !p.RunsServer(now.Command, now.Args) {
		return "", errors.New("its mcp_servers are written inline; give each a table of its own, as in [mcp_servers.NAME]")
	}
	return edited, nil
}
