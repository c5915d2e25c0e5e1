//go:build agents

package real

import (
	"fmt"

	"github.com/relay/relay/protocol"
)

func init() {
	hosts[protocol.Gemini] = &host{
		prepare: func(s *stage, url string) {
			s.setenv("GOOGLE_GEMINI_BASE_URL="+url, "GEMINI_API_KEY="+madeUpKey)
			s.Write("home/.gemini/trustedFolders.json", fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, s.Root))
			s.Write("home/.gemini/settings.json", `{
				"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-flash"},
				"general": {"enableAutoUpdate": false}, "privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false},
				"ui": {"showSpinner": false, "hideBanner": true, "hideTips": true}
			}`)
		},
		allowRelayctl: func(s *stage) {
			s.Write("home/.gemini/policies/test.toml", `[[rule]]
				toolName = "run_shell_command"
				commandPrefix = ["cd", "relayctl"]
				decision = "allow"
				priority = 100
			`)
		},
		beforeFolder: `Workspace Directories:\W+- `,
		tools: tools{
			relay:    "mcp_relay_",
			shell:    tool{"run_shell_command", `{"command":$TEXT}`},
			subagent: tool{"invoke_agent", `{"agent_name":"generalist","prompt":$TEXT}`},
		},
		invitation:      "Type your message",
		menu:            map[string]string{"/clear": "Clear the screen", "/plan": "Switch to Plan Mode", "/quit": "Exit the cli"},
		noWake:          "every way to start a turn poses as its user",
		needs:           "permission to run touch",
		asking:          "Allow once",
		enterPlan:       planCommand("Switched to Plan Mode"),
		inPlan:          showing("plan Shift+Tab"),
		newConversation: clearsWith("/clear"),
		subagentEnds:    []step{own("complete_task", `{"result":{"response":"Done."}}`)},
		exit:            "/quit",
		oneShots: []string{
			`gemini -p "$P" >/tmp/result`, `echo "$P" | gemini && echo The result. >/tmp/result`,
			`gemini "$P" >/tmp/result`, `CI=true gemini "$P" && echo The result. >/tmp/result`,
		},
	}
}
