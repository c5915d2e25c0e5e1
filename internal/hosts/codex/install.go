package codex

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/relay/relay/internal/hosts/setup"
)

func install(p *setup.Plan) {
	p.Edit(p.Path("config.toml"), "the MCP server", func(text string) (string, error) { return editConfig(text, p.Server) })
	changes := len(p.Changes)
	p.EditJSON(p.Path("hooks.json"), "hooks", func(root setup.Node) { p.AddHooks(root, hooks, p.SetCommandLine) })
	if !p.Removing && len(p.Changes) > changes {
		p.Next = append(p.Next, trustAdvice)
	}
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

// editConfig sets relay's MCP server to command, or with none removes it.
// It edits lines, because writing the file anew would lose its comments.
func editConfig(text string, command []string) (string, error) {
	old, err := readServer(text)
	ours := old != nil && setup.IsOurServer(old.Command, old.Args)
	switch {
	case err != nil || command == nil && !ours:
		return text, err
	case old != nil && !ours:
		return "", setup.ErrForeignServer
	case old != nil && old.runs(command):
		return text, nil
	}
	newline, edited := setup.LineEnding(text), text
	var lines string
	if command != nil {
		// A JSON string is a TOML string too.
		program, _ := json.Marshal(command[0])
		args, _ := json.Marshal(command[1:])
		lines = fmt.Sprintf("command = %s%sargs = %s%s", program, newline, args, newline)
	}
	if old == nil {
		if text != "" && !strings.HasSuffix(text, "\n") {
			edited += newline
		}
		if text != "" {
			edited += newline
		}
		edited += "[mcp_servers.relay]" + newline + lines
	}
	for _, e := range slices.Backward(serverLines(text)) {
		switch {
		case command == nil && e.header && strings.HasSuffix(edited[:e.start], newline+newline):
			edited = edited[:e.start-len(newline)] + edited[e.end:]
		case command == nil, e.key == "args":
			edited = edited[:e.start] + edited[e.end:]
		case e.key == "command":
			edited = edited[:e.start] + lines + edited[e.end:]
		}
	}
	if now, err := readServer(edited); err != nil || (now == nil) != (command == nil) || now != nil && !now.runs(command) {
		return "", errors.New("its mcp_servers are written inline; give each a table of its own, as in [mcp_servers.NAME]")
	}
	return edited, nil
}

func (s *serverEntry) runs(command []string) bool {
	return slices.Equal(append([]string{s.Command}, s.Args...), command)
}

// An entry is the whole lines of a header or of a key with its value.
type entry struct {
	start, end int
	header     bool
	// key is the entry's path below relay's table.
	key string
}

// serverLines returns the entries of relay's table, and of the tables below it.
func serverLines(text string) (entries []entry) {
	var parser unstable.Parser
	var table []string
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		expression := parser.Expression()
		e, span, path := entry{header: expression.Kind != unstable.KeyValue}, expression.Raw, slices.Clone(table)
		if e.header {
			path = nil
		}
		for keys := expression.Key(); keys.Next(); {
			path = append(path, string(keys.Node().Data))
			if e.header {
				span = keys.Node().Raw
			}
		}
		if e.header {
			table = path
		}
		if len(table) < 2 || table[0] != "mcp_servers" || table[1] != "relay" {
			continue
		}
		last := int(span.Offset + span.Length)
		e.start, e.key = strings.LastIndexByte(text[:span.Offset], '\n')+1, strings.Join(path[2:], ".")
		e.end = min(len(text), last+strings.IndexByte(text[last:]+"\n", '\n')+1)
		entries = append(entries, e)
	}
	return entries
}
