package integration

import (
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func untilBlocked(w *rig.World, name string) {
	w.T.Helper()
	w.Until(name+" is blocked", func() bool { return len(w.Session(name).WaitingOn) > 0 })
}

func TestWaitSaysHowASessionCameToRest(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	a := w.Agent(protocol.Claude, "api")
	outcome := func(then func()) protocol.RestOutcome {
		waiter := w.Start("web", "wait", "api", "--json")
		untilBlocked(w, "web-shell")
		then()
		return rig.One[protocol.Rest](waiter.Wait()).Outcome
	}
	w.Run("web", "send", "api", "work").OK()
	rig.Equal(t, "the outcome", outcome(func() {
		a.Hook("Stop") // Its mail is still unread.
		a.Run("recv").OK()
		w.Run("web", "restart").OK()
		a.Prompt("[relay doorbell 1]")
		a.Hook("Stop")
	}), protocol.RestIdle)
	a.Prompt("more")
	w.Run("web", "wait", "api", "--timeout", "20ms").Fails(protocol.Timeout)
	a.Run("wait", "api").Fails(protocol.SelfMessage)
	rig.Equal(t, "the outcome", outcome(func() {
		a.Run("ask", "web", "which?").Fails(protocol.Deadlock)
		a.Hook("Notification", `"notification_type":"permission_prompt"`)
	}), protocol.RestNeedsInput)
	a.Prompt("yes")
	rig.Equal(t, "the outcome", outcome(a.Kill), protocol.RestExited)
}

func TestAWaitOutlastsMailThatIsUnreadOrBeingWorkedOn(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	a := w.Agent(protocol.Claude, "api")
	w.Run("web", "send", "api", "work").OK()
	w.Run("web", "wait", "api", "--timeout", "20ms").Fails(protocol.Timeout)
	a.Run("recv").OK()
	w.Run("web", "wait", "api", "--timeout", "20ms").Fails(protocol.Timeout)
	a.Hook("Stop")
	w.Run("web", "wait", "api").OK()
}

func TestAnAgentGetsOneNoticeInsteadOfBlocking(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	lead, worker := w.Agent(protocol.Claude, "api"), w.Agent(protocol.Claude, "web")
	tools := lead.Tools()
	rig.Contains(t, tools.Call("wait", `"session":"web"`), "is idle")
	worker.Prompt("work")
	rig.Contains(t, tools.Call("wait", `"session":"web"`), "one message")
	tools.Call("wait", `"session":"web"`)
	w.Run("shop", "restart").OK()
	for range 2 {
		worker.Hook("Stop")
		worker.Prompt("more")
	}
	w.Until("the lead is rung", func() bool { return lead.Rings() == 1 })
	rig.Equal(t, "the notice", shown(w, "m1").Text, "web has read its mail and is idle.")
	rig.Contains(t, tools.Call("read", ""), "notice m1 from relay")
	rig.Equal(t, "what it cost", w.Session("api").Spent, 1)
	rig.Equal(t, "its depth", w.Session("api").Depth, 0)
}

func TestAnAskerIsToldOnceWhenItsQuestionIsReadAndLeft(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	a := w.Agent(protocol.Claude, "api")
	asker := w.Start("web", "ask", "api", "which port?")
	untilBlocked(w, "web-shell")
	w.Run("shop", "ask", "api", "which host?", "--no-wait").OK()
	a.Hook("Stop") // It has read neither.
	rig.Equal(t, "a notice", w.Run("shop", "recv").OK(), "")
	a.Run("recv").OK()
	for range 2 {
		a.Hook("Stop", `"last_assistant_message":"private thoughts"`)
	}
	rig.Contains(t, asker.Wait().Fails(protocol.Unanswered), "api read m1 and went idle without answering")
	rig.Equal(t, "the notice", shown(w, "m3").Text, "api read m2 and went idle without answering.")
	a.Run("reply", "m1", "8080").OK()
	rig.Contains(t, w.Run("web", "recv").OK(), "8080")
	rig.Lacks(t, w.Run("web", "log").OK(), "private thoughts")
}
