package core

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/mail/send"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

func TestTextIsFromThePersonOnlyIfItsCommandLeadsItsTerminal(t *testing.T) {
	for foreground, want := range map[bool]envelope.Kind{true: envelope.PersonKind, false: envelope.Shell} {
		f, me := newFixture(t), shell("")
		f.join("api")
		me.Foreground = foreground
		if r := must(f, f.ops.Send, me, protocol.SendRequest{To: "api", Text: "hello", Typed: true}); r.FromKind != want {
			t.Errorf("with foreground %t, it is from a %s", foreground, r.FromKind)
		}
	}
}

func TestAlertsWaitThroughARestartUntilThePersonHasBeenNotified(t *testing.T) {
	f := newFixture(t, func(s *config.Settings) { s.Inbound = protocol.InboundHold })
	api := f.join("api")
	f.join("web")
	must(f, f.ops.Send, api, protocol.SendRequest{To: "user", Text: "news"})
	must(f, f.ops.Send, api, protocol.SendRequest{To: "user", Text: "which?", Ask: true})
	must(f, f.ops.Send, api, protocol.SendRequest{To: "web", Text: "when?", Ask: true})
	out := f.TakeOutput()
	if len(out.Alerts) != 3 || out.Alerts[0].Question || !out.Alerts[1].Question || out.Alerts[2].Question {
		t.Fatalf("of these three, only the second is a question for the person: %+v", out.Alerts)
	}
	f.do(func() { f.AlertQueue().Done(out.Alerts[1:2]) })

	next := newFixture(t)
	for _, e := range append(out.Events, f.TakeOutput().Events...) {
		next.Replay(e)
	}
	same := func(a, b alert.Alert) bool { return a.Serial == b.Serial && a.Event == b.Event && a.ID == b.ID }
	if got := next.AlertQueue().Pending(); !slices.EqualFunc(got, []alert.Alert{out.Alerts[0], out.Alerts[2]}, same) {
		t.Errorf("after a restart, these are left: %+v", got)
	}
}

func TestErrorsNameTheUnreadMailAndTheStoppedMessage(t *testing.T) {
	f := newFixture(t, func(s *config.Settings) { s.MaxHops = 1 })
	me, api := f.join("me"), f.agent("api")
	me.Token = 1
	question := must(f, f.ops.Send, me, protocol.SendRequest{To: "api", Text: "which?", Ask: true, Until: protocol.UntilAnswered})
	wait := begin(f, f.ops.Await, me, protocol.AwaitRequest{ID: question.ID, Until: protocol.UntilAnswered})
	f.read(api)
	must(f, f.ops.Send, shell("me"), protocol.SendRequest{To: "api", Text: "more"})
	stopped := protocol.AsError(begin(f, f.ops.Send, api, protocol.SendRequest{To: "me", Text: "this"}).err)
	if stopped.Code != protocol.HopLimit || stopped.UnreadFrom != 1 || !stopped.Kept {
		t.Fatalf("the refusal is %#v", stopped)
	}
	must(f, f.ops.Agent, api, agents.Report{Request: hostevent.Request{Event: hostevent.End}, Process: api.Conn.Ancestry[0]})
	if e := protocol.AsError(wait.err); e.ID != question.ID || e.Logged != stopped.Logged {
		t.Errorf("the asker is told %#v", e)
	}
}

func TestAQuestionToAShellIsClosedByANewerMessage(t *testing.T) {
	f := newFixture(t)
	me, api := f.join("me"), f.join("api")
	question := must(f, f.ops.Send, me, protocol.SendRequest{To: "api", Text: "which?", Ask: true})
	f.read(api)
	must(f, f.ops.Send, me, protocol.SendRequest{To: "api", Text: "never mind"})
	f.after(time.Second)
	if f.Mail.Get(question.ID) != nil {
		t.Error("it is still live, and so cannot be trimmed")
	}
}

func TestTheOwnerCanLookFromAFolderThatIsGone(t *testing.T) {
	f := newFixture(t)
	f.join("api")
	if list := must(f, f.ops.Sessions, call.Internal(), protocol.SessionsRequest{}); len(list.Sessions) != 1 {
		t.Errorf("the list is %+v", list)
	}
}

func TestAStoppedMessageIsSaidToBeKeptOnlyWhileTheInboxHasRoom(t *testing.T) {
	f := newFixture(t, func(s *config.Settings) { s.Allowance = 1 })
	f.join("me")
	api := f.agent("api")
	must(f, f.ops.Send, api, protocol.SendRequest{To: "me", Text: "the last that passes"})
	for n := range send.MaxKept + 1 {
		e := protocol.AsError(begin(f, f.ops.Send, api, protocol.SendRequest{To: "me", Text: fmt.Sprint(n)}).err)
		if e.Code != protocol.AllowanceSpent || e.Kept != (n < send.MaxKept) {
			t.Errorf("after %d stopped messages, the refusal is %#v", n, e)
		}
	}
}
