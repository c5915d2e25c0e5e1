//go:build tools

package integration

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// The store is on a small file system that only the broker's own mount namespace has.
func TestWithAFullDiskSendsFailAndTheBrokerRecoversByItself(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	rig.Must(t, os.MkdirAll(w.Home.Store(), 0o700))
	broker := w.Launch(rig.Cmd{Program: "unshare", Args: []string{"-rm", "sh", "-c", `mount -t tmpfs -o size=16m none "$0" && exec relay`, w.Home.Store()}})
	w.Until("it serves", func() bool { _, ok := w.Broker(); return ok || broker.Ended() })
	w.Client("web", "reader")
	follower := w.Start("web", "recv", "--follow")
	w.UntilState("web-shell", protocol.Listening)
	filler := fmt.Sprintf("/proc/%d/root%s/filler", broker.Process.Pid, w.Home.Store())
	accepted := map[string]bool{}
	for round := range 3 {
		if err := os.WriteFile(filler, make([]byte, 32<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk gave %v", err)
		}
		rig.Must(t, os.Truncate(filler, max(0, int64(len(w.Read(filler)))-int64(round)*100<<10)))
		for n := 0; ; n++ {
			name, began := fmt.Sprintf("s%d-%d", round, n), time.Now()
			r := w.Run("api", "send", "--as", name, "reader", strings.Repeat("x", 30<<10))
			if r.Status != 0 {
				rig.Contains(t, r.Fails(protocol.Storage), "no space left")
				t.Logf("refused after %s", time.Since(began))
				break
			}
			accepted[name] = true
		}
		rig.Contains(t, w.Run("api", "doctor").Out, "fail  round trip")
		rig.Must(t, os.Remove(filler))
		w.Until("it has recovered", func() bool { return w.Run("api", "doctor").Status == 0 })
	}
	w.Run("api", "send", "web", "after the recovery").OK()
	follower.UntilPrinted("after the recovery")
	count := len(accepted)
	for _, m := range rig.Lines[client.Message](w.Run("web", "recv", "--as", "reader", "--json")) {
		delete(accepted, m.From)
	}
	if len(accepted) > 0 || count == 0 || broker.Ended() {
		t.Fatalf("of %d accepted messages, these were lost: %v", count, accepted)
	}
}

// A kill cannot show a missing sync, since the page cache outlives it.
func TestWithStraceTheSyncComesBeforeTheAnswer(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	tracer := w.Launch(rig.Cmd{Program: "strace", Args: []string{"-f", "-y", "-s", "5000", "-o", "trace", "-e", "trace=write,pwrite64,writev,fsync,fdatasync", "relay"}})
	w.Until("it serves", func() bool { _, ok := w.Broker(); return ok })
	const sends = 20
	for i := 1; i <= sends; i++ {
		if i == 2 {
			w.UntilJournaling("web", "r1") // The first message went straight to the archive.
		}
		w.Client("web", fmt.Sprint("r", i))
		w.Run("api", "send", fmt.Sprint("r", i), fmt.Sprintf("proof-%d.", i)).OK()
	}
	w.Signal(syscall.SIGTERM)
	tracer.Wait()

	// Follow each text from its write, through a finished sync of that file, to its receipt.
	// The archive's pages also have earlier texts, so only the first write of each counts.
	write := regexp.MustCompile(`^\d+ +p?write\w*\(\d+<([^>]*/store/[^>]*)>.*proof-(\d+)\.`)
	sync := regexp.MustCompile(`^(\d+) +f(?:data)?sync\(\d+<([^>]*)>`)
	receipt := regexp.MustCompile(`<(?:socket|UNIX).*result\\":{\\"id\\":\\"m(\d+)\\"`)
	var file, written, synced string
	syncing, seen, answers := map[string]string{}, map[string]bool{}, 0
	for line := range strings.Lines(w.Read("trace")) {
		thread := strings.Fields(line)[0]
		if m := write.FindStringSubmatch(line); m != nil && !seen[m[2]] {
			file, written, seen[m[2]] = m[1], m[2], true
		} else if m := sync.FindStringSubmatch(line); m != nil && m[2] == file {
			syncing[thread] = written
		} else if m := receipt.FindStringSubmatch(line); m != nil {
			rig.Equal(t, "the last message synced before a receipt", synced, m[1])
			answers++
		}
		if id := syncing[thread]; id != "" && strings.HasSuffix(line, " = 0\n") {
			synced, syncing[thread] = id, ""
		}
	}
	rig.Equal(t, "receipts seen", answers, sends)
}

// syncsFor starts a broker, runs one command, kills the broker, and returns the syncs that it made.
func syncsFor(w *rig.World, args ...string) []string {
	tracer := w.Launch(rig.Cmd{Program: "strace", Args: []string{"-f", "-y", "-o", "trace", "-e", "trace=fsync,fdatasync,openat", "relay"}})
	w.Until("it serves", func() bool { _, ok := w.Broker(); return ok })
	w.Run("api", args...).OK()
	w.Signal(syscall.SIGKILL)
	tracer.Wait()
	return regexp.MustCompile(`f(data)?sync\(.*|openat\(.*O_D?SYNC.*`).FindAllString(w.Read("trace"), -1)
}

func TestWithStraceAFirstAnswerWaitsForFewSyncs(t *testing.T) {
	t.Parallel()
	used := func(end syscall.Signal) func(*rig.World) {
		return func(w *rig.World) {
			w.UntilJournaling("api", "")
			w.Signal(end)
		}
	}
	for store, c := range map[string]struct {
		prepare    func(*rig.World)
		recv, send int
	}{
		"new":     {func(*rig.World) {}, 8, 8},
		"stopped": {used(syscall.SIGTERM), 1, 2},
		"killed":  {used(syscall.SIGKILL), 8, 10}, // One of these is made only if the archive has to grow.
		"stopped after one command": {func(w *rig.World) {
			w.Run("api", "join").OK()
			w.Signal(syscall.SIGTERM)
		}, 1, 2},
	} {
		for command, most := range map[string]int{"recv": c.recv, "send web hello": c.send} {
			t.Run(store+" "+command, func(t *testing.T) {
				t.Parallel()
				w := rig.New(t)
				c.prepare(w)
				syncs := syncsFor(w, strings.Fields(command)...)
				t.Logf("%d syncs:\n%s", len(syncs), strings.Join(syncs, "\n"))
				if len(syncs) == 0 || len(syncs) > most {
					t.Errorf("there should be from 1 to %d", most)
				}
			})
		}
	}
}
