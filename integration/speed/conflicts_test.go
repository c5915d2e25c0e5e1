package speed

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/conflict"
)

var files = flag.Int("files", 12_000, "how many files each worktree of BenchmarkConflicts has")

// worktrees includes the main one, and api and web, which every world has.
const worktrees = 20

// sharedFile has three lines for each worktree. Text replaces one of them.
func sharedFile(line int, text string) string {
	lines := make([]string, 3*worktrees)
	for n := range lines {
		lines[n] = fmt.Sprint("line ", n)
	}
	lines[line] = text
	return strings.Join(lines, "\n") + "\n"
}

// largeRepository gives each worktree the same files, a commit of its own, a new file, and an edit to its own line of one shared file.
func largeRepository(w *rig.World) {
	name := func(n int) string { return fmt.Sprintf("part%d/package%d/file%d.go", n/600, n/20, n) }
	w.Git("shop", "config", "core.trustctime", "false") // The files are hard links, and making a link changes a file's ctime.
	w.Git("shop", "config", "gc.auto", "0")
	for n := range *files {
		w.Write("shop/"+name(n), fmt.Sprintln("// file", n, small))
		rig.Must(w.T, os.Chtimes(w.Path("shop/"+name(n)), time.Time{}, time.Unix(1e9, 0)))
	}
	w.Write("shop/shared", sharedFile(0, "line 0"))
	w.Git("shop", "add", ".")
	w.Git("shop", "commit", "-qm", "files")
	w.Git("shop", "gc", "-q")
	for i := 1; i < worktrees; i++ {
		dir := map[int]string{1: "api", 2: "web"}[i]
		if dir == "" {
			dir = fmt.Sprint("w", i)
			w.Git("shop", "worktree", "add", "-q", "--no-checkout", "../"+dir)
		}
		w.Git(dir, "reset", "-q", "--soft", "main")
		for n := range *files {
			if n%20 == 0 {
				rig.Must(w.T, os.MkdirAll(filepath.Dir(w.Path(dir+"/"+name(n))), 0o700))
			}
			rig.Must(w.T, os.Link(w.Path("shop/"+name(n)), w.Path(dir+"/"+name(n))))
		}
		w.Write("shop/.git/worktrees/"+dir+"/index", w.Read("shop/.git/index"))
		w.Write(dir+"/committed-"+dir, dir)
		w.Git(dir, "add", "committed-"+dir)
		w.Git(dir, "commit", "-qm", dir)
		w.Write(dir+"/draft-"+dir, dir)
		w.Write(dir+"/shared", sharedFile(3*i, dir))
	}
}

// cpuWithChildren adds to cpu the time of the children that have ended, which Linux counts in hundredths of a second.
func cpuWithChildren(w *rig.World, pid int) time.Duration {
	const childUser, childSystem = 13, 14 // Among the fields after the program's name.
	_, rest, _ := strings.CutLast(w.Read(fmt.Sprintf("/proc/%d/stat", pid)), ")")
	total, fields := cpu(w, pid), strings.Fields(rest)
	for _, field := range []int{childUser, childSystem} {
		ticks, err := strconv.Atoi(fields[field])
		rig.Must(w.T, err)
		total += time.Duration(ticks) * 10 * time.Millisecond
	}
	return total
}

func BenchmarkConflicts(b *testing.B) {
	w := world(b)
	largeRepository(w)
	size := fmt.Sprintf("%d worktrees of %d files", worktrees, *files)
	agent, owner := w.Agent(protocol.Claude, "api"), w.Client("shop", "")
	broker, _ := w.Broker()

	cold := timed(func() { rig.Equal(b, "conflicts at the start", w.Run("shop", "conflicts").OK(), "") })
	row("the first `relayctl conflicts`, "+size, ms(cold), "", "")
	emptyProgram(w).measure("`relayctl conflicts` on a warm broker", "1 s", 10, command(w, "shop", "conflicts"))

	// Each turn makes or resolves a conflict with web, which shows when its check has ended. The broker's time includes the asking.
	var used, delays samples
	for turn := range 10 {
		<-time.After(2500 * time.Millisecond) // The broker rests between two checks.
		clashes, line := turn%2 == 0, 3
		if clashes {
			line = 6
		}
		w.Write("api/shared", sharedFile(line, fmt.Sprint("turn ", turn)))
		before := cpuWithChildren(w, broker.PID)
		delays = append(delays, timed(func() {
			agent.Hook("Stop")
			w.Until("the check has ended", func() bool {
				<-time.After(50 * time.Millisecond)
				return (w.Session("api").Conflicts != nil) == clashes
			})
		}))
		used = append(used, cpuWithChildren(w, broker.PID)-before)
	}
	row("processor time of the broker and its git, for one changed worktree", ms(used.median()), "", "300 ms")
	row("from the end of that turn until the conflict is shown", ms(delays.median()), "", "10 s")

	send := sendOnce(w, small)
	var during, without samples
	for range 10 {
		done := make(chan error, 1)
		go func() {
			_, err := owner.Conflicts(b.Context(), conflict.Request{})
			done <- err
		}()
		for len(done) == 0 {
			during = append(during, send())
		}
		rig.Must(b, <-done)
		for len(without) < len(during) {
			without = append(without, send())
		}
	}
	sends := baseline{name: "sends"}
	sends.print("a send while every worktree is checked", "1 send", during.median(), without.median())
	sends.print("the same, 99th percentile", "", during.at(0.99), without.at(0.99))
}
