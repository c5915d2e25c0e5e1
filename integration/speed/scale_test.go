package speed

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// addSessions makes n sessions, and gives every tenth an unread message.
func addSessions(w *rig.World, prefix string, n int) {
	sender := w.Client("api", "sender")
	for i := range n {
		name := fmt.Sprint(prefix, i)
		_ = w.Client("web", name).Close()
		if i%10 == 0 {
			_, err := sender.Send(w.T.Context(), name, small)
			rig.Must(w.T, err)
		}
	}
}

func medianOf(n int, once func() time.Duration) time.Duration {
	var all samples
	for range n {
		all = append(all, once())
	}
	return all.median()
}

func BenchmarkSessions(b *testing.B) {
	w := world(b)
	addSessions(w, "c", 2000)
	e, j := emptyProgram(w), jetStream(w)
	j.measure("durable send among 2,000 sessions", "2 J", 2000, sendOnce(w, small))
	e.measure("empty `relayctl recv` among them", "2.9 E", 300, command(w, "web", "recv"))
	e.measure("`relayctl sessions` among them", "", 30, command(w, "web", "sessions"))
	call, _ := mcpServer(w, "api")
	j.measure("`relay_sessions` among them", "", 30, func() time.Duration { return call("sessions", "") })
}

func BenchmarkHistory(b *testing.B) {
	w := world(b, `history_bytes = "2GiB"`)
	w.Client("web", "silent")
	w.Run("api", "send", "silent", "long ago").OK()
	addSessions(w, "c", 1000)
	pump(w, 1_000_000)

	w.Signal(syscall.SIGKILL)
	row("restart after SIGKILL with 1,000,000 messages of history", ms(command(w, "web", "recv")()), "", "1 s")
	inspections := [][]string{{"queues"}, {"sessions"}, {"show", "m500000"}, {"trace", "m500000"}, {"log", "-n", "50"}, {"log", "-n", "50", "--session", "silent"}}
	for _, args := range inspections {
		row(fmt.Sprintf("`relayctl %s` with that history and 1,000 sessions", trim(args)), ms(medianOf(21, command(w, "web", args...))), "", "50 ms")
	}
	settle()
	broker, _ := w.Broker()
	row("private memory once settled", fmt.Sprintf("%.1f MiB", privateMemory(w, broker.PID)), "", "64 MiB")

	ctx, stop := context.WithCancel(b.Context())
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	for i := range 1000 {
		reader := w.Client("web", fmt.Sprint("c", i))
		background.Go(func() {
			_ = reader.Read(ctx, client.RecvOptions{Follow: true}, func(client.Message) error { return nil })
		})
	}
	w.UntilState("c999", protocol.Listening)
	empty, send := baseline{"× an empty broker's", sendOnce(world(b), small)}, sendOnce(w, small)
	empty.measure("a send with that history and 1,000 waiting readers", "1.15", 5000, send)

	searcher := w.Client("web", "")
	background.Go(func() {
		for ctx.Err() == nil {
			if _, err := searcher.Log(ctx, protocol.LogRequest{Last: 1, Grep: "nowhere"}); err != nil && ctx.Err() == nil {
				b.Errorf("searching: %v", err)
				return
			}
		}
	})
	empty.measure("the same while `log --grep` reads the whole history", "", 2000, send)
}

func trim(args []string) string {
	text := fmt.Sprint(args)
	return text[1 : len(text)-1]
}

// BenchmarkSoak runs with the default limits, which the rows must level off within.
func BenchmarkSoak(b *testing.B) {
	const rounds = 10
	w := world(b)
	var halfway [3]float64
	for round := range rounds {
		pump(w, 2_000_000/rounds)
		owner := w.Client("api", "")
		for i := range 20_000 / rounds {
			name := fmt.Sprint("short-", round, "-", i)
			c := w.Client("web", name)
			_, err := owner.Send(b.Context(), name, small)
			rig.Must(b, err)
			drain(w, c)
			_ = c.Close()
			_, err = client.Do(b.Context(), owner, protocol.OpForget, protocol.NameRequest{Name: name})
			rig.Must(b, err)
		}
		_ = owner.Close()
		broker, _ := w.Broker()
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", broker.PID))
		var disk int64
		_ = filepath.Walk(w.Home.Store(), func(_ string, info os.FileInfo, err error) error {
			if err == nil {
				disk += info.Size()
			}
			return nil
		})
		row(fmt.Sprintf("soak, after %d messages and %d sessions", (round+1)*2_000_000/rounds, (round+1)*20_000/rounds),
			fmt.Sprintf("%.0f MiB private", privateMemory(w, broker.PID)), fmt.Sprintf("%d descriptors, %d MiB on disk", len(files), disk>>20), "")
		now := [3]float64{privateMemory(w, broker.PID), float64(len(files)), float64(disk)}
		if round < rounds/2 {
			halfway = now
		}
		for i, what := range []string{"memory", "descriptors", "disk"} {
			if now[i] > 1.25*halfway[i] {
				b.Errorf("%s is still growing: %.0f, from %.0f half way", what, now[i], halfway[i])
			}
		}
	}
}
