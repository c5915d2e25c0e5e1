package integration

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestAMessageWhoseTransferIsCutIsQueuedMeanwhileAndArrivesOnce(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		hub := rig.NewHub(t, 3).Delay(delay).Start()
		a, b, text := rig.New(t), rig.New(t), strings.Repeat("0123456789", 6000)
		cables := []*rig.Cable{hub.Cable(), hub.Cable()}
		a.Link(cables[0].URL, "a")
		b.Link(cables[1].URL, "b")
		b.Run("web", "join").OK()
		for i, cable := range cables { // On its way to the hub, and then from it.
			cable.CutAfter(30_000)
			id := rig.One[client.Message](a.Run("api", "send", "web@b", fmt.Sprint(i, text), "--json")).ID.String()
			a.Until("the cable is cut", cable.IsCut)
			rig.Equal(t, "what has arrived", b.Run("web", "recv").OK(), "")
			rig.Equal(t, "its state", shown(a, id).State, envelope.Queued)
			cable.Mend()
			rig.Equal(t, "the text", rig.One[client.Message](b.Run("web", "recv", "--wait", "--json")).Text, fmt.Sprint(i, text))
			untilMessage(a, id, envelope.Delivered)
		}
		rig.Equal(t, "messages on b", len(rig.Lines[client.Message](b.Run("web", "log", "--json"))), 2)
	})
}

// Three machines pass numbered messages round, each in flight on its own, and
// one sender of each also posts lines that join one another.
func TestNothingIsLostOrDoubledWhenBrokersAndHubNodesAreKilled(t *testing.T) {
	t.Parallel()
	withAndWithoutDelay(t, func(t *testing.T, delay time.Duration) {
		const senders = 3
		hub := rig.NewHub(t, 3).Delay(delay).Start()
		var machines []*rig.World
		for i := range 3 {
			w := rig.New(t, "shell_rate = 0")
			w.Link(hub.URL("nats://"), fmt.Sprint("n", i))
			machines = append(machines, w)
		}
		ctx, stop := context.WithCancel(t.Context())
		var sending, reading sync.WaitGroup
		defer reading.Wait()
		defer sending.Wait()
		defer stop()
		var enough atomic.Bool
		var sent, read [3 * senders]atomic.Int64
		readers := make([]*client.Client, len(sent))
		for i := range readers {
			readers[i] = machines[(i+1)%3].Client("web", fmt.Sprint("r", i))
		}
		for i := range sent {
			sender, choice := machines[i%3].Client("api", fmt.Sprint("s", i)), protocol.Wait
			sending.Go(func() {
				for !enough.Load() {
					if choice = protocol.Wait; i < 3 && sent[i].Load()%5 != 0 {
						choice = protocol.Append
					}
					if _, err := sender.Send(ctx, fmt.Sprintf("r%d@n%d", i, (i+1)%3), fmt.Sprint(sent[i].Load()), client.IfPending(choice)); err != nil {
						t.Errorf("sending: %v", err)
						return
					}
					sent[i].Add(1)
				}
			})
			reading.Go(func() { countLines(ctx, t, readers[i], &read[i]) })
		}
		progress := func() {
			for i := range read {
				goal := read[i].Load() + 6
				hub.Until(fmt.Sprint("more has reached r", i), func() bool { return read[i].Load() >= goal || t.Failed() })
			}
		}
		rounds := max(3, *kills/10)
		if delay > 0 { // Each round takes longer, and this is the slowest test.
			rounds /= 3
		}
		for n := range rounds {
			progress()
			machines[n%3].Signal(syscall.SIGKILL)
			progress()
			hub.Nodes[n%3].Kill()
			progress()
			hub.Start()
		}
		enough.Store(true)
		sending.Wait()
		total := int64(0)
		for i := range sent {
			hub.Until("all is read", func() bool { return read[i].Load() == sent[i].Load() || t.Failed() })
			total += sent[i].Load()
		}
		for _, w := range machines {
			w.Until("every receipt is back", func() bool { return w.Run("api", "queues").OK() == "" })
			rig.Lacks(t, w.Run("api", "log", "-n", "1000000").OK(), "refused")
		}
		t.Logf("%d texts accounted for", total)
	})
}

// countLines reads lines that must count up from 0. Only a message that was not acknowledged may come again.
func countLines(ctx context.Context, t *testing.T, c *client.Client, count *atomic.Int64) {
	taken := map[client.ID]int{}
	_ = c.Read(ctx, client.RecvOptions{Follow: true}, func(m client.Message) error {
		lines := strings.Split(m.Text, "\n")
		for _, line := range lines[taken[m.ID]:] {
			if want := fmt.Sprint(count.Add(1) - 1); line != want {
				t.Errorf("%s from %s has %s where %s is due", m.ID, m.From, line, want)
			}
		}
		taken[m.ID] = len(lines)
		return nil
	})
}
