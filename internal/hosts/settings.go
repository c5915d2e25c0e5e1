package hosts

import (
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/relay/relay/protocol"
)

// readSettings reads a host's JSON file, which may have comments.
func readSettings[T any](path string, into *T) error {
	raw, err := os.ReadFile(path)
	if err == nil {
		raw, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	}
	if err == nil {
		raw, err = hujson.Standardize(raw)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(raw, into)
}

// TurnedOff returns the setting with which the user has turned relay's tools or hooks off, or "".
func (h *Host) TurnedOff() string {
	switch h.Name {
	case protocol.Claude:
		if settings := readClaudeSettings(); settings.NoHooks {
			return "disableAllHooks"
		} else if slices.Contains(settings.Permissions.Deny, "mcp__relay") {
			return "permissions.deny"
		}
	case protocol.Codex:
		if enabled := readCodexConfig().Servers["relay"].Enabled; enabled != nil && !*enabled {
			return "mcp_servers.relay.enabled"
		}
	default:
	}
	return ""
}
