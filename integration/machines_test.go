package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/linking"
)

// hubDelay is how long bytes take to a distant hub, each way.
const hubDelay = 10 * time.Millisecond

// withAndWithoutDelay runs a test twice at once: with a hub nearby, and with a distant one.
func withAndWithoutDelay(t *testing.T, test func(t *testing.T, delay time.Duration)) {
	for _, delay := range []time.Duration{0, hubDelay} {
		t.Run("delay="+delay.String(), func(t *testing.T) {
			t.Parallel()
			test(t, delay)
		})
	}
}

// linked returns worlds whose brokers are linked as "a", "b" and so on. Each has the session web-shell.
func linked(t *testing.T, hub *rig.Hub, n int) (machines []*rig.World) {
	for i := range n {
		w := rig.New(t)
		w.Run("web", "join").OK()
		w.Link(hub.URL("nats://"), string(rune('a'+i)))
		machines = append(machines, w)
	}
	return machines
}

func untilWaiting(w *rig.World, id, why string) {
	w.T.Helper()
	w.Until(id+" waits because "+why, func() bool { return strings.Contains(shown(w, id).Waiting, why) })
}

func TestAcrossALinkTheSenderIsTrueAndReceiptsAreHonest(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		m := linked(t, rig.NewHub(t, 1).Delay(delay).Start(), 2)
		a, b := m[0], m[1]
		rig.Contains(t, a.Run("api", "send", "web@B", "one").OK(), "m1 to web@b is queued")
		a.Run("api", "send", "web@b", "two").Fails(protocol.InFlight)
		a.Run("api", "post", "web@b", "two").OK()
		b.Until("both parts are there", func() bool { return strings.Contains(b.Run("web", "recv", "--peek").OK(), "  | one\n  | two\n") })
		rig.Equal(t, "its state", shown(a, "m1").State, envelope.Queued)
		rig.Contains(t, b.Run("web", "recv").OK(), "from api-shell@a (shell in api)", "hop 1")
		untilMessage(a, "m1", envelope.Delivered)
		b.Run("web", "reply", "m1", "got it").OK()
		rig.Contains(t, a.Run("api", "recv", "--wait").OK(), "from web-shell@b", "hop 2, in reply to m1")
		rig.Equal(t, "its state", shown(a, "m1").State, envelope.Answered)

		a.Run("api", "send", "api-shell@a", "me").Fails(protocol.SelfMessage)
		rig.Contains(t, a.Run("api", "send", "web@bb", "typo").Fails(protocol.UnknownSession), "the machine b?")
		rig.Contains(t, a.Run("api", "send", "nobody@b", "x", "--until-read").Fails(protocol.UnknownSession), "refused by b")
		a.Run("api", "send", "web@a@b", "passed on", "--until-read").Fails(protocol.UnknownSession)
		a.Run("api", "wait", "web@b").Fails(protocol.Usage)
		a.Run("api", "policy", "web@b", "--inbound", "hold").Fails(protocol.Usage)
	})
}

func TestTheRemotePolicyDecidesAndCancelIsARequest(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		m := linked(t, rig.NewHub(t, 1).Delay(delay).Start(), 2)
		a, b := m[0], m[1]
		b.Run("web", "policy", "--inbound", "hold").OK()
		a.Run("api", "send", "web@b", "held").OK()
		untilMessage(a, "m1", envelope.Held)
		a.Run("api", "approve", "m1").Fails(protocol.Usage)
		b.Run("web", "deny", "m1").OK()
		untilMessage(a, "m1", envelope.Denied)

		b.Run("web", "policy", "--inbound", "refuse").OK()
		agent := a.Agent(protocol.Claude, "shop")
		agent.Run("send", "web@b", "refused").OK()
		untilMessage(a, "m2", envelope.Refused)
		rig.Contains(t, agent.Run("recv").OK(), "m2 to web@b was refused by b (refused)")
		a.Run("api", "policy", "shop", "--reach", "repo").OK()
		agent.Run("send", "web@b", "beyond").Fails(protocol.Forbidden)
		rig.Lacks(t, agent.Run("sessions").OK(), "@b")

		b.Run("web", "policy", "--inbound", "accept").OK()
		id := rig.One[client.Message](a.Run("api", "send", "web@b", "withdrawn", "--json")).ID.String()
		rig.Contains(t, a.Run("api", "cancel", id).OK(), "is queued: b is being asked")
		untilMessage(a, id, envelope.Cancelled)

		id = rig.One[client.Message](a.Run("api", "send", "web@b", "too late", "--json")).ID.String()
		reader := b.Client("web", "")
		d, err := reader.Recv(t.Context(), client.RecvOptions{Wait: true})
		rig.Must(t, err)
		rig.Equal(t, "what is read", d.Messages[0].Text, "too late")
		a.Run("api", "cancel", id).OK()
		a.Run("api", "post", "web@b", "joined while it is read").OK()
		rig.Contains(t, b.Run("web", "recv", "--wait").OK(), "  | joined while")
		rig.Equal(t, "its state with one part unacknowledged", shown(a, id).State, envelope.Queued)
		rig.Must(t, reader.Ack(t.Context(), d.Messages...))
		untilMessage(a, id, envelope.Delivered)
	})
}

