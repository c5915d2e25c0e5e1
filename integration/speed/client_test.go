package speed

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// sendOnce times one durable send, and then empties the slot.
func sendOnce(w *rig.World, text string) func() time.Duration {
	sender, reader := w.Client("api", "sender"), w.Client("web", "reader")
	return func() time.Duration {
		defer drain(w, reader)
		return timed(func() {
			_, err := sender.Send(w.T.Context(), "reader", text)
			rig.Must(w.T, err)
		})
	}
}

func BenchmarkClient(b *testing.B) {
	w := world(b)
	j := jetStream(w)
	sends, unit := j.measure("durable send on an open connection, 100 B", "2 J", 5000, sendOnce(w, small))
	j.print("the same, 99th percentile", "5 J", sends.at(0.99), unit.median())
	j.measure("durable send on an open connection, 64 KiB", "", 500, sendOnce(w, large))

	asker, worker := w.Client("api", "asker"), w.Client("web", "worker")
	j.measure("empty `Recv`", "", 2000, func() time.Duration { return timed(func() { drain(w, asker) }) })
	ctx, stop := context.WithCancel(b.Context())
	var working sync.WaitGroup
	working.Go(func() {
		_ = worker.Read(ctx, client.RecvOptions{Follow: true}, func(m client.Message) error {
			_, err := worker.Reply(ctx, m.ID, small)
			return err
		})
	})
	j.measure("`Ask`, answered and acknowledged", "", 2000, func() time.Duration {
		return timed(func() {
			_, err := asker.Ask(ctx, "worker", small)
			rig.Must(b, err)
		})
	})
	stop()
	working.Wait()
}

// pump has 64 pairs pass total messages, each sent, delivered and acknowledged.
func pump(w *rig.World, total int64) time.Duration {
	const pairs = 64
	ctx, stop := context.WithCancel(w.T.Context())
	var clients sync.WaitGroup
	var sent, read atomic.Int64
	var work []func()
	for i := range pairs {
		to := fmt.Sprint("r", i)
		sender, reader := w.Client("api", fmt.Sprint("s", i)), w.Client("web", to)
		work = append(work, func() {
			for sent.Add(1) <= total {
				if _, err := sender.Send(w.T.Context(), to, small, client.IfPending(protocol.Wait)); err != nil {
					w.T.Error(err)
					stop()
					return
				}
			}
			_ = sender.Close()
		}, func() {
			_ = reader.Read(ctx, client.RecvOptions{Follow: true}, func(client.Message) error {
				if read.Add(1) == total {
					stop()
				}
				return nil
			})
			_ = reader.Close()
		})
	}
	defer stop()
	return timed(func() {
		for _, f := range work {
			clients.Go(f)
		}
		clients.Wait()
	})
}

func BenchmarkThroughput(b *testing.B) {
	const total = 50000
	w := world(b)
	j := jetStream(w)
	_, unit := j.beside(2000, func() time.Duration { return 0 })
	each := pump(w, total) / total
	row("64 pairs: sent, delivered and acknowledged", fmt.Sprintf("%d a second", time.Second/each),
		fmt.Sprintf("%.2f per J (%s)", float64(unit.median())/float64(each), ms(unit.median())), "2 per J")
}
