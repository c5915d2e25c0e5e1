package setup

import (
	"errors"
	"slices"

	"al.essio.dev/pkg/shellescape"
)

// ErrForeignServer refuses to replace an MCP server of the user's.
var ErrForeignServer = errors.New("it has an MCP server called relay that is another program")

// AddServer adds the MCP server under "mcpServers", with the named flags set, or removes it.
// Whatever else the user has put into its entry stays.
func (p *Plan) AddServer(root Node, flags ...string) {
	servers := root.Object("mcpServers")
	entry := servers.Object("relay")
	command, args := entry.Member("command").Text(), entry.Member("args").texts()
	ours := IsOurServer(command, args)
	switch {
	case p.Removing && ours:
		servers.removeMember("relay")
	case p.Removing:
	case entry.exists() && !ours:
		root.fail(ErrForeignServer)
	default:
		if !p.RunsServer(command, args) {
			entry.Set("command", p.Server[0])
			entry.SetList("args", p.Server[1:])
		}
		for _, flag := range flags {
			entry.setOnce(flag)
		}
	}
}

// Hook is an event for which a host is to run relay's hook. Matcher, if set,
// names the tools that it is for, and If narrows it to some of their calls.
type Hook struct{ Event, Matcher, If string }

// CommandLine returns the hook's command as one line for a shell.
func (p *Plan) CommandLine() string { return shellescape.QuoteCommand(p.Hook) }

// SetCommandLine writes a hook's command as one line for a shell.
func (p *Plan) SetCommandLine(hook Node) { hook.Set("command", p.CommandLine()) }

// AddHooks gives the host each of its hooks once, or removes them. A hook
// that is there keeps its place, since a host may tie its trust to that.
// fill writes a hook's command.
func (p *Plan) AddHooks(root Node, wanted []Hook, fill func(hook Node)) {
	for _, want := range wanted {
		groups := root.Object("hooks").Array(want.Event)
		matchers := p.ReviseHooks(want.Event, hookGroups(groups, fill))
		if p.Removing || slices.Contains(matchers, want.Matcher) || want.Matcher == "" && len(matchers) > 0 {
			continue
		}
		group := p.newGroup(groups)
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

// newGroup returns a group for relay's hook: the one that has kept its place, or else a new last one.
func (p *Plan) newGroup(groups Node) Node {
	for _, group := range groups.Items() {
		if p.KeepPlaces && group.isEmptyObject() {
			return group
		}
	}
	return groups.pushObject()
}

func hookGroups(list Node, fill func(hook Node)) (groups []HookGroup) {
	for _, item := range list.Items() {
		group := HookGroup{Matcher: item.Member("matcher").Text(), Drop: func() { list.RemoveAll(item.is) }}
		hooks := item.Member("hooks")
		for _, hook := range hooks.Items() {
			group.Hooks = append(group.Hooks, FoundHook{
				Command: Command{Program: hook.Member("command").Text(), Args: hook.Member("args").texts()},
				Rewrite: func() { fill(hook) },
				Blank:   func() { hook.Set("command", "") },
				Drop:    func() { hooks.RemoveAll(hook.is) },
			})
		}
		groups = append(groups, group)
	}
	return groups
}
