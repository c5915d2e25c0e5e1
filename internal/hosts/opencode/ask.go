package opencode

import (
	"bytes"
	"encoding/json/jsontext"
	"path"
	"strings"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/plugin"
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
func Ask(run hosts.Runner, title, pureVariable string) []hosts.Answer {
	output, err := run("debug", "config")
	var loaded settings
	if err == nil { // Notices may come before the settings.
		_, object, _ := strings.Cut("\n"+output, "\n{")
		loaded, err = hosts.DecodeHook[settings](strings.NewReader("{" + object))
	}
	answer := hosts.Answer{Outcome: hosts.Ignored}
	switch server, found := loaded.Servers["relay"]; {
	case err != nil:
		answer = hosts.Answer{Detail: title + " did not say what it has loaded", Fix: "run its command debug config, and mend what that reports"}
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