func TestPartsOfARemoteMessageThatEndDifferentlyEachHaveTheirOwnState(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		m := linked(t, rig.NewHub(t, 1).Delay(delay).Start(), 2)
		a, b := m[0], m[1]
		outcome := func(id string) string { m := shown(a, id); return string(m.State) + ": " + m.Text }
		b.Run("web", "stop").OK()
		a.Run("api", "send", "web@b", "old").OK()
		a.Run("api", "cancel", "m1").OK()
		a.Run("api", "post", "web@b", "new").OK()
		b.Until("the new part is read", func() bool { return strings.Contains(b.Run("web", "recv", "--peek").OK(), "| new") })
		rig.Lacks(t, b.Run("web", "recv").OK(), "| old")
		untilMessage(a, "m1", envelope.Delivered)
		rig.Equal(t, "the parts", outcome("m1")+", "+outcome("m2"), "delivered: new, cancelled: old")

		a.Run("api", "send", "web@b", "first").OK()
		b.Run("web", "recv", "--wait", "--peek").OK()
		b.Run("web", "policy", "--inbound", "refuse").OK()
		a.Run("api", "post", "web@b", "second").OK()
		b.Until("it is refused", func() bool { return strings.Contains(b.Run("web", "log").OK(), "refused") })
		b.Run("web", "recv").OK()
		untilMessage(a, "m3", envelope.Delivered)
		rig.Equal(t, "the parts", outcome("m3")+", "+outcome("m4"), "delivered: first, refused: second")
	})
}

func TestABrokerWhoseNameWasTakenWhileItWasAwayStaysOffTheHub(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		hub := rig.NewHub(t, 1).Delay(delay).Start()
		m, successor := linked(t, hub, 2), rig.New(t)
		m[1].Until("it has announced itself", func() bool { return m[1].Run("web", "doctor").Status == 0 })
		m[1].Run("web", "stop").OK()
		successor.Run("web", "join").OK()
		successor.Link(hub.URL("nats://"), "b")
		m[1].Until("doctor says so", func() bool { return strings.Contains(m[1].Run("web", "doctor").Out, "another broker has linked") })
		for i := range 6 {
			m[0].Run("api", "send", "web@b", fmt.Sprint(i), "--if-pending", "wait").OK()
			successor.Run("web", "recv", "--wait").OK()
		}
		m[0].Run("api", "send", "web@b", "unread", "--if-pending", "wait").OK()
		m[0].Run("api", "link", hub.URL("nats://"), "--machine", "renamed").Fails(protocol.Refused)
	})
}

func TestQuestionsCrossALinkForManyRounds(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		m := linked(t, rig.NewHub(t, 1).Delay(delay).Start(), 2)
		a, b := m[0], m[1]
		b.Start("web", "recv", "--follow", "--exec", `relayctl post "$RELAY_FROM" working >/dev/null && tr a-z A-Z`)
		for i := range 6 {
			rig.Equal(t, "the answer", a.Run("api", "ask", "web@b", fmt.Sprint("round ", i)).OK(), fmt.Sprint("ROUND ", i, "\n"))
			a.Run("api", "recv").OK()
		}
		rig.Equal(t, "the asker's depth", a.Session("api-shell").Depth, 0)

		agent := b.Agent(protocol.Claude, "api")
		asker := a.Start("shop", "ask", "api@b", "which port?")
		b.Until("it is rung", func() bool { return agent.Rings() == 1 })
		agent.Run("recv").OK()
		agent.Hook("Stop")
		asker.Wait().Fails(protocol.Unanswered)

		asker = a.Start("shop", "ask", "api@b", "which host?")
		agent.Run("reply", rig.One[client.Message](agent.Run("recv", "--wait", "--json")).ID.String(), "that one").OK()
		rig.Equal(t, "an answer after the acknowledgement", asker.Wait().OK(), "that one\n")
	})
}

