//go:build agents

package real

import (
	"fmt"

	"github.com/relay/relay/protocol"
)

// piGuard is an extension of the user's, since pi itself asks for no permission.
const piGuard = `export default (pi) => pi.on("tool_call", async ({ input }, ctx) => {
	if (input.command?.startsWith("touch ")) await ctx.ui.confirm("Run touch?", input.command);
});`

func init() {
	hosts[protocol.Pi] = &host{
		prepare: func(s *stage, url string) {
			s.setenv("PI_OFFLINE=1")
			s.Write("home/.pi/agent/settings.json", `{"defaultProvider": "scripted", "defaultModel": "usual"}`)
			s.Write("home/.pi/agent/models.json", fmt.Sprintf(`{"providers": {"scripted": {
				"baseUrl": "%s/v1", "api": "openai-completions", "apiKey": %q, "models": [{"id": "usual"}, {"id": "chosen"}]
			}}}`, url, madeUpKey))
			s.Write("home/.pi/agent/extensions/guard.js", piGuard)
		},
		beforeFolder:    `<cwd>\s*|working directory: `,
		tools:           tools{relay: "mcp__relay__", shell: tool{"bash", `{"command":$TEXT}`}},
		invitation:      "usual",
		needs:           "an answer to: Run touch?",
		newConversation: clearsWith("/new"),
		exit:            "/quit",
		oneShots:        []string{`pi -p "$P" >/tmp/result`, `pi -p "$P" && echo The result. >/tmp/result`, `echo "$P" | pi --mode json >/tmp/result`},
		ownCases:        pluginCases,
		cannot:          map[caseName]string{planMode: "it has no plan mode", aSubagent: "it has no subagents"},
	}
}
