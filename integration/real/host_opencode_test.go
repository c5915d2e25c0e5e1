//go:build agents

package real

import (
	"fmt"
	"strings"
	"time"

	"github.com/relay/relay/protocol"
)

func init() { hosts[protocol.OpenCode] = openCodeRow(protocol.OpenCode, "@opencode-ai/plugin") }

// openCodeRow is the row of OpenCode, or of a program that is built on it. library is the package that it installs for plugins.
func openCodeRow(name protocol.Host, library string) *host {
	folder := "home/.config/" + string(name) + "/"
	return &host{
		prepare: func(s *stage, url string) {
			s.patience = 2 * time.Minute // It is slow to start in a new home.
			prefix := strings.ToUpper(string(name))
			s.setenv(prefix+"_DISABLE_AUTOUPDATE=1", prefix+"_DISABLE_MODELS_FETCH=1")
			s.Write(folder+string(name)+".json", fmt.Sprintf(`{
				"model": "scripted/usual", "snapshot": false,
				"permission": {"bash": {"*": "allow", "touch *": "ask"}, "external_directory": "allow"},
				"provider": {"scripted": {
					"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "%s/v1", "apiKey": %q}, "models": {"usual": {}, "chosen": {}}
				}}
			}`, url, madeUpKey))
			// Unless the library seems to be there, the host tries for over a minute to install it.
			dependencies := fmt.Sprintf(`{"dependencies": {%q: "*"}}`, library)
			s.Write(folder+"package.json", dependencies)
			s.Write(folder+"package-lock.json", `{"packages": {"": `+dependencies+`}}`)
			s.Write(folder+"node_modules/.keep", "")
		},
		beforeFolder: "Working directory: ",
		tools: tools{
			relay:    "relay_",
			shell:    tool{"bash", `{"command":$TEXT,"description":"a command"}`},
			subagent: tool{"task", `{"description":"a job","prompt":$TEXT,"subagent_type":"general"}`},
		},
		invitation:  "Ask anything",
		needsPrompt: "it has no conversation to wake until then",
		needs:       "permission to use bash",
		enterPlan: func(t *terminal) {
			t.press(key("Tab"), "it shows Plan", func() bool { return t.shows("Plan · ") })
		},
		inPlan: func(t *terminal) bool {
			return t.shows("Plan · ") && t.model.told(t.folder, "from plan to", fromUser, fromSystem) == nil
		},
		newConversation: func(t *terminal) {
			clearsWith("/new")(t)
			t.untilShown("Ask anything") // What is pasted before that is lost.
		},
		exit:     "/exit",
		oneShots: []string{string(name) + ` run "$P" >/tmp/result`},
		cannot:   map[caseName]string{showsTheMail: "it wraps the lines in a toast, which a test of its own reads"},
	}
}
