//go:build agents

package real

import (
	"fmt"

	"github.com/relay/relay/protocol"
)

func init() {
	hosts[protocol.Claude] = &host{
		prepare: func(s *stage, url string) {
			s.setenv("ANTHROPIC_BASE_URL="+url, "ANTHROPIC_API_KEY="+madeUpKey,
				"DISABLE_AUTOUPDATER=1", "DISABLE_TELEMETRY=1", "DISABLE_ERROR_REPORTING=1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
			// It trusts the worktrees of a repository that it trusts.
			s.Write("home/.claude.json", fmt.Sprintf(`{
				"hasCompletedOnboarding": true, "hasSeenAutoDefaultNudge": true, "theme": "dark",
				"customApiKeyResponses": {"approved": [%q], "rejected": []},
				"projects": {%q: {"hasTrustDialogAccepted": true}}
			}`, madeUpKey[len(madeUpKey)-20:], s.Path("shop")))
			s.claudeSettings("")
		},
		allowRelayctl: func(s *stage) {
			s.claudeSettings(`"permissions": {"defaultMode": "default", "allow": ["Bash(relayctl *)"]}`)
		},
		beforeFolder: "working directory: ",
		tools: tools{
			relay:    "mcp__relay__",
			shell:    tool{"Bash", `{"command":$TEXT}`},
			write:    tool{"Write", `{"file_path":$TEXT,"content":"written"}`},
			subagent: tool{"Agent", `{"description":"a subtask","prompt":$TEXT,"run_in_background":$BACKGROUND}`},
		},
		invitation:      "❯\u00a0",
		needs:           "permission to use Bash",
		asking:          "Do you want to proceed?",
		enterPlan:       planCommand("plan mode on"),
		inPlan:          showing("plan mode on"),
		newConversation: clearsWith("/clear"),
		exit:            "/exit",
		oneShots:        []string{`claude -p "$P" --output-format json >/tmp/result`, `echo "$P" | claude | cat >/tmp/result`, `claude "$P" >/tmp/result`},
	}
}

// claudeSettings replaces Claude Code's settings with these members of a JSON object.
func (s *stage) claudeSettings(members string) {
	s.Write("home/.claude/settings.json", "{"+members+"}\n")
}
