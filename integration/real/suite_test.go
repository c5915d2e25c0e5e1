//go:build agents

package real

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

const fromScript = "from shop-shell (shell in shop)"

// caseName is the name of a case's subtest.
type caseName string

const (
	wakeOrNextTurn   caseName = "wake_or_next_turn"
	whoItIs          caseName = "who_it_is"
	onlyInToolResult caseName = "text_only_in_a_tool_result"
	showsTheMail     caseName = "shows_the_mail"
	fourHops         caseName = "four_hops"
	aSubagent        caseName = "subagent"
	longMessage      caseName = "long_message"
	aNewConversation caseName = "new_conversation"
	saysWhatItNeeds  caseName = "says_what_it_needs"
	planMode         caseName = "plan_mode"
	exits            caseName = "exit"
	oneShotRun       caseName = "one_shot_run"
)

type suiteCase struct {
	name caseName
	run  func(*suite)
}

// cases run in this order, in one terminal, because opening a program costs more than
// any case does. Each begins with an idle agent that has no mail, and so can also run alone.
var cases = []suiteCase{
	{wakeOrNextTurn, (*suite).wakesOrReadsOnItsNextTurn},
	{whoItIs, (*suite).knowsWhoItIs},
	{onlyInToolResult, (*suite).getsTextOnlyInAToolResult},
	{showsTheMail, (*suite).showsThePersonTheMail},
	{fourHops, (*suite).stopsAfterFourHops},
	{aSubagent, (*suite).keepsMailFromItsSubagent},
	{longMessage, (*suite).readsALongMessageInMidTurn},
	{aNewConversation, (*suite).keepsItsMailInANewConversation},
	{saysWhatItNeeds, (*suite).saysWhatItNeeds},
	{planMode, (*suite).readsInPlanMode},
	{exits, (*suite).goesOfflineAtExit},
	{oneShotRun, (*suite).leavesMailAloneInAOneShotRun},
}

// suite is a terminal with one host's agent in api. The script shop-shell writes to it.
type suite struct {
	*terminal
	*host
	name    protocol.Host
	prompts int
}

func TestSuite(t *testing.T) {
	t.Parallel()
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		t.Run(string(name), func(t *testing.T) {
			isolate(t, func(s *stage) {
				if allow := hosts[name].allowRelayctl; allow != nil {
					allow(s)
				}
				s.openSuite(name).runCases(t)
			}, name)
		})
	}
}

// openSuite installs relay, and opens the host.
func (s *stage) openSuite(name protocol.Host, args ...string) *suite {
	s.install()
	s.Run("shop", "join").OK()
	return &suite{terminal: s.open(name, "api", args...), host: hosts[name], name: name}
}

// runCases stops at the first that fails, after which the terminal is in no known state.
func (s *suite) runCases(t *testing.T) {
	for _, c := range slices.Insert(slices.Clone(cases), 1, s.ownCases...) { // The first case needs an agent that has had no prompt.
		passed := t.Run(string(c.name), func(sub *testing.T) {
			if reason := s.cannot[c.name]; reason != "" {
				sub.Skipf("%s cannot have the case %s: %s", s.name, c.name, reason)
			}
			s.T = sub
			defer func() { s.T = t }()
			s.model.forget()
			c.run(s)
		})
		if !passed {
			return
		}
	}
}

// turn has the person enter a prompt, at which the model takes the steps.
func (s *suite) turn(steps ...step) {
	s.T.Helper()
	s.prompts++
	line := fmt.Sprintf("do job %d now", s.prompts)
	s.model.on("api", line, steps...)
	s.prompt(line)
}

// settle waits until the model has ended its turn, and relay knows that.
func (s *suite) settle() {
	s.T.Helper()
	s.until("the model has ended its turn", func() bool { return s.model.done("api") })
	s.untilState("api", protocol.Idle)
	if s.working != "" {
		s.until("its terminal has ended the turn", func() bool { return !s.shows(s.working) })
	}
}

// reads sends the idle agent a text, which it must read when it is woken or, if it cannot be, on its next turn.
func (s *suite) reads(text string) {
	s.T.Helper()
	receipt := rig.One[protocol.Receipt](s.Run("shop", "send", "api", "--new-chain", text, "--json"))
	if s.noWake == "" {
		rig.Equal(s.T, "the outlook", receipt.Outlook, protocol.OutlookWaking)
	} else {
		rig.Equal(s.T, "the outlook", receipt.Outlook, protocol.OutlookNextTurn)
		s.turn()
	}
	s.delivered("api", text, fromScript)
	s.settle()
	s.until("it is acknowledged", func() bool { return s.Session("api").Unread == 0 })
}

// scriptReads waits for the next message to shop-shell, and returns it.
func (s *stage) scriptReads() envelope.Message {
	s.T.Helper()
	s.until("shop-shell has mail", func() bool { return s.Session("shop-shell").Unread == 1 })
	return rig.One[envelope.Message](s.Run("shop", "recv", "--json"))
}

// askScript is a step that asks shop-shell a question, and waits for the answer.
func askScript(text string) step {
	return call("send", fmt.Sprintf(`"to":"shop-shell","text":%s,"ask":true,"wait_seconds":60`, encode(text)))
}
