package install

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol"
)

var recipes = map[protocol.Host]func(*setup){protocol.Claude: (*setup).claude, protocol.Codex: (*setup).codex, protocol.Gemini: (*setup).gemini}

// GateAdvice says how to let doorbells reach a Claude Code that runs with prompts off.
const GateAdvice = `a session that runs with prompts off is woken only if you set "crossSessionInbound": "accept" in `

// TrustAdvice says how to let Codex run relay's hooks.
const TrustAdvice = "when Codex next starts, trust relay's hooks (or use /hooks); until then it cannot tell relay of your prompts"

func (s *setup) path(name string) string { return filepath.Join(s.host.Dir(), name) }

func (s *setup) claude() {
	state := s.host.Dir() + ".json"
	if os.Getenv("CLAUDE_CONFIG_DIR") != "" {
		state = s.path(".claude.json")
	}
	// Without alwaysLoad, the tools are hidden until the model searches for them.
	s.editJSON(state, "the MCP server", func(root node) { s.addServer(root, "alwaysLoad") })
	s.editJSON(s.path("settings.json"), "hooks, and permission to use relay's tools", func(root node) {
		s.addHooks(root, func(hook node) {
			hook.set("command", s.hook[0])
			hook.setList("args", s.hook[1:])
		})
		const rule = "mcp__relay"
		allow, isRule := root.object("permissions").array("allow"), func(n node) bool { return n.text() == rule }
		if s.removing {
			allow.removeAll(isRule)
		} else if !slices.ContainsFunc(allow.items(), isRule) {
			allow.push(rule)
		}
	})
	if !s.removing && hosts.ClaudeGateIsShut() {
		s.Next = append(s.Next, GateAdvice+s.path("settings.json"))
	}
}

func (s *setup) codex() {
	s.edit(s.path("config.toml"), "the MCP server", func(text string) (string, error) { return editCodexConfig(text, s.server) })
	changes := len(s.Changes)
	s.editJSON(s.path("hooks.json"), "hooks", func(root node) { s.addHooks(root, s.commandLine) })
	if !s.removing && len(s.Changes) > changes {
		s.Next = append(s.Next, TrustAdvice)
	}
	s.own(s.home.HostDir(string(s.host.Name)), "where the broker finds Codex's conversations", s.host.Dir())
}

func (s *setup) gemini() {
	s.editJSON(s.path("settings.json"), "the MCP server and hooks", func(root node) {
		s.addServer(root, "trust")
		s.addHooks(root, s.commandLine)
	})
}

func (s *setup) commandLine(hook node) { hook.set("command", shellescape.QuoteCommand(s.hook)) }

var errForeignServer = errors.New("it has an MCP server called relay that is another program")

func isOurServer(command string, args []string) bool {
	return filepath.Base(command) == "relay" && len(args) > 0 && args[0] == "mcp"
}

// addServer adds the MCP server with a flag of the host's set, or removes it.
// Whatever else the user has put into its entry stays.
func (s *setup) addServer(root node, flag string) {
	servers := root.object("mcpServers")
	entry := servers.object("relay")
	ours := isOurServer(entry.member("command").text(), entry.member("args").texts())
	switch {
	case s.removing && ours:
		servers.removeMember("relay")
	case s.removing:
	case entry.exists() && !ours:
		root.fail(errForeignServer)
	default:
		entry.set("command", s.server[0])
		entry.setList("args", s.server[1:])
		entry.setOnce(flag)
	}
}

const ourHook = `^(?:'.*/relayctl'|(?:\S*/)?relayctl) hook \w+(?: --(?:home|socket) .*)?$`

func isOurHook(hook node) bool {
	command, args := hook.member("command").text(), hook.member("args").texts()
	if len(args) > 0 {
		command = filepath.Base(command) + " " + strings.Join(args, " ")
	}
	return regexp.MustCompile(ourHook).MatchString(command) // Compiled here, so that other commands do not pay for it.
}

// addHooks gives the host each of its hooks once, or removes them. A hook
// that is there keeps its place, since Codex ties its trust to that.
func (s *setup) addHooks(root node, fill func(hook node)) {
	var wanted []hosts.ToolHook
	for _, event := range s.host.Events {
		wanted = append(wanted, hosts.ToolHook{Event: event})
	}
	for _, want := range append(wanted, s.host.ToolHooks...) {
		groups := root.object("hooks").array(want.Event)
		var found []node
		for _, group := range groups.items() {
			for _, hook := range group.member("hooks").items() {
				if isOurHook(hook) && (want.Matcher == "" || group.member("matcher").text() == want.Matcher) {
					found = append(found, hook)
				}
			}
		}
		switch {
		case s.removing:
			groups.removeAll(func(group node) bool {
				hooks := group.member("hooks").items()
				return len(hooks) > 0 && !slices.ContainsFunc(hooks, func(hook node) bool { return !isOurHook(hook) })
			})
			for _, group := range groups.items() {
				group.member("hooks").removeAll(isOurHook)
			}
		case len(found) > 0:
			fill(found[0])
		default:
			group := groups.pushObject()
			if want.Matcher != "" {
				group.set("matcher", want.Matcher)
			}
			hook := group.array("hooks").pushObject()
			hook.set("type", "command")
			if want.If != "" {
				hook.set("if", want.If)
			}
			fill(hook)
		}
	}
}
