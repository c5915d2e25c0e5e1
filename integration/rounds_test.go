package integration

import (
	"regexp"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// reviewer is an agent that remembers the last message that it read.
type reviewer struct {
	*rig.Tools
	peer, last string
}

var firstID = regexp.MustCompile(`\bm\d+\b`)

func reviewers(w *rig.World) (a, b *reviewer) {
	return &reviewer{Tools: w.Agent(protocol.Claude, "api").Tools(), peer: "web"}, &reviewer{Tools: w.Agent(protocol.Gemini, "web").Tools(), peer: "api"}
}

// tell sends a message with the given arguments, and has the other read it.
func (r *reviewer) tell(other *reviewer, reply, ask bool) string {
	if reply {
		r.Call("send", `"reply_to":%q,"ask":%t,"text":"text"`, r.last, ask)
	} else {
		r.Call("send", `"to":%q,"ask":%t,"text":"text"`, r.peer, ask)
	}
	read := other.Call("read", "")
	other.last = firstID.FindString(read)
	return read
}

func TestSixRoundsOfReviewPassInEveryPattern(t *testing.T) {
	t.Parallel()
	const fresh, reply, plain, ask = false, true, false, true
	for name, round := range map[string]func(a, b *reviewer) string{
		"a fresh question from either side": func(a, b *reviewer) string {
			return b.tell(a, reply, plain) + b.tell(a, fresh, ask) + a.tell(b, reply, plain) + a.tell(b, fresh, ask)
		},
		"an answer, and at once a question": func(a, b *reviewer) string {
			b.Call("send", `"reply_to":%q,"text":"text"`, b.last)
			read := b.tell(a, fresh, ask)
			a.Call("send", `"reply_to":%q,"text":"text"`, a.last)
			return read + a.tell(b, fresh, ask)
		},
		"an answer that asks back":         func(a, b *reviewer) string { return b.tell(a, reply, ask) + a.tell(b, reply, ask) },
		"a question in reply to an answer": func(a, b *reviewer) string { return b.tell(a, reply, plain) + a.tell(b, reply, ask) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			a, b := reviewers(w)
			a.tell(b, fresh, ask)
			for range 6 {
				rig.Lacks(t, round(a, b), "hop")
			}
			traced, logged := rig.Lines[client.Message](w.Run("shop", "trace", b.last, "--json")), rig.Lines[client.Message](w.Run("shop", "log", "-n", "99", "--json"))
			rig.Equal(t, "the messages in the trace", len(traced), len(logged))
		})
	}
}

func TestPastItsRoundsAnAnswerStillArrives(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "max_rounds = 1")
	a, b := reviewers(w)
	a.tell(b, false, true)
	b.tell(a, true, true)
	rig.Contains(t, a.Refused(protocol.RoundLimit, "send", `"reply_to":"m2","ask":true,"wait_seconds":60,"text":"fixed; and now?"`), "Your text was sent, as the answer m4")
	rig.Contains(t, b.Call("read", ""), "message m4 from api", "round_limit", "fixed; and now?")
	rig.Contains(t, w.Run("shop", "inbox").OK(), "relayctl approve m3")
}

func TestTwoAgentsThatAskEachOtherAtOnceLoseNeitherText(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	a, b := reviewers(w)
	first := make(chan string)
	go func() {
		text, _ := a.Try("send", `"to":"web","ask":true,"wait_seconds":60,"text":"first"`)
		first <- text
	}()
	w.Until("api waits", func() bool { return len(w.Session("api").WaitingOn) > 0 })
	rig.Contains(t, b.Call("send", `"to":"api","ask":true,"wait_seconds":60,"text":"second"`), "m2 to api is queued", "without waiting", "relay_read")
	rig.Contains(t, b.Refused(protocol.InFlight, "send", `"to":"api","text":"more"`), "Your text was not sent.", "You have unread mail from")
	rig.Contains(t, b.Call("send", `"to":"api","text":"more","if_pending":"append"`), "You have unread mail from api")
	rig.Contains(t, b.Call("read", ""), "  | first")
	b.Call("send", `"reply_to":"m1","text":"answer"`)
	rig.Contains(t, <-first, "  | answer", "You have unread mail from web")
	rig.Contains(t, a.Call("read", ""), "  | second")
}
