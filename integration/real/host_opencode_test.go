//go:build agents

package real

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func init() { hosts[protocol.OpenCode] = openCodeRow(protocol.OpenCode, "@opencode-ai/plugin") }

// openCodeRow is the row of OpenCode, or of a program that is built on it. library is the package that it installs for plugins.
func openCodeRow(name protocol.Host, library string) *host {
	folder := "home/.config/" + string(name) + "/"
	return &host{
		prepare: func(s *stage, url string) {
			s.patience = rig.Patience // It is slow to start in a new home.
			s.Write("home/.local/state/"+string(name)+"/kv.json", `{"animations_enabled": false}`)
			prefix := strings.ToUpper(string(name))
			s.setenv(prefix+"_DISABLE_AUTOUPDATE=1", prefix+"_DISABLE_MODELS_FETCH=1", prefix+"_MODELS_PATH=/tmp/models.json")
			s.Write("/tmp/models.json", "{}") // Its own catalog takes seconds to load.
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
		size:        size{100, 30},
		invitation:  "Ask anything",
		needsPrompt: "it has no conversation to wake until then",
		needs:       "permission to use bash",
		enterPlan: func(t *terminal) {
			for was := chosenAgent(t); was != "Plan"; was = chosenAgent(t) {
				t.tmux("send-keys", "-t", t.pane, "Tab").OK()
				t.until("it shows the agent after "+was, func() bool { return chosenAgent(t) != was })
			}
		},
		inPlan: func(t *terminal) bool {
			return chosenAgent(t) == "Plan" && t.model.told(t.folder, "from plan to", fromUser, fromSystem) == nil
		},
		newConversation: func(t *terminal) {
			// The menu of commands hides the old conversation too.
			t.enter("/new", "it shows its first screen", func() bool { return t.shows("Ask anything") })
		},
		exit:     "/exit",
		oneShots: []string{string(name) + ` run "$P" >/tmp/result`},
		ownCases: pluginCases,
		cannot:   map[caseName]string{showsTheMail: "it wraps the lines in a toast, which a test of its own reads"},
	}
}

// inputBox matches the last line of OpenCode's input box, which has the agent and the model.
var inputBox = regexp.MustCompile(`┃ +(\w+) +· usual`)

// chosenAgent returns the agent that the person's next prompt would go to.
func chosenAgent(t *terminal) string {
	t.T.Helper()
	var found []string
	t.until("it shows its input box", func() bool {
		found = inputBox.FindStringSubmatch(t.screen())
		return found != nil
	})
	return found[1]
}
