//go:build agents

package real

import (
	"slices"
	"testing"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

const (
	promptsOff       = "--dangerously-skip-permissions"
	warningDismissed = `"skipDangerousModePermissionPrompt": true`
)

// heldAtTheGate checks that Claude Code in api asks its user about a ring, and tells the model nothing until then.
func (s *stage) heldAtTheGate(api *terminal) {
	s.T.Helper()
	receipt := rig.One[protocol.Receipt](s.Run("shop", "send", "api", "the tests failed", "--json"))
	rig.Equal(s.T, "the outlook", receipt.Outlook, protocol.OutlookGated)
	api.untilShown("Held message from another session")
	for _, r := range s.model.received() {
		rig.Lacks(s.T, r.body, doorbell, "the tests failed")
	}
	rig.Equal(s.T, "the message", rig.One[envelope.Message](s.Run("shop", "queues", "--json")).State, envelope.Queued)
	rig.Contains(s.T, s.Run("shop", "doctor").Out, "holds every doorbell", "crossSessionInbound")

	api.choose("Deliver this message")
	s.delivered("api", "the tests failed", fromScript)
}

func TestClaudeWithPromptsOffHoldsTheRing(t *testing.T) {
	isolate(t, func(s *stage) {
		s.claudeSettings(warningDismissed)
		s.install()
		s.Run("shop", "join").OK()
		s.heldAtTheGate(s.open(protocol.Claude, "api", promptsOff))
	}, protocol.Claude)
}

func TestClaudeWithPromptsOffHoldsTheRingOfABrokerThatItsMCPServerStarted(t *testing.T) {
	isolate(t, func(s *stage) {
		s.claudeSettings(warningDismissed + `, "permissions": {"defaultMode": "bypassPermissions"}`)
		s.install()
		api := s.open(protocol.Claude, "api")
		// The call starts the next broker: no hook runs between a prompt and the end of its turn.
		s.model.on("api", "pause", shell("until [ -e /tmp/stopped ]; do sleep 0.1; done"), call("sessions", ""))
		api.prompt("pause, then look around")
		s.Run("shop", "stop").OK()
		_, running := s.Broker()
		rig.Equal(t, "a broker runs", running, false)
		s.Write("/tmp/stopped", "")
		s.result("api", "You are api")
		s.untilState("api", protocol.Idle)

		broker, running := s.Broker()
		rig.Equal(t, "a broker runs", running, true)
		rig.Equal(t, "it runs under the agent", slices.Contains(identity.Ancestry(broker.PID), api.process()), false)
		s.heldAtTheGate(api)
	}, protocol.Claude)
}

func TestClaudeWithPromptsOffWakesOnceItsUserAcceptsMessages(t *testing.T) {
	isolate(t, func(s *stage) {
		s.claudeSettings(warningDismissed + `, "crossSessionInbound": "accept"`)
		s.openSuite(protocol.Claude, promptsOff).wakesOrReadsOnItsNextTurn()
	})
}

func TestNoHookCarriesARingPastAClaudeThatHoldsEveryRing(t *testing.T) {
	isolate(t, func(s *stage) {
		s.claudeSettings(`"crossSessionInbound": "hold"`)
		s.install()
		api := s.open(protocol.Claude, "api")
		receipt := rig.One[protocol.Receipt](s.Run("shop", "send", "api", "the tests failed", "--json"))
		rig.Equal(t, "the outlook", receipt.Outlook, protocol.OutlookGated)
		api.untilShown("Held peer message")
		api.prompt("good morning")
		for _, r := range s.model.received() {
			rig.Lacks(t, r.body, doorbell)
		}
	})
}

// The suite has the subagent that runs in the background.
func TestClaudeKeepsItsMailThroughEscAndFromAForegroundSubagent(t *testing.T) {
	isolate(t, func(s *stage) {
		hosts[protocol.Claude].allowRelayctl(s)
		s.setenv("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1")
		api := s.openSuite(protocol.Claude)
		api.turn(call("read", `"wait_seconds":600`))
		s.untilState("api", protocol.Busy)
		api.untilShown("Calling relay")
		api.press(key("Escape"), "the turn is interrupted", func() bool { return api.shows("Interrupted") })
		s.untilState("api", protocol.Idle)
		api.reads("the tests failed")

		api.keepsMailFrom(delegate(false))
		rig.Equal(t, "subagents in the background", len(s.model.told("api", "Async agent launched", fromTool)), 0)
		s.tmux("kill-pane", "-t", api.pane).OK()
		s.untilState("api", protocol.Offline)
	})
}
