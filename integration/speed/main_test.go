// Package speed measures relay beside baselines from the same run:
//
//	go test ./integration/speed -bench . -benchtime 1x -timeout 1h
package speed

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/relay/relay/integration/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

var (
	small = strings.Repeat("0123456789", 10)
	large = strings.Repeat("if err != nil { return \"caf\u00e9\" }\n", 1985)
)

// world has no rate limits, since a benchmark is a runaway by design.
func world(b *testing.B, settings ...string) *rig.World {
	return rig.New(b, append(settings, "shell_rate = 0", "agent_rate = 0", "allowance = 100000000")...)
}

type samples []time.Duration

func (s samples) at(fraction float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(float64(len(s)-1)*fraction)]
}

func (s samples) median() time.Duration { return s.at(0.5) }

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

// A baseline is measured in turns with its subject, so both meet the same noise.
type baseline struct {
	name string
	once func() time.Duration
}

func (base baseline) beside(n int, once func() time.Duration) (subject, unit samples) {
	for i := -n / 10; i < n; i++ {
		if s, u := once(), base.once(); i >= 0 { // The first tenth warms up.
			subject, unit = append(subject, s), append(unit, u)
		}
	}
	return subject, unit
}

// measure prints the median of once, as a multiple of the baseline.
func (base baseline) measure(what, target string, n int, once func() time.Duration) (subject, unit samples) {
	subject, unit = base.beside(n, once)
	base.print(what, target, subject.median(), unit.median())
	return subject, unit
}

func (base baseline) print(what, target string, subject, unit time.Duration) {
	row(what, ms(subject), fmt.Sprintf("%.2f %s (%s)", float64(subject)/float64(unit), base.name, ms(unit)), target)
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func ms(d time.Duration) string {
	return strconv.FormatFloat(float64(d)/float64(time.Millisecond), 'f', max(0, 3-len(strconv.Itoa(int(d/time.Millisecond)))), 64) + " ms"
}

// process times a program from its start to its end, with its output discarded.
func process(w *rig.World, c rig.Cmd) time.Duration {
	cmd := w.Command(c)
	return timed(func() { rig.Must(w.T, cmd.Run()) })
}

// emptyProgram is the baseline E.
func emptyProgram(w *rig.World) baseline {
	rig.Must(w.T, rig.Build(false, "integration/speed/empty"))
	return baseline{"E", func() time.Duration { return process(w, rig.Cmd{Program: filepath.Join(rig.Bin, "empty")}) }}
}

// jetStream is the baseline J: one in-process publish that is synced.
func jetStream(w *rig.World) baseline {
	s, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, SyncAlways: true, StoreDir: w.Path("baseline")})
	rig.Must(w.T, err)
	s.Start()
	w.T.Cleanup(s.Shutdown)
	conn, err := nats.Connect("", nats.InProcessServer(s))
	rig.Must(w.T, err)
	w.T.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	rig.Must(w.T, err)
	_, err = js.CreateStream(w.T.Context(), jetstream.StreamConfig{Name: "J", Subjects: []string{"j"}})
	rig.Must(w.T, err)
	return baseline{"J", func() time.Duration {
		return timed(func() {
			_, err := js.Publish(w.T.Context(), "j", []byte(small))
			rig.Must(w.T, err)
		})
	}}
}

// privateMemory returns a process's private memory in MiB. That leaves out the pages of
// files, such as its program and the archive, which the system takes back when it needs them.
func privateMemory(w *rig.World, pid int) float64 { return memory(w, pid, "RssAnon") }

// memory returns one figure of a process's status, in MiB.
func memory(w *rig.World, pid int, field string) float64 {
	_, rest, _ := strings.Cut(w.Read(fmt.Sprintf("/proc/%d/status", pid)), field+":")
	kib, _ := strconv.Atoi(strings.Fields(rest + " 0")[0])
	return float64(kib) / 1024
}

// cpu returns the time that a process's threads have run.
func cpu(w *rig.World, pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, path := range threads {
		nanos, _ := strconv.Atoi(strings.Fields(w.Read(path) + " 0")[0])
		total += time.Duration(nanos)
	}
	return total
}

// settle lets a process be idle for long enough to give memory back.
func settle() { <-time.After(20 * time.Second) }
