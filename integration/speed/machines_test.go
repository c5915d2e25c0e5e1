package speed

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// plainHub times one publish to a stream with three replicas, until a consumer on another connection has it.
func plainHub(hub *rig.Hub) func() time.Duration {
	ctx := hub.T.Context()
	connect := func() jetstream.JetStream {
		conn, err := nats.Connect(hub.URL("nats://"))
		rig.Must(hub.T, err)
		hub.T.Cleanup(conn.Close)
		js, err := jetstream.New(conn)
		rig.Must(hub.T, err)
		return js
	}
	sender, receiver, got := connect(), connect(), make(chan time.Time, 1)
	stream, err := receiver.CreateStream(ctx, jetstream.StreamConfig{Name: "PLAIN", Subjects: []string{"plain"}, Replicas: 3})
	rig.Must(hub.T, err)
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "plain"})
	rig.Must(hub.T, err)
	_, err = consumer.Consume(func(m jetstream.Msg) {
		at := time.Now()
		_ = m.DoubleAck(ctx)
		got <- at
	})
	rig.Must(hub.T, err)
	return func() time.Duration {
		began := time.Now()
		_, err := sender.Publish(ctx, "plain", []byte(small))
		rig.Must(hub.T, err)
		return (<-got).Sub(began)
	}
}

// linkedSend times a send until a waiting reader on machine b has it, and then waits for the receipt.
func linkedSend(a, b *rig.World, text string) func() time.Duration {
	name := fmt.Sprint("reader", len(text))
	sender, reader, got := a.Client("api", "sender"), b.Client("web", name), make(chan time.Time, 1)
	ctx, stop := context.WithCancel(b.T.Context())
	b.T.Cleanup(stop)
	go func() {
		_ = reader.Read(ctx, client.RecvOptions{Follow: true}, func(client.Message) error { got <- time.Now(); return nil })
	}()
	return func() time.Duration {
		defer func() { <-time.After(2 * time.Millisecond) }() // The hub settles its acknowledgements.
		began := time.Now()
		_, err := sender.Send(ctx, name+"@b", text, client.UntilRead())
		rig.Must(a.T, err)
		return (<-got).Sub(began)
	}
}

func BenchmarkLink(b *testing.B) {
	hub := rig.NewHub(b, 3).Start()
	here, remote := world(b), world(b)
	here.Link(hub.URL("nats://"), "a")
	remote.Link(hub.URL("nats://"), "b")
	plain, local, linked := baseline{"plain", plainHub(hub)}, sendOnce(here, small), linkedSend(here, remote, small)
	bound := baseline{"× (2 plain + 2 local sends)", func() time.Duration { return 2*plain.once() + 2*local() }}
	row("a plain replicated publish and consume on a hub of three", ms(medianOf(1000, plain.once)), "", "")
	bound.measure("a linked send until the reader has it, 2 brokers", "1", 1500, linked)
	plain.measure("the same, 64 KiB, 2 brokers", "", 200, linkedSend(here, remote, large))
	for i := range 48 {
		world(b).Link(hub.URL("nats://"), fmt.Sprint("m", i))
	}
	bound.measure("the same, 100 B, 50 brokers", "as with 2", 1500, linked)
	row("`relayctl sessions` across them", ms(medianOf(11, func() time.Duration {
		<-time.After(300 * time.Millisecond) // The last list is kept for a moment.
		return command(here, "web", "sessions")()
	})), "", "")
}

func BenchmarkHubDown(b *testing.B) {
	hub, w := rig.NewHub(b, 1).Start(), world(b)
	w.Link(hub.URL("nats://"), "a")
	hub.Nodes[0].Kill()
	_, err := w.Client("api", "").Send(b.Context(), "web@b", small, client.IfPending(protocol.Append))
	rig.Must(b, err)
	baseline{"× an unlinked broker's", sendOnce(world(b), small)}.measure("a local send while the hub is down", "1", 3000, sendOnce(w, small))
}

func BenchmarkContainer(b *testing.B) {
	w := world(b)
	w.Run("api", "socket", "dev", "--path", "../mount/relay.sock").OK()
	flooder, err := client.New(client.Options{Socket: w.Path("mount/relay.sock")})
	rig.Must(b, err)
	defer func() { _ = flooder.Close() }()
	var flooding atomic.Int32
	for range 200 {
		flooding.Add(1)
		go func() {
			defer flooding.Add(-1)
			for err := error(nil); err == nil; {
				_, err = flooder.Sessions(b.Context())
			}
		}()
	}
	defer func() { rig.Equal(b, "callers that flooded to the end", flooding.Load(), 200) }()
	baseline{"× a quiet broker's", sendOnce(world(b), small)}.measure("a local send while a container makes all the requests it can", "", 5000, sendOnce(w, small))
}
