//go:build agents

package real

import (
	"regexp"
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	agenthosts "github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/protocol"
)

// eachOf runs body for each of the hosts, on a machine that has only that one.
func eachOf(t *testing.T, body func(*stage, protocol.Host), names ...protocol.Host) {
	t.Parallel()
	for _, name := range names {
		t.Run(string(name), func(t *testing.T) { isolate(t, func(s *stage) { body(s, name) }, name) })
	}
}

// pluginCases are the own cases of a host for which relay has a plugin.
var pluginCases = []suiteCase{{"doorbell_with_a_prompt_and_after_a_tool", (*suite).carriesADoorbellWithAPromptAndAfterATool}}

func (s *suite) carriesADoorbellWithAPromptAndAfterATool() {
	s.Run("shop", "send", "api", "--new-chain", "--no-wake", "the docs have moved").OK()
	s.turn()
	s.delivered("api", "the docs have moved", fromScript)
	s.settle()

	ended := len(s.model.told("api", "Done.", fromModel)) + 1 // The last has been in no request.
	s.turn(shell("until relayctl queues | grep -q api; do sleep 0.1; done; echo waited"))
	s.Run("shop", "send", "api", "--new-chain", "the port has changed").OK()
	s.delivered("api", "the port has changed", fromScript)
	s.settle()
	rig.Equal(s.T, "doorbells in a tool's result", len(s.model.told("api", doorbell, fromTool)), 1)
	rig.Equal(s.T, "turns that the model ended", len(s.model.told("api", "Done.", fromModel)), ended)
}

// spawnPlanner starts the helper aide with a chosen model and a question. The lines go into its profile.
func (s *stage) spawnPlanner(name protocol.Host, lines ...string) {
	s.T.Cleanup(func() {
		if s.T.Failed() {
			s.T.Log(s.helperScreen())
		}
	})
	s.Configure(append([]string{"[helpers.planner]", "host = '" + string(name) + "'"}, lines...)...)
	s.model.on("aide", "think it over", say("I have a plan."))
	s.Run("shop", "spawn", "aide", "--profile", "planner", "--model", "scripted/chosen", "think it over").OK()
}

// parentReads waits for the next mail to shop-shell, and returns it as it is printed.
func (s *stage) parentReads() string {
	s.T.Helper()
	s.until("the helper's parent has mail", func() bool { return s.Session("shop-shell").Unread == 1 })
	return s.Run("shop", "recv").OK()
}

// keptItsChoices checks that no doorbell changed the planner's model or mode.
func (s *stage) keptItsChoices(plans bool) {
	s.T.Helper()
	for _, r := range s.model.received() {
		if r.folder == "aide" && !r.aside {
			rig.Contains(s.T, r.body, `"model":"chosen"`)
			rig.Equal(s.T, "it is told of plan mode", regexp.MustCompile(`(?i)plan mode`).MatchString(r.body), plans)
		}
	}
}

// Kilo has a test of its own.
func TestAPluginsHostCanBeAHelper(t *testing.T) {
	eachOf(t, func(s *stage, name protocol.Host) {
		var profile []string
		plans := name != protocol.Pi
		if plans {
			profile = []string{`args = ["--agent", "plan"]`}
		}
		s.install()
		s.model.on("aide", "anything else", say("Nothing else."))
		s.spawnPlanner(name, profile...)
		rig.Contains(s.T, s.parentReads(), "in reply to m1", "  | I have a plan.")
		rig.Contains(s.T, s.Run("shop", "ask", "aide", "--new-chain", "anything else?").OK(), "Nothing else.")
		s.until("its terminal shows the conversation", func() bool { return strings.Contains(s.helperScreen(), "Nothing else.") })
		s.keptItsChoices(plans)
	}, protocol.OpenCode, protocol.Pi)
}

// The person may have picked Plan on the first screen, which no plugin can see.
func TestOpenCodeIsNotWokenBeforeItsFirstPromptAndAToastShowsTheMail(t *testing.T) {
	const name = protocol.OpenCode
	isolate(t, func(s *stage) {
		s.install()
		s.Run("shop", "join").OK()
		term := s.launch("api", string(name))
		term.untilShown(hosts[name].invitation)
		s.untilState("api", protocol.Idle)
		receipt := rig.One[protocol.Receipt](s.Run("shop", "send", "api", "**all** passed", "--json"))
		rig.Equal(s.T, "the outlook", receipt.Outlook, protocol.OutlookNextTurn)

		s.model.on("api", "passed", call("send", `"to":"nowhere","text":"anyone?"`))
		term.prompt("carry on")
		s.delivered("api", "**all** passed", fromScript)
		term.untilShown("[relay] message m1 from shop-shell: **all** passed")
		term.untilShown("[relay] message to nowhere (the call failed): anyone?")
		term.prompt("once more")
		for _, r := range s.model.received() {
			rig.Lacks(s.T, r.body, "from shop-shell:", "(the call failed)")
		}
	}, name)
}

func TestAHostSaysWhetherItLoadsThePluginAndGetsNoSessionByThat(t *testing.T) {
	eachOf(t, func(s *stage, name protocol.Host) {
		described, err := known.Named(name)
		rig.Must(s.T, err)
		ask := func() agenthosts.Outcome {
			return described.Ask(s.T.Context(), func(args ...string) (string, error) {
				r := s.Exec(rig.Cmd{Program: "env", Dir: "api", Args: append([]string{agenthosts.CheckVariable + "=1", string(name)}, args...)})
				return r.OK() + r.Err, nil
			})[0].Outcome
		}
		s.install()
		rig.Equal(s.T, "its answer", ask(), agenthosts.Loaded)
		rig.Equal(s.T, "its session", s.Session("api").Name, "")
		s.Run("shop", "uninstall").OK()
		rig.Equal(s.T, "its answer without relay", ask(), agenthosts.Ignored)
	}, protocol.OpenCode, protocol.Kilo, protocol.Pi)
}
