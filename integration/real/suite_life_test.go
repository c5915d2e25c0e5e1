//go:build agents

package real

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// Mail comes while a subagent waits for an answer, and the subagent then tries each way to read.
// The parent is kept from reading until then.
func (s *suite) keepsMailFromItsSubagent() { s.keepsMailFrom(delegate(true)) }

func (s *suite) keepsMailFrom(delegation step) {
	const text = "this is for the parent"
	pause, release := call("sessions", "").held(s.T)
	s.model.on(subagent, subtask, askScript("what is the mail's id?"))
	tries := []step{call("read", ""), call("read", `"id":"${1}"`), shell("cd . && relayctl recv")}
	s.model.on(subagent, `its id is (m\d+)`, slices.Concat(tries, s.subagentEnds)...)
	s.turn(delegation, pause)

	question := s.scriptReads()
	rig.Equal(s.T, "the asker", question.From, "api")
	mail := rig.One[protocol.Receipt](s.Run("web", "send", "api", "--new-chain", text, "--json"))
	s.Run("shop", "reply", question.ID.String(), "its id is "+mail.ID.String()).OK()
	s.until("it is refused three times", func() bool { return len(s.model.told(subagent, "a subagent cannot read", fromTool)) == len(tries) })
	release()
	s.delivered("api", text, "from web-shell")
	for _, p := range s.model.conversation(subagent) {
		rig.Lacks(s.T, p.text, doorbell)
	}
	s.settle()
}

// oldPrompt is on the screen when a row's newConversation is called.
const oldPrompt = "remember the old conversation"

func (s *suite) keepsItsMailInANewConversation() {
	s.prompt(oldPrompt)
	s.settle()
	s.untilShown(oldPrompt)
	s.newConversation(s.terminal)
	if s.needsPrompt != "" {
		s.turn()
	}
	s.settle()
	s.reads("this is for the new conversation")
	rig.Equal(s.T, "what it has of the old conversation", len(s.model.told("api", oldPrompt, fromUser)), 0)
	rig.Equal(s.T, "a second session", s.Session("api-2").Name, "")
}

func (s *suite) saysWhatItNeeds() {
	s.saysWhatItNeedsFor(*cmp.Or(s.ask, new(shell("touch /world/file"))))
}

// The agent ends one turn, and stops at a permission prompt in the next, which the person grants with Enter.
func (s *suite) saysWhatItNeedsFor(action step) {
	s.turn(say("Ready when you are."))
	s.until("relay has its last words", func() bool { return strings.Contains(s.Session("api").LastWords, "Ready when you are.") })
	s.settle()
	s.turn(action)
	s.until("it needs "+s.needs, func() bool { return s.Session("api").Needs == s.needs })
	rig.Equal(s.T, "its state", s.Session("api").State, protocol.NeedsInput)
	s.untilShown(s.asking)
	s.press(key("Enter"), "the turn goes on", func() bool { return s.model.done("api") })
	s.settle()
	rig.Equal(s.T, "what it needs afterwards", s.Session("api").Needs, "")
}

// Nobody answers a permission prompt here, so the mail is read only if there is none.
func (s *suite) readsInPlanMode() {
	rig.Equal(s.T, "it is in plan mode at first", s.inPlan(s.terminal), false)
	s.enterPlan(s.terminal)
	s.turn()
	s.settle()
	s.reads("this comes in plan mode")
	s.until("it is still in plan mode", func() bool { return s.inPlan(s.terminal) })
}

func (s *suite) goesOfflineAtExit() {
	program := s.process()
	ended := func() bool { return !program.Alive() }
	if s.exitsOneConversation {
		s.enterOnce(s.exit, "it has left the conversation", func() bool { return ended() || s.shows(oldPrompt) })
	}
	if !ended() {
		s.enter(s.exit, "it has ended", ended)
	}
	s.untilState("api", protocol.Offline)
}

// The person has closed their agent, and mail waits for their next. More comes while each run waits for an answer.
func (s *suite) leavesMailAloneInAOneShotRun() {
	s.tmux("kill-pane", "-t", s.pane).OK()
	s.untilState("api", protocol.Offline)
	receipt := rig.One[protocol.Receipt](s.Run("shop", "send", "api", "--new-chain", "for the person", "--json"))
	rig.Contains(s.T, receipt.Summary(), "nobody is there")
	rig.Equal(s.T, "the row has a one-shot run", len(s.oneShots) > 0, true)

	earlier := len(s.model.received())
	s.model.on("api", "do the job", askScript("may I?"), call("read", ""), say("The result."))
	for i, command := range s.oneShots {
		s.Write("/tmp/result", "")
		s.launch("api", "P=do the job", "bash", "-c", command)
		question := s.scriptReads()
		rig.Equal(s.T, "the sender of "+command, question.From+" "+string(question.FromKind), "api-2 agent")
		rig.Equal(s.T, "its host", s.Session("api-2").Host, s.name)
		rig.Lacks(s.T, s.Run("web", "send", "--all", "--new-chain", "for everybody").Out, "api-2")
		s.Run("web", "send", "api-2", "--new-chain", fmt.Sprint("for run ", i)).OK()
		s.Run("shop", "reply", question.ID.String(), "yes").OK()
		s.result("api", fmt.Sprint("for run ", i))
		s.until(command+" prints its result", func() bool { return strings.Contains(s.Read("/tmp/result"), "The result.") })
		s.untilState("api-2", protocol.Offline)
	}
	for _, r := range s.model.received()[earlier:] {
		rig.Lacks(s.T, r.body, doorbell, "for the person", "for everybody")
	}
	rig.Equal(s.T, "the person's unread mail", s.Session("api").Unread, 1)
}
