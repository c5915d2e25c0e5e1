//go:build agents

package real

import (
	"fmt"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func init() {
	hosts[protocol.Copilot] = &host{
		prepare: func(s *stage, url string) {
			// It needs the roots of trust even for plain HTTP.
			s.setenv("COPILOT_OFFLINE=true", "COPILOT_PROVIDER_BASE_URL="+url+"/v1", "COPILOT_MODEL="+unknownModel,
				"SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt")
			s.Write("home/.copilot/config.json", fmt.Sprintf(`{"trustedFolders": [%q]}`, s.Root))
			s.Write("home/.copilot/settings.json", `{"banner": "never", "showTipsOnStartup": false}`)
		},
		unpacks:      &unpacking{command: []string{"copilot", "help", "config"}, folder: ".cache/copilot/pkg"},
		args:         []string{"--allow-tool=relay", "--allow-all-paths", "--allow-tool=shell(relayctl:*)", "--allow-tool=shell(cd:*)"},
		beforeFolder: "working directory: ",
		tools: tools{
			relay:    "relay-",
			shell:    tool{"bash", `{"description":"a command","command":$TEXT}`},
			write:    tool{"create", `{"path":$TEXT,"file_text":"written"}`},
			subagent: tool{"task", `{"name":"aide","description":"a subtask","agent_type":"general-purpose","prompt":$TEXT}`},
		},
		size:       size{120, 36},
		invitation: "? help",
		working:    "esc interrupt",
		menu:       map[string]string{"/new": "❯ /new", "/exit": "Print the session after exiting"},
		noWake:     "every way to start a turn poses as its user",
		needs:      "permission to run touch",
		asking:     "Do you want to run this command?",
		enterPlan:  planCommand(" Plan · "),
		inPlan:     showing(" Plan · "),
		newConversation: func(t *terminal) {
			t.enterOnce("/new", "the screen is clear", func() bool { return !t.shows(oldPrompt) && !t.shows("❯ /new") })
		},
		exit:                 "/exit",
		exitsOneConversation: true,
		oneShots:             []string{`copilot --allow-tool=relay -p "$P" >/tmp/result`, `echo "$P" | copilot --allow-tool=relay >/tmp/result`},
	}
}

func TestCopilotIsIdleAfterEscAndKeepsToItsUsersDenial(t *testing.T) {
	isolate(t, func(s *stage) {
		agent := s.openSuite(protocol.Copilot, "--deny-tool=relay(relay_send)")
		stop := func() {
			s.untilState("api", protocol.Busy)
			agent.press(key("Escape"), "the turn has stopped", func() bool { return !agent.shows("Working") })
			s.untilState("api", protocol.Idle)
			s.tmux("send-keys", "-t", agent.pane, "C-u").OK()
		}
		never := make(chan struct{})
		agent.turn(say("Never said.").after(never)) // Esc takes this prompt back.
		stop()
		agent.turn(call("sessions", ""), say("Never said.").after(never))
		s.result("api", "You are api")
		stop()

		agent.turn(call("send", `"to":"shop-shell","text":"this is denied"`))
		s.result("api", "denied")
		agent.settle()
		rig.Equal(t, "messages sent", s.Session("shop-shell").Unread, 0)
	}, protocol.Copilot)
}
