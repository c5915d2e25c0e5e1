//go:build agents

package real

import (
	"fmt"
	"strings"

	"github.com/relay/relay/protocol"
)

// Codex offers a model that it does not know each tool by itself, and one from its catalog a tool that runs scripts.
const (
	unknownModel = "scripted"
	catalogModel = "gpt-6.2-sol"
)

// Codex's tools have namespaces, so writeOpenAI names them.
func init() {
	hosts[protocol.Codex] = &host{
		prepare: func(s *stage, _ string) {
			s.setenv("SCRIPTED_API_KEY=" + madeUpKey)
			s.codexSettings(unknownModel)
		},
		allowRelayctl: func(s *stage) { s.codexSettings(unknownModel, "sandbox_workspace_write.network_access = true") },
		unpacks:       &unpacking{command: []string{"codex", "app-server", "daemon", "start"}, folder: ".codex/packages"},
		beforeFolder:  "<cwd>",
		dialogs: func(t *terminal) { // The first Codex asks about the hooks, and install says to trust them.
			if !strings.Contains(t.Read("home/.codex/config.toml"), "trusted_hash") {
				t.choose("Trust all and continue")
			}
		},
		invitation:       "? for shortcuts",
		noLineForFailure: "it runs no hook after a call that fails",
		needs:            "permission to use Bash",
		ask:              new(own("exec_command", `{"cmd":"touch /world/file","sandbox_permissions":"require_escalated","justification":"it is outside"}`)),
		asking:           "Yes, proceed",
		enterPlan:        func(t *terminal) { t.enter("/plan", "it is in plan mode", func() bool { return codexPlans(t) }) },
		inPlan:           codexPlans,
		newConversation:  (*terminal).clear,
		exit:             "/quit",
		oneShots:         []string{`codex exec "$P" >/tmp/result`, `echo "$P" | codex -m scripted e >/tmp/result`},
	}
}

// The menu of commands speaks of plan mode too.
func codexPlans(t *terminal) bool { return t.shows("Plan mode") && !t.shows("› /plan") }

// codexSettings replaces Codex's settings. The lines go before its first table.
// It trusts the worktrees of a repository that it trusts.
func (s *stage) codexSettings(model string, lines ...string) {
	s.Write("home/.codex/config.toml", strings.Join(lines, "\n")+fmt.Sprintf(`
model = %q
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
tui.animations = false
features.daemon_updates = false

[model_providers.scripted]
name = "scripted"
base_url = "%s/codex/v1"
env_key = "SCRIPTED_API_KEY"
wire_api = "responses"

[projects.%q]
trust_level = "trusted"
`, model, s.model.URL, s.Path("shop")))
}
