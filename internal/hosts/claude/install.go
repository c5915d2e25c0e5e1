package claude

import (
	"os"
	"slices"

	"github.com/relay/relay/internal/hosts/setup"
)

// toolsRule is the permission rule that covers all of relay's tools.
const toolsRule = "mcp__relay"

func install(p *setup.Plan) {
	state := p.Dir + ".json"
	if os.Getenv(folder.Variable) != "" {
		state = p.Path(".claude.json")
	}
	// Without alwaysLoad, the tools are hidden until the model searches for them.
	p.EditJSON(state, "the MCP server", func(root setup.Node) { p.AddServer(root, "alwaysLoad") })
	p.EditJSON(p.Path("settings.json"), "hooks, and permission to use relay's tools", func(root setup.Node) {
		p.AddHooks(root, hooks, func(hook setup.Node) {
			hook.Set("command", p.Hook[0])
			hook.SetList("args", p.Hook[1:])
		})
		allowed := root.Object("permissions").Array("allow")
		isRule := func(n setup.Node) bool { return n.Text() == toolsRule }
		if p.Removing {
			allowed.RemoveAll(isRule)
		} else if !slices.ContainsFunc(allowed.Items(), isRule) {
			allowed.Push(toolsRule)
		}
	})
	if user := readSettings(); !p.Removing && user.holds(user.likelyMode()) {
		p.Next = append(p.Next, gateAdvice())
	}
}

func gateAdvice() string {
	return `a session that runs with prompts off is woken only if you set "` + gateSetting + `": "accept" in ` + folder.Path("settings.json")
}
