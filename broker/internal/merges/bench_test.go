package merges

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

var benchFiles = flag.Int("files", 12_000, "how many files each worktree of the benchmark has")

// BenchmarkCheck has 20 worktrees. Each has three commits and five uncommitted files.
// All change different lines of one file, and every fourth changes the same line of another.
func BenchmarkCheck(b *testing.B) {
	w := newWorld(b)
	name := func(n int) string { return fmt.Sprintf("part%d/package%d/file%d.go", n/600, n/20, n) }
	// The worktrees' files are hard links, and making a link changes a file's ctime.
	w.main.git("config", "core.trustctime", "false")
	w.main.git("config", "gc.auto", "0")
	for n := range *benchFiles {
		w.main.create(name(n))
		w.must(os.Chtimes(w.main.file(name(n)), time.Time{}, time.Unix(1e9, 0)))
	}
	w.main.write("everyone", text("one")+text("two")+text("three")).create("some").commit().git("gc", "-q")
	var dirs []dir
	for i := range 20 {
		d := w.at(fmt.Sprint("w", i))
		w.main.git("worktree", "add", "-q", "--no-checkout", w.list(d).path)
		for n := range *benchFiles {
			if n%20 == 0 {
				w.must(os.MkdirAll(filepath.Dir(d.file(name(n))), 0o755))
			}
			w.must(os.Link(w.main.file(name(n)), d.file(name(n))))
		}
		w.main.write(fmt.Sprintf(".git/worktrees/w%d/index", i), w.main.read(".git/index"))
		d.write("everyone", w.main.read("everyone")).create("some")
		change := func(n int) dir { return d.remove(name(n)).create(name(n)).edit(name(n), 1, d.path) }
		for n := range 3 {
			change(500*i + 30*n).create(fmt.Sprint("new", i, n)).commit()
		}
		change(500*i+100).remove(name(500*i+101)).create(fmt.Sprint("part0/draft", i)).edit("everyone", 3*i+1, d.path)
		if change(500*i + 102); i%4 == 0 {
			d.edit("some", 5, d.path)
		}
		dirs = append(dirs, d)
	}

	edits := 0
	edit := func(d dir) {
		edits++
		d.edit("everyone", 1, fmt.Sprint("edit ", edits))
	}
	for _, c := range []struct {
		name    string
		before  func()
		overlap bool
	}{
		{"Cold", func() { w.checker.Close(); w.checker = New(w.checker.scratch, w.env) }, false},
		{"NoneFresh", func() { w.fresh() }, false},
		{"OneChanged", func() { w.fresh(1); edit(dirs[0]) }, false},
		{"OneCommitted", func() { w.fresh(1); edit(dirs[0]); dirs[0].commit() }, false},
		{"AllFresh", w.allFresh, false},
		{"AllFreshOverlap", w.allFresh, true},
	} {
		b.Run(c.name, func(b *testing.B) {
			w.check(c.overlap)
			var used time.Duration
			for b.Loop() {
				b.StopTimer()
				c.before()
				start := processorTime(b)
				b.StartTimer()
				report := w.check(c.overlap)
				used += processorTime(b) - start
				if len(report.Unchecked) > 0 || !c.overlap && len(report.Findings) != 10 {
					b.Fatalf("five worktrees clash, but the report is %+v", report)
				}
			}
			b.ReportMetric(used.Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
}

func (w *world) allFresh() {
	for i := range w.trees {
		w.trees[i].Fresh = true
	}
}

// processorTime is what this process and its finished children have used.
func processorTime(b *testing.B) (used time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		if err := syscall.Getrusage(who, &usage); err != nil {
			b.Fatal(err)
		}
		used += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return used
}
