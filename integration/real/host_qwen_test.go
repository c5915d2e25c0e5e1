//go:build agents

package real

import (
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

const qwenAccepts = `"crossSessionInbound": "accept"`

func init() {
	hosts[protocol.Qwen] = &host{
		prepare: func(s *stage, url string) {
			s.setenv("OPENAI_BASE_URL="+url+"/v1", "OPENAI_API_KEY="+madeUpKey, "OPENAI_MODEL="+unknownModel)
			s.qwenSettings(qwenAccepts)
		},
		beforeFolder: "working in the directory: ",
		tools: tools{
			relay:    "mcp__relay__",
			shell:    tool{"run_shell_command", `{"command":$TEXT}`},
			write:    tool{"write_file", `{"file_path":$TEXT,"content":"written"}`},
			subagent: tool{"agent", `{"description":"a subtask","prompt":$TEXT,"subagent_type":"general-purpose","run_in_background":$BACKGROUND}`},
		},
		size:            size{100, 30},
		invitation:      "Type your message",
		needs:           "permission to use run_shell_command",
		asking:          "Yes, allow once",
		enterPlan:       planCommand("plan mode ("),
		inPlan:          showing("plan mode ("),
		newConversation: clearsWith("/clear"),
		exit:            "/quit",
		oneShots:        []string{`qwen "$P" >/tmp/result`, `echo "$P" | qwen >/tmp/result`},
		cannot:          map[caseName]string{showsTheMail: "it shows nothing that a tool's hook prints, and shows each call with its result instead"},
	}
}

// qwenSettings replaces Qwen Code's settings. Its part "agents" gets these members.
func (s *stage) qwenSettings(agents string) {
	s.Write("home/.qwen/settings.json", `{
		"security": {"auth": {"selectedType": "openai"}}, "general": {"enableAutoUpdate": false}, "privacy": {"usageStatisticsEnabled": false},
		"ui": {"enableFollowupSuggestions": false, "hideBanner": true, "hideTips": true, "useTerminalBuffer": false}, "memory": {"enableManagedAutoMemory": false},
		"tools": {"approvalMode": "default"}, "permissions": {"allow": ["Bash(relayctl *)", "Bash(cd *)", "Agent"]},
		"agents": {`+agents+`}
	}`)
}

func TestQwenHoldsRingsUntilItsUserAcceptsThemAndNoHookCarriesOne(t *testing.T) {
	isolate(t, func(s *stage) {
		s.qwenSettings("")
		rig.Contains(t, s.Run("shop", "install", "qwen").OK(), qwenAccepts)
		agent := s.openSuite(protocol.Qwen)
		receipt := rig.One[protocol.Receipt](s.Run("shop", "send", "api", "are you there?", "--json"))
		rig.Contains(t, receipt.Summary(), "agents.crossSessionInbound")
		agent.untilShown("/peers")
		rig.Equal(t, "its state", s.Session("api").State, protocol.Idle)
		agent.turn(call("sessions", ""))
		s.result("api", "You are api")
		agent.settle()
		for _, r := range s.model.received() {
			rig.Lacks(t, r.body, doorbell)
		}
	}, protocol.Qwen)
}

func TestAQwenHelperAnswersAndIsBusyFromADoorbellUntilEsc(t *testing.T) {
	isolate(t, func(s *stage) {
		s.install()
		s.model.on("aide", "count the files", say("There are three."))
		s.Run("shop", "spawn", "aide", "--host", "qwen", "--model", "chosen-model", "count the files").OK()
		rig.Contains(t, s.Run("shop", "recv", "--wait").OK(), "in reply to m1", "  | There are three.")
		rig.Contains(t, s.model.received()[0].body, `"model":"chosen-model"`)
		s.untilState("aide", protocol.Idle)

		// The model thinks before it calls any tool, so no hook tells of this turn.
		gate, never := make(chan struct{}), make(chan struct{})
		s.model.on("aide", "relay doorbell", call("read", "").after(gate), say("Never said.").after(never))
		s.Run("shop", "send", "aide", "--new-chain", "think again").OK()
		s.untilState("aide", protocol.Busy)
		close(gate)
		s.result("aide", "think again")
		s.tmux("-S", s.Home.TmuxSocket(), "send-keys", "Escape").OK()
		s.untilState("aide", protocol.Idle)
	}, protocol.Qwen)
}
