package opencode

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/plugin"
	"github.com/relay/relay/protocol"
)

// settings are the host's own, as they are once its plugins have changed them.
type settings struct {
	Servers map[string]struct {
		Enabled   *bool             `json:"enabled"`
		Variables map[string]string `json:"environment"`
	} `json:"mcp"`
	// Permission is one verdict for all tools, or an object with a verdict for each pattern.
	Permission   jsontext.Value           `json:"permission"`
	Agents       map[string]agentSettings `json:"agent"`
	DefaultAgent string                   `json:"default_agent"`
}

// agentSettings are those of one of the host's agents, such as Plan. Its rules follow the general ones.
type agentSettings struct {
	Permission jsontext.Value `json:"permission"`
	Mode       string         `json:"mode"`
	Disabled   bool           `json:"disable"`
	Hidden     bool           `json:"hidden"`
}

// builtInAides are agents that no person picks, and so never read mail.
var builtInAides = []string{"general", "explore", "title", "summary", "compaction"}

// firstAgent returns the agent that a conversation begins with. A host with its own name for build takes either.
func (s settings) firstAgent(ownName string) string {
	if _, has := s.Agents[ownName]; has {
		return cmp.Or(s.DefaultAgent, ownName)
	}
	return cmp.Or(s.DefaultAgent, "build")
}

// deniesReading reports whether an agent may not read mail.
func (s settings) deniesReading(agent string) bool {
	const tool = "relay_" + hosts.ReadTool
	return denies(s.Agents[agent].Permission, tool, denies(s.Permission, tool, false))
}

// deniedAgents returns the agents in the settings that a person can pick, and that may not read mail.
func (s settings) deniedAgents() (names []string) {
	for name, agent := range s.Agents {
		aide := agent.Mode == "subagent" || agent.Mode == "" && slices.Contains(builtInAides, name)
		if !aide && !agent.Disabled && !agent.Hidden && s.deniesReading(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Program has the names in which programs that are built on OpenCode differ.
type Program struct {
	Name  protocol.Host
	Title string
	// PureVariable turns its plugins off, and BuildAgent is what it calls the agent build.
	PureVariable, BuildAgent string
}

// Ask has the host print its settings, which have relay's server only if the plugin ran.
func (p Program) Ask(run hosts.Runner) []hosts.Answer {
	output, err := run("debug", "config")
	notices, object, _ := strings.Cut("\n"+output, "\n{") // Notices may come before the settings.
	loaded, unreadable := hosts.DecodeHook[settings](strings.NewReader("{" + object))
	if err != nil || unreadable != nil {
		answer := hosts.Failed(string(p.Name)+" debug config", notices, err) // The settings may have keys, so they are not quoted.
		if errors.Is(err, context.DeadlineExceeded) {
			answer.Fix = p.Title + " downloads its plugin library once: start it with a network, and run relayctl doctor again"
		}
		return []hosts.Answer{answer}
	}
	answer := hosts.Answer{Outcome: hosts.Ignored}
	first, denied := loaded.firstAgent(p.BuildAgent), loaded.deniedAgents()
	switch server, found := loaded.Servers["relay"]; {
	case !found:
		answer.Detail, answer.Fix = p.Title+" does not load relay's plugin", "unset "+p.PureVariable+", or see what its log says of relay.js"
	case server.Variables[plugin.PIDVariable] == "" || server.Enabled != nil && !*server.Enabled:
		answer.Detail, answer.Fix = p.Title+" has an entry mcp.relay of its own, which hides the plugin's", "take that entry out of its settings"
	case loaded.deniesReading(first):
		answer.Detail, answer.Fix = p.Title+" denies relay's tools to the agent that it starts with", allowAdvice(first)
	case len(denied) > 0:
		answer = hosts.Answer{Detail: p.Title + " cannot read mail as the agent " + hosts.Join(denied, "or"), Fix: allowAdvice(denied[0])}
	default:
		answer = hosts.Answer{Outcome: hosts.Loaded, Detail: p.Title + " loads relay's plugin"}
	}
	return []hosts.Answer{answer}
}

func allowAdvice(agent string) string {
	return "end agent." + agent + `.permission in its settings with "relay_*": "allow"`
}

// denies reports whether the last rule that matches a tool denies it. If none matches, it returns denied, the verdict of earlier rules.
func denies(permission jsontext.Value, tool string, denied bool) bool {
	rules := jsontext.NewDecoder(bytes.NewReader(permission))
	switch first, err := rules.ReadToken(); {
	case err == nil && first.Kind() == '"':
		return first.String() == "deny"
	case err != nil || first.Kind() != '{':
		return denied
	}
	for rules.PeekKind() == '"' {
		pattern, err := rules.ReadToken()
		if err != nil {
			break
		}
		matches, _ := path.Match(pattern.String(), tool) // A bad pattern matches nothing.
		if verdict, _ := rules.ReadValue(); matches {
			denied = denies(verdict, "*", denied) // A tool's own rules are about its arguments, which for an MCP tool are "*".
		}
	}
	return denied
}
