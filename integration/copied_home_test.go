package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// linkedReader links the machines a and b. The session "reader" on b needs no worktree, so a copy of the home has it too.
func linkedReader(t *testing.T, hub *rig.Hub) (a, b *rig.World) {
	m := linked(t, hub, 2)
	m[1].Run(".", "--as", "reader", "join").OK()
	m[1].Run(".", "restart").OK()
	m[1].Until("it is on the hub", func() bool { return m[1].Run(".", "doctor").Status == 0 })
	return m[0], m[1]
}

// copyHome returns a new world with a copy of the link and the store of w.
func copyHome(t *testing.T, w *rig.World) *rig.World {
	other := rig.New(t)
	other.Write(other.Home.Link(), w.Read(w.Home.Link()))
	other.Exec(rig.Cmd{Program: "cp", Args: []string{"-R", w.Home.Store(), other.Home.Store()}}).OK()
	return other
}

// staysOff checks that doctor fails on the broker off, and that the broker on gets all the mail for b.
func staysOff(t *testing.T, a, on, off *rig.World) {
	t.Helper()
	off.Until("doctor says why", func() bool { return strings.Contains(off.Run(".", "doctor").Out, "copy of this home") })
	for i := range 4 {
		a.Run("api", "send", "reader@b", fmt.Sprint("number ", i), "--if-pending", "wait").OK()
		rig.Contains(t, on.Run(".", "--as", "reader", "recv", "--wait").OK(), fmt.Sprint("number ", i))
	}
	rig.Equal(t, "mail at the other", off.Run(".", "--as", "reader", "recv").OK(), "")
	rig.Contains(t, off.Run(".", "doctor").Out, "fail  link")
	on.Run(".", "doctor").OK()
}

func TestACopyOfARunningBrokersHomeStaysOffTheHub(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		hub := rig.NewHub(t, 1).Delay(delay).Start()
		a, original := linkedReader(t, hub)
		copied := copyHome(t, original)
		staysOff(t, a, original, copied)
		rig.Contains(t, copied.Run(".", "link", hub.URL("nats://"), "--machine", "b").Fails(protocol.BadName), "another broker")

		// It does not step in while the original is away.
		original.Run(".", "stop").OK()
		copied.Until("it has given up", func() bool { return strings.Contains(copied.Run(".", "doctor").Out, "linked again") })
		copied.Run(".", "restart").OK()
		rig.Contains(t, copied.Run(".", "doctor").Out, "fail  link")
		staysOff(t, a, original, copied)

		// Under a name of its own it works, and the original keeps its name.
		copied.Link(hub.URL("nats://"), "c")
		for machine, w := range map[string]*rig.World{"b": original, "c": copied} {
			a.Run("api", "send", "reader@"+machine, "for "+machine, "--if-pending", "wait").OK()
			rig.Contains(t, w.Run(".", "--as", "reader", "recv", "--wait").OK(), "for "+machine)
		}
	})
}

func TestACopyThatStartsFirstKeepsTheName(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		hub := rig.NewHub(t, 1).Delay(delay).Start()
		a, original := linkedReader(t, hub)
		original.Run(".", "stop").OK()
		copied := copyHome(t, original)
		copied.Until("it is on the hub", func() bool { return copied.Run(".", "doctor").Status == 0 })
		staysOff(t, a, copied, original)
		copied.Run(".", "stop").OK()
		original.Run(".", "restart").OK()
		staysOff(t, a, copied, original)

		copied.Run(".", "stop").OK()
		original.Link(hub.URL("nats://"), "b")
		staysOff(t, a, original, copied)
	})
}

func TestOfTwoCopiesThatStartTogetherOneGetsTheName(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		a, original := linkedReader(t, rig.NewHub(t, 1).Delay(delay).Start())
		original.Run(".", "stop").OK()
		on, off := copyHome(t, original), copyHome(t, original)
		for _, start := range []*rig.Process{on.Start(".", "link"), off.Start(".", "link")} {
			start.Wait()
		}
		a.Until("one is on the hub", func() bool {
			on, off = off, on
			return on.Run(".", "doctor").Status == 0
		})
		staysOff(t, a, on, off)
	})
}

func TestABrokerThatWasCutOffYieldsToTheCopyThatTookOver(t *testing.T) {
	t.Parallel()
	hub := rig.NewHub(t, 1).Delay(hubDelay).Start()
	a, original := linkedReader(t, hub)
	copied, cable := copyHome(t, original), hub.Cable()
	original.Link(cable.URL, "b")
	cable.CutAfter(0)
	original.Until("it is cut off", func() bool { return original.Run(".", "doctor").Status != 0 })
	copied.Until("it has taken over", func() bool { return copied.Run(".", "doctor").Status == 0 })
	cable.Mend()
	staysOff(t, a, copied, original)
}

func TestABrokerThatCrashedHasItsNameBackAtOnce(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		a, b := linkedReader(t, rig.NewHub(t, 1).Delay(delay).Start())
		b.Signal(syscall.SIGKILL)
		a.Run("api", "send", "reader@b", "after the crash").OK()
		rig.Contains(t, b.Run(".", "--as", "reader", "recv", "--wait").OK(), "after the crash")
		rig.Lacks(t, b.Read(b.Home.Log()), "copy of this home")
	})
}
