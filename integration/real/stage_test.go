//go:build agents

package real

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

const (
	madeUpKey = "made-up-key-for-a-scripted-model"
	// Codex offers a model that it does not know each tool by itself, and one from its catalog a tool that runs scripts.
	unknownModel = "scripted"
	catalogModel = "gpt-6.2-sol"
)

// stage is a world with a scripted model, in which each host has been used before and has no relay yet.
type stage struct {
	*rig.World
	model     *model
	terminals []*terminal
	// patience allows for several agents starting at once on a small machine. Nothing is timed by it.
	patience time.Duration
}

func newStage(t *testing.T) *stage {
	w := rig.At(t, innerWorld)
	s := &stage{World: w, model: newModel(t, w.Root), patience: 40 * time.Second}
	w.Env = []string{
		"HOME=" + w.Path("home"), "PATH=" + innerPath, "LANG=C.UTF-8", "SHELL=/bin/bash", "USER=test",
		"ANTHROPIC_BASE_URL=" + s.model.URL, "ANTHROPIC_API_KEY=" + madeUpKey,
		"DISABLE_AUTOUPDATER=1", "DISABLE_TELEMETRY=1", "DISABLE_ERROR_REPORTING=1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"SCRIPTED_API_KEY=" + madeUpKey,
		"GOOGLE_GEMINI_BASE_URL=" + s.model.URL, "GEMINI_API_KEY=" + madeUpKey,
	}
	// Both trust the worktrees of a repository that they trust.
	w.Write("home/.claude.json", fmt.Sprintf(`{
		"hasCompletedOnboarding": true, "hasSeenAutoDefaultNudge": true, "theme": "dark",
		"customApiKeyResponses": {"approved": [%q], "rejected": []},
		"projects": {%q: {"hasTrustDialogAccepted": true}}
	}`, madeUpKey[len(madeUpKey)-20:], w.Path("shop")))
	s.claudeSettings("")
	s.codexSettings(unknownModel)
	w.Write("home/.gemini/trustedFolders.json", fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, w.Root))
	w.Write("home/.gemini/settings.json", `{
		"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-flash"},
		"general": {"enableAutoUpdate": false}, "privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false}
	}`)
	w.Write("home/.tmux.conf", "set -g remain-on-exit on\n")
	t.Cleanup(s.close)
	return s
}

// claudeSettings replaces Claude Code's settings with these members of a JSON object.
func (s *stage) claudeSettings(members string) {
	s.Write("home/.claude/settings.json", "{"+members+"}\n")
}

// codexSettings replaces Codex's settings. The lines go before its first table.
func (s *stage) codexSettings(model string, lines ...string) {
	s.Write("home/.codex/config.toml", strings.Join(lines, "\n")+fmt.Sprintf(`
model = %q
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.daemon_updates = false

[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
env_key = "SCRIPTED_API_KEY"
wire_api = "responses"

[projects.%q]
trust_level = "trusted"
`, model, s.model.URL, s.Path("shop")))
}

func (s *stage) install() {
	s.T.Helper()
	s.Run("shop", "install").OK()
}

// close ends the terminals before the broker, so that no hook starts another.
// What is left, such as Codex's daemon, ends with the pid namespace.
func (s *stage) close() {
	if s.T.Failed() {
		for _, term := range s.terminals {
			s.T.Logf("the screen of %s:\n%s", term.folder, term.screen())
			for _, p := range s.model.conversation(term.folder) {
				s.T.Logf("%s: %.200q", p.role, p.text)
			}
		}
		s.T.Log(s.Run("shop", "sessions").Out, s.Run("shop", "log").Out)
	}
	s.tmux("kill-server")
}

func (s *stage) until(what string, holds func() bool) {
	s.T.Helper()
	for late, tick := time.After(s.patience), time.Tick(50*time.Millisecond); !holds(); {
		select {
		case <-tick:
		case <-late:
			s.T.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (s *stage) untilState(address string, state protocol.SessionState) {
	s.T.Helper()
	s.until(address+" is "+string(state), func() bool { return s.Session(address).State == state })
}

// result waits until the model in a folder has had a tool result with the text, and returns that.
func (s *stage) result(folder, text string) string {
	s.T.Helper()
	s.until(fmt.Sprintf("%s has a tool result with %q", folder, text), func() bool { return s.model.told(folder, text, fromTool) != nil })
	return s.model.told(folder, text, fromTool)[0]
}

// delivered waits until a message's text reaches the model in a folder behind
// the header, and checks that it is nowhere else in any request but its sender's.
func (s *stage) delivered(folder, text, header string) {
	s.T.Helper()
	rig.Contains(s.T, s.result(folder, text), header, "not the user", "  | "+text)
	s.onlyInResults(folder, text)
}

// onlyInResults checks that a message's text is in no request, except in the tool results of the folder and in its sender's calls.
func (s *stage) onlyInResults(folder, text string) {
	s.T.Helper()
	for _, r := range s.model.received() {
		known := 0
		for _, p := range r.parts {
			if p.role == fromTool && r.folder == folder || p.role == fromModel && r.folder != folder {
				known += strings.Count(p.text, text)
			}
		}
		if at := strings.Index(r.body, text); strings.Count(r.body, text) != known {
			s.T.Fatalf("%q is outside a tool result in a request of %q:\n%.1000s", text, r.folder, r.body[max(0, at-500):])
		}
	}
}
