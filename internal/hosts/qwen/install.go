package qwen

import (
	"context"
	"encoding/json/v2"
	"strings"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/setup"
)

func install(p *setup.Plan) {
	p.EditJSON(p.Path("settings.json"), "the MCP server and hooks", func(root setup.Node) {
		// Without alwaysLoadTools, the tools are hidden until the model searches for them.
		p.AddServer(root, "trust", "alwaysLoadTools")
		p.AddHooks(root, hooks, p.SetCommandLine)
	})
	if !p.Removing && machineSettings().Agents.Inbound != "accept" {
		p.Next = append(p.Next, gateAdvice())
	}
}

func ask(_ context.Context, run hosts.Runner) []hosts.Answer {
	answers := []hosts.Answer{askForServer(run), askForHooks(run)}
	if holdsRings(".") {
		answers = append(answers, hosts.Answer{Outcome: hosts.Unclear, Detail: "Qwen Code holds every doorbell for your approval", Fix: gateAdvice()})
	}
	return answers
}

func askForServer(run hosts.Runner) hosts.Answer {
	output, err := run("mcp", "list")
	return hosts.ReadServerList("qwen mcp list", output, err)
}

func askForHooks(run hosts.Runner) hosts.Answer {
	const fix = "see why with: qwen hooks list"
	output, err := run("hooks", "list", "--json")
	if err != nil {
		return hosts.Failed("qwen hooks list", output, err)
	}
	enabled := map[string]bool{}
	for line := range strings.Lines(output) {
		var hook struct {
			Event   string `json:"eventName"`
			Command string `json:"displayText"`
			Enabled bool   `json:"enabled"`
		}
		if json.Unmarshal([]byte(line), &hook) == nil && hook.Enabled && strings.Contains(hook.Command, " hook qwen") {
			enabled[hook.Event] = true
		}
	}
	for _, hook := range hooks {
		if !enabled[hook.Event] {
			return hosts.Answer{Outcome: hosts.Ignored, Detail: "Qwen Code does not run relay's hook for " + hook.Event, Fix: fix}
		}
	}
	return hosts.Answer{Outcome: hosts.Loaded, Detail: "Qwen Code has relay's hooks turned on"}
}
