package integration

import (
	"context"
	"encoding/json/v2"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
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

var (
	kills     = flag.Int("kills", 10, "how often the crash run kills the broker")
	crashSeed = flag.Uint64("crash-seed", 1, "the seed of the crash run's moments")
)

// ledger accounts for every message of a crash run, by the label that its text begins with.
type ledger struct {
	t               *testing.T
	mu              sync.Mutex
	accepted        map[string]client.ID
	read            map[string]client.ID
	acked           map[client.ID]bool
	titles, results map[client.TaskID]string
}

func (l *ledger) with(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *ledger) saw(m client.Message) {
	label, _, _ := strings.Cut(m.Text, " ")
	l.with(func() {
		if l.acked[m.ID] {
			l.t.Errorf("%s came again after its acknowledgement", m.ID)
		}
		if id, ok := l.read[label]; ok && id != m.ID {
			l.t.Errorf("%s was accepted twice, as %s and %s", label, id, m.ID)
		}
		l.read[label] = m.ID
	})
}

// The broker is killed at random moments, start-up among them. Large texts and
// a small history keep checkpoints and trimming going the whole time. Readers
// are killed too: Go clients between reading and acknowledging, and relayctl anywhere.
func TestNoAcceptedMessageIsLostOrDoubledWhenTheBrokerIsKilled(t *testing.T) {
	t.Parallel()
	const pairs, commandReaders, leads = 20, 4, 3
	w := rig.New(t, "shell_rate = 0", `history_bytes = "2MiB"`)
	l := &ledger{t: t, accepted: map[string]client.ID{}, read: map[string]client.ID{}, acked: map[client.ID]bool{}}
	l.titles, l.results = map[client.TaskID]string{}, map[client.TaskID]string{}
	for i := range pairs {
		w.Client("web", fmt.Sprint("r", i))
	}
	for i := range leads {
		w.Client("api", workerOf(i))
	}
	w.Signal(syscall.SIGTERM)
	w.Env = append(w.Env, "RELAY_SOCKET="+w.Home.Socket())
	broker := w.Launch(rig.Cmd{Program: "relay"})
	w.Until("it serves", func() bool { _, ok := w.Broker(); return ok })

	var sending, reading sync.WaitGroup
	var enough atomic.Bool
	ctx, stopReading := context.WithCancel(t.Context())
	defer reading.Wait()
	defer stopReading()
	for i := range pairs {
		sending.Go(func() { l.send(ctx, w, i, &enough) })
		if i < commandReaders {
			reading.Go(func() { l.readByCommand(ctx, w, i) })
		} else {
			reading.Go(func() { l.readAndDie(ctx, w, i) })
		}
	}
	for i := range 4 {
		sending.Go(func() { l.work(ctx, w, i, enough.Load) })
	}
	for i := range leads {
		sending.Go(func() { l.lead(ctx, w, i, enough.Load) })
	}
	moments := rand.New(rand.NewPCG(*crashSeed, 0))
	for n := range *kills {
		if n%3 == 0 {
			<-time.After(time.Duration(moments.IntN(40_000)) * time.Microsecond) // A moment of start-up.
		} else {
			goal := l.count() + 1 + moments.IntN(400)
			w.Until("more is accepted", func() bool { return l.count() >= goal || t.Failed() })
		}
		broker.Kill()
		rig.Lacks(t, broker.Wait().Err, "DATA RACE", "panic")
		broker = w.Launch(rig.Cmd{Program: "relay"})
	}
	w.Until("the last broker serves", func() bool {
		if broker.Ended() {
			t.Fatal("the last broker has ended:", broker.Wait().Err)
		}
		_, ok := w.Broker()
		return ok
	})
	enough.Store(true)
	sending.Wait()
	w.Until("all is read", func() bool {
		// Nobody reads relay's own notices about the tasks.
		return !slices.ContainsFunc(rig.Lines[client.Message](w.Run("api", "queues", "--json")), func(m client.Message) bool { return m.FromKind != envelope.Relay })
	})
	stopReading()
	reading.Wait()

	for label, id := range l.accepted {
		if l.read[label] != id {
			t.Errorf("%s was accepted as %s, and read as %s", label, id, l.read[label])
		}
	}
	rig.Equal(t, "messages read", len(l.read), len(l.accepted))
	l.checkTasks(w)
	_, err := os.Stat(w.Home.Store() + "/damaged")
	rig.Equal(t, "no damage", os.IsNotExist(err), true)
	t.Logf("%d kills, %d messages and %d tasks accounted for", *kills, len(l.accepted), len(l.titles))
}

func (l *ledger) count() (n int) {
	l.with(func() { n = len(l.accepted) })
	return n
}

func socketClient(w *rig.World, name string) *client.Client {
	c, _ := client.New(client.Options{Socket: w.Home.Socket(), Dir: w.Path("api"), As: name}) // A named socket cannot fail.
	return c
}

func (l *ledger) send(ctx context.Context, w *rig.World, i int, enough *atomic.Bool) {
	c := socketClient(w, fmt.Sprint("s", i))
	defer func() { _ = c.Close() }()
	for n, retrying := 0, false; (retrying || !enough.Load()) && ctx.Err() == nil; {
		label := fmt.Sprintf("%d/%d", i, n)
		receipt, err := c.Send(ctx, fmt.Sprint("r", i), label+" "+strings.Repeat("x", n%8*n%8*900), client.IfPending(protocol.Wait), client.Key(label))
		if retrying = errors.Is(err, client.ErrNotRunning); retrying {
			<-time.After(5 * time.Millisecond)
			continue
		} else if err != nil {
			l.t.Errorf("sending %s: %v", label, err)
			return
		}
		l.with(func() { l.accepted[label] = receipt.ID })
		n++
	}
}

func (l *ledger) readAndDie(ctx context.Context, w *rig.World, i int) {
	for fate := rand.New(rand.NewPCG(*crashSeed, uint64(i))); ctx.Err() == nil; {
		c := socketClient(w, fmt.Sprint("r", i))
		for {
			d, err := c.Recv(ctx, client.RecvOptions{Wait: true})
			for _, m := range d.Messages {
				l.saw(m)
			}
			if err != nil || fate.IntN(20) == 0 || c.Ack(ctx, d.Messages...) != nil {
				break
			}
			l.with(func() { l.acked[d.Messages[0].ID] = true })
		}
		_ = c.Close()
		<-time.After(5 * time.Millisecond)
	}
}

func (l *ledger) readByCommand(ctx context.Context, w *rig.World, i int) {
	for fate := rand.New(rand.NewPCG(*crashSeed, uint64(i))); ctx.Err() == nil; {
		var out strings.Builder
		cmd := w.Command(rig.Cmd{Dir: "web", Args: []string{"recv", "--follow", "--json", "--as", fmt.Sprint("r", i)}, Stdout: &out})
		if err := cmd.Start(); err != nil {
			l.t.Error(err)
			return
		}
		<-time.After(time.Duration(fate.IntN(400)) * time.Millisecond) // The moment of its death.
		_, _ = cmd.Process.Kill(), cmd.Wait()
		for line := range strings.Lines(out.String()) {
			var m client.Message
			if json.Unmarshal([]byte(line), &m) == nil { // A line that was cut short was not acknowledged.
				l.saw(m)
			}
		}
	}
}
