package setup

import (
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// ErrForeignServer refuses to replace an MCP server of the user's.
var ErrForeignServer = errors.New("it has an MCP server called relay that is another program")

// IsOurServer reports whether a command runs relay's MCP server, from whatever path.
func IsOurServer(command string, args []string) bool {
	return filepath.Base(command) == "relay" && len(args) > 0 && args[0] == "mcp"
}

// AddServer adds the MCP server under "mcpServers", with the named flag set, or removes it.
// Whatever else the user has put into its entry stays.
func (p *Plan) AddServer(root Node, flag string) {
	servers := root.Object("mcpServers")
	entry := servers.Object("relay")
	ours := IsOurServer(entry.Member("command").Text(), entry.Member("args").texts())
	switch {
	case p.Removing && ours:
		servers.removeMember("relay")
	case p.Removing:
	case entry.exists() && !ours:
		root.fail(ErrForeignServer)
	default:
		entry.Set("command", p.Server[0])
		entry.SetList("args", p.Server[1:])
		entry.setOnce(flag)
	}
}

const ourHook = `^(?:'.*/relayctl'|(?:\S*/)?relayctl) hook \w+(?: --(?:home|socket) .*)?$`

func isOurHook(hook Node) bool {
	command, args := hook.Member("command").Text(), hook.Member("args").texts()
	if len(args) > 0 {
		command = filepath.Base(command) + " " + strings.Join(args, " ")
	}
	return regexp.MustCompile(ourHook).MatchString(command) // Compiled here, so that other commands do not pay for it.
}

// Hook is an event for which a host is to run relay's hook. Matcher, if set,
// names the tools that it is for, and If narrows it to some of their calls.
type Hook struct{ Event, Matcher, If string }

// SetCommandLine writes a hook's command as one line for a shell.
func (p *Plan) SetCommandLine(hook Node) { hook.Set("command", shellescape.QuoteCommand(p.Hook)) }

// AddHooks gives the host each of its hooks once, or removes them. A hook
// that is there keeps its place, since a host may tie its trust to that.
// fill writes a hook's command.
func (p *Plan) AddHooks(root Node, wanted []Hook, fill func(hook Node)) {
	for _, want := range wanted {
		groups := root.Object("hooks").Array(want.Event)
		var found []Node
		for _, group := range groups.Items() {
			for _, hook := range group.Member("hooks").Items() {
				if isOurHook(hook) && (want.Matcher == "" || group.Member("matcher").Text() == want.Matcher) {
					found = append(found, hook)
				}
			}
		}
		switch {
		case p.Removing:
			groups.RemoveAll(func(group Node) bool {
				hooks := group.Member("hooks").Items()
				return len(hooks) > 0 && !slices.ContainsFunc(hooks, func(hook Node) bool { return !isOurHook(hook) })
			})
			for _, group := range groups.Items() {
				group.Member("hooks").RemoveAll(isOurHook)
			}
		case len(found) > 0:
			fill(found[0])
		default:
			group := groups.pushObject()
			if want.Matcher != "" {
				group.Set("matcher", want.Matcher)
			}
			hook := group.Array("hooks").pushObject()
			hook.Set("type", "command")
			if want.If != "" {
				hook.Set("if", want.If)
			}
			fill(hook)
		}
	}
}