func TestARingOverThreeMachinesStops(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		m := linked(t, rig.NewHub(t, 1).Delay(delay).Start(), 3)
		for hop := range 4 {
			m[hop%3].Run("web", "send", fmt.Sprintf("web@%c", 'a'+(hop+1)%3), "round").OK()
			rig.Contains(t, m[(hop+1)%3].Run("web", "recv", "--wait").OK(), fmt.Sprint("hop ", hop+1))
		}
		m[1].Run("web", "send", "web@c", "round").Fails(protocol.HopLimit)

		// The receiver has the last word, by its own settings.
		m[2].Configure("max_hops = 1", "max_message_bytes = 10")
		m[2].Run("web", "restart").OK()
		m[0].Run("web", "send", "web@c", "deep", "--until-read").Fails(protocol.HopLimit)
		m[0].Run("api", "send", "web@c", "a text that is long", "--until-read").Fails(protocol.TooLarge)
	})
}

func TestListsShowEveryMachineAndMarkWhatIsStale(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		hub := rig.NewHub(t, 1).Delay(delay).Start()
		m := linked(t, hub, 2)
		a, b := m[0], m[1]
		b.Run("api", "send", "web", "a private text").OK()
		b.Run("web", "status", "at work").OK()
		a.Until("b is listed", func() bool { return a.Session("web-shell@b").Status == "at work" })
		rig.Contains(t, a.Run("api", "queues", "web-shell@b").OK(), "m1@b\tapi-shell@b\tweb-shell@b\tqueued")
		rig.Lacks(t, a.Run("api", "queues", "--json").OK()+a.Run("api", "sessions", "--json").OK(), "private", b.Root, "stale")
		term := startTop(a)
		term.press("", `(?s)web-shell@b +away, 1 unread.*m1@b`)
		b.Run("web", "stop").OK()
		term.press("", `\(stale`)

		// The two are never running together.
		a.Run("api", "send", "web@b", "while you were away").OK()
		untilWaiting(a, "m1", "unread on b")
		a.Run("api", "stop").OK()
		b.Until("it has come", func() bool { return strings.Contains(b.Run("web", "recv").OK(), "while you were away") })
		b.Until("the hub has the receipt", func() bool { return rig.One[linking.Link](b.Run("web", "link", "--json")).Unsent == 0 })
		b.Run("web", "stop").OK()
		untilMessage(a, "m1", envelope.Delivered)

		a.Run("api", "doctor").OK()
		hub.Nodes[0].Kill()
		rig.Contains(t, a.Run("api", "doctor").Out, "fail  link", "the hub at nats://127.0.0.1")
		rig.Equal(t, "b is stale", a.Session("web-shell@b").Stale, true)
		a.Until("a list says so", func() bool { return strings.Contains(a.Run("api", "sessions").Err, "the hub does not answer") })
		a.Run("api", "send", "web", "local").OK()
		typo := rig.One[client.Message](a.Run("api", "send", "web@typo", "x", "--json")).ID.String()
		hub.Start()
		a.Until("it can be withdrawn", func() bool { return strings.Contains(a.Run("api", "cancel", typo).OK(), "is cancelled") })
		a.Run("api", "link", "--remove").OK()
		rig.Lacks(t, a.Run("api", "sessions").OK(), "@b")
		rig.Contains(t, a.Run("api", "send", "web@b", "x").Fails(protocol.UnknownSession), "not linked")
	})
}

func TestALinkThatCannotWorkIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		hub := rig.NewHub(t, 1).Delay(delay).Start()
		linked(t, hub, 1)
		w := rig.New(t)
		rig.Contains(t, w.Run("api", "link", "nats://user:secret@hub.invalid", "--machine", "b").Fails(protocol.Usage), "needs TLS")
		rig.Lacks(t, w.Run("api", "link", "nats://user:secret@"+rig.FreeAddress(t), "--machine", "b").Fails(protocol.Unreachable), "secret")
		w.Run("api", "link", hub.URL("nats://"), "--machine", "b.local").Fails(protocol.BadName)
		rig.Contains(t, w.Run("api", "link", hub.URL("nats://"), "--machine", "a").Fails(protocol.BadName), "another broker")
		rig.Contains(t, w.Run("api", "link", rig.NewHub(t, 1, "# no JetStream").Delay(delay).Start().URL("nats://"), "--machine", "b").Fails(protocol.Unreachable), "needs JetStream")
		rig.Equal(t, "the link", w.Run("api", "link").OK(), "not linked\n")
	})
}
