//go:build release

package integration

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/internal/version"
)

// linkedMachine is a linked world, with the relayctl of the release that it runs.
type linkedMachine struct {
	*rig.World
	name, program string
}

// releasedAndCurrent links the machine "old", which runs the last release, and "new".
func releasedAndCurrent(t *testing.T, delay time.Duration) (old, current *linkedMachine) {
	hub := rig.NewHub(t, 1).Delay(delay).Start()
	old, current = &linkedMachine{World: rig.New(t), name: "old"}, &linkedMachine{World: rig.New(t), name: "new"}
	old.program = old.Released("relayctl")
	for _, m := range []*linkedMachine{old, current} {
		m.as("owner", "link", hub.URL("nats://"), "--machine", m.name).OK()
		m.as("reader", "join").OK()
	}
	rig.Equal(t, "the old broker", brokerVersion(old.World), rig.ReleaseVersion)
	return old, current
}

func (m *linkedMachine) start(session string, args ...string) *rig.Process {
	return m.Launch(rig.Cmd{Program: m.program, Dir: "api", Args: append([]string{"--as", session}, args...)})
}

func (m *linkedMachine) as(session string, args ...string) rig.Result {
	m.T.Helper()
	return m.start(session, args...).Wait()
}

// post posts each text to the other machine's reader, and returns the one id that they get.
func (m *linkedMachine) post(session string, to *linkedMachine, texts ...string) (id string) {
	m.T.Helper()
	for i, text := range texts {
		next := rig.One[client.Message](m.as(session, "post", "reader@"+to.name, text, "--json")).ID.String()
		if i > 0 {
			rig.Equal(m.T, "the id of joined text", next, id)
		}
		id = next
	}
	return id
}

// untilEnded waits for a message's state, and checks its text.
func (m *linkedMachine) untilEnded(id string, state envelope.State, text string) {
	m.T.Helper()
	var got client.Message
	m.Until(id+" is "+string(state)+" on "+m.name, func() bool {
		got = rig.One[client.Message](m.as("owner", "show", id, "--json"))
		return got.State == state
	})
	rig.Equal(m.T, "the text of "+id, got.Text, text)
}

// untilUnread waits until the reader's unread mail is exactly this text.
func (m *linkedMachine) untilUnread(text string) {
	m.T.Helper()
	m.Until(m.name+" has the unread text "+text, func() bool {
		var texts []string
		for _, unread := range rig.Lines[client.Message](m.as("reader", "recv", "--peek", "--json")) {
			texts = append(texts, unread.Text)
		}
		return strings.Join(texts, "|") == text
	})
}

// read takes the reader's one message once it has exactly this text, and returns its id.
func (m *linkedMachine) read(text string) string {
	m.T.Helper()
	m.untilUnread(text)
	return rig.One[client.Message](m.as("reader", "recv", "--json")).ID.String()
}

// exchange sends each kind of mail one way. Its senders' names begin with prefix.
func exchange(t *testing.T, from, to *linkedMachine, prefix string) {
	t.Helper()
	reader := "reader@" + to.name
	id := rig.One[client.Message](from.as(prefix+"-send", "send", reader, "plain", "--json")).ID.String()
	to.read("plain")
	from.untilEnded(id, envelope.Delivered, "plain")

	id = from.post(prefix+"-post", to, "one", "twö", "three")
	to.read("one\ntwö\nthree")
	from.untilEnded(id, envelope.Delivered, "one\ntwö\nthree")

	asker := from.start(prefix+"-ask", "ask", reader, "which port?")
	answer := rig.One[client.Message](to.as("reader", "reply", to.read("which port?"), "8080", "--json")).ID.String()
	rig.Equal(t, "the answer", asker.Wait().OK(), "8080\n")
	to.untilEnded(answer, envelope.Delivered, "8080")

	id = from.post(prefix+"-cancel", to, "never", "mind")
	to.untilUnread("never\nmind")
	from.as(prefix+"-cancel", "cancel", id).OK()
	from.untilEnded(id, envelope.Cancelled, "never\nmind")
	to.untilUnread("")
}

func TestReleasedBrokerExchangesMailWithTodays(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		old, current := releasedAndCurrent(t, delay)
		exchange(t, old, current, "out")
		exchange(t, current, old, "back")
		rig.Equal(t, "the old broker", brokerVersion(old.World), rig.ReleaseVersion)
	})
}

func TestReleasedBrokerIsUpgradedWhileJoinedMailIsUnread(t *testing.T) {
	t.Parallel()
	for _, end := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(end.String(), func(t *testing.T) {
			t.Parallel()
			old, current := releasedAndCurrent(t, hubDelay)
			out, in := old.post("poster", current, "out 1", "out 2"), current.post("poster", old, "in 1", "in 2")
			current.untilUnread("out 1\nout 2")
			old.untilUnread("in 1\nin 2")
			withdrawn := old.post("withdrawer", current, "never", "mind")
			current.untilUnread("out 1\nout 2|never\nmind")

			old.Signal(end)
			old.program = ""
			rig.Equal(t, "the upgraded broker", brokerVersion(old.World), version.Version)
			old.as("withdrawer", "cancel", withdrawn).OK()
			old.untilEnded(withdrawn, envelope.Cancelled, "never\nmind")
			rig.Equal(t, "the id", old.post("poster", current, "out 3"), out)
			rig.Equal(t, "the id", current.post("poster", old, "in 3"), in)
			current.read("out 1\nout 2\nout 3")
			old.read("in 1\nin 2\nin 3")
			old.untilEnded(out, envelope.Delivered, "out 1\nout 2\nout 3")
			current.untilEnded(in, envelope.Delivered, "in 1\nin 2\nin 3")
			old.as("owner", "doctor").OK()
		})
	}
}
