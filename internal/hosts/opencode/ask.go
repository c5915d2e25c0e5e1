package opencode

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"path"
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
	Permission jsontext.Value `json:"permission"`
}

// Ask has the host print its settings, which have relay's server only if the plugin ran.
// pureVariable is the variable that turns the host's plugins off.
func Ask(run hosts.Runner, name protocol.Host, title, pureVariable string) []hosts.Answer {
	output, err := run("debug", "config")
	notices, object, _ := strings.Cut("\n"+output, "\n{") // Notices may come before the settings.
	loaded, unreadable := hosts.DecodeHook[settings](strings.NewReader("{" + object))
	if err != nil || unreadable != nil {
		answer := hosts.Failed(string(name)+" debug config", notices, err) // The settings may have keys, so they are not quoted.
		if errors.Is(err, context.DeadlineExceeded) {
			answer.Fix = title + " downloads its plugin library once: start it with a network, and run relayctl doctor again"
		}
		return []hosts.Answer{answer}
	}
	answer := hosts.Answer{Outcome: hosts.Ignored}
	switch server, found := loaded.Servers["relay"]; {
	case !found:
		answer.Detail, answer.Fix = title+" does not load relay's plugin", "unset "+pureVariable+", or see what its log says of relay.js"
	case server.Variables[plugin.PIDVariable] == "" || server.Enabled != nil && !*server.Enabled:
		answer.Detail, answer.Fix = title+" has an entry mcp.relay of its own, which hides the plugin's", "take that entry out of its settings"
	case denies(loaded.Permission, "relay_"+hosts.ReadTool):
		answer.Detail, answer.Fix = title+" denies relay's tools", `end "permission" in its settings with "relay_*": "allow"`
	default:
		answer = hosts.Answer{Outcome: hosts.Loaded, Detail: title + " loads relay's plugin"}
	}
	return []hosts.Answer{answer}
}

// denies reports whether the last rule that matches a tool denies it.
func denies(permission jsontext.Value, tool string) (denied bool) {
	rules := jsontext.NewDecoder(bytes.NewReader(permission))
	if first, err := rules.ReadToken(); err != nil || first.Kind() != '{' {
		return err == nil && first.String() == "deny"
	}
	for rules.PeekKind() == '"' {
		pattern, err := rules.ReadToken()
		if err != nil {
			break
		}
		matches, _ := path.Match(pattern.String(), tool) // A bad pattern matches nothing.
		if verdict, _ := rules.ReadValue(); matches {
			denied = denies(verdict, "*") // A tool's own rules are about its arguments, which for an MCP tool are "*".
		}
	}
	return denied
}
