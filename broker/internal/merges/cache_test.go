package merges

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"al.essio.dev/pkg/shellescape"
)

func (w *world) fresh(ids ...uint64) {
	for i := range w.trees {
		w.trees[i].Fresh = slices.Contains(ids, w.trees[i].ID)
	}
}

func TestALookLastsUntilHeadOrTheIndexChanges(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.main.create("f", "g")
	a, b := w.fork()
	b.edit("f", 1, "b").edit("g", 1, "b")
	w.fresh()
	w.want(w.check(false))
	a.edit("f", 1, "a")
	w.want(w.check(false))
	w.fresh(1)
	w.want(w.check(false), "1 2 f content 1-1 1-1")

	w.fresh()
	a.create("f").git("add", "f")
	w.want(w.check(false))
	a.edit("g", 1, "a").commit().git("pack-refs", "--all")
	w.want(w.check(false), "1 2 g content 1-1 1-1")
	a.create("g").git("update-ref", "HEAD", "HEAD~")
	a.git("pack-refs", "--all")
	w.want(w.check(false))
}

func TestAFileThatChangedSinceItsLookIsLookedAtAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.main.create("f")
	a, b := w.fork()
	a.edit("f", 1, "a")
	b.edit("f", 1, "b")
	w.want(w.check(false), "1 2 f content 1-1 1-1")
	a.create("f").edit("f", 9, "a")
	b.edit("f", 9, "b")
	w.fresh(2)
	w.want(w.check(false), "1 2 f content 9-9 9-9")
}

func TestGitRunsOnlyForWhatChanged(t *testing.T) {
	w := newWorld(t)
	w.main.create("f", "g", "h")
	a, b := w.fork()
	w.add("c").edit("h", 1, "c")
	a.edit("f", 1, "a")
	b.edit("f", 1, "b")
	program, err := exec.LookPath("git")
	w.must(err)
	bin := dir{w, t.TempDir()}
	bin.script("git", `echo "$1" >>"${0%/*}/log"; exec `+shellescape.Quote(program)+` "$@"`)
	w.checker.env = append(slices.Clone(w.env), "PATH="+bin.path)
	commands := func() string {
		bin.write("log", "")
		w.want(w.check(false), "1 2 f content 1-1 1-1")
		return bin.read("log")
	}
	if ran := commands(); strings.Count(ran, "merge-tree") != 1 {
		t.Errorf("one pair shares a path, but git ran:\n%s", ran)
	}
	w.fresh()
	if ran := commands(); ran != "" {
		t.Errorf("nothing is fresh, but git ran:\n%s", ran)
	}
	w.fresh(1)
	a.edit("g", 1, "a")
	if ran := commands(); strings.Count(ran, "status") != 1 || strings.Contains(ran, "merge") {
		t.Errorf("one worktree changed a path of its own, but git ran:\n%s", ran)
	}
}

func TestWhatIsNoLongerListedIsDropped(t *testing.T) {
	t.Parallel()
	w, other := newWorld(t), newWorld(t)
	other.checker = w.checker
	other.list(other.main.create("f").commit())
	w.main.create("f")
	w.fork()
	wantCopies := func(want int) {
		t.Helper()
		if found, _ := filepath.Glob(filepath.Join(w.checker.scratch, "*", "*", "index")); len(found) != want {
			t.Errorf("the copies of indexes are %q, want %d", found, want)
		}
	}
	w.check(false)
	other.check(false)
	wantCopies(3)
	w.trees = w.trees[:1]
	w.check(false)
	wantCopies(2)
	w.must(os.RemoveAll(other.home))
	w.check(false)
	wantCopies(1)
}

func TestChecksMayRunAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.main.create("f")
	a, b := w.fork()
	a.edit("f", 1, "a")
	b.edit("f", 1, "b", "b")
	slices.Reverse(w.trees)
	var group sync.WaitGroup
	for n := range 4 {
		group.Go(func() {
			report := w.check(n%2 == 0)
			w.want(report, "1 2 f content 1-1 1-2")
			for _, f := range report.Findings {
				clear(f.LinesA) // A report is its caller's own.
			}
		})
	}
	group.Wait()
}
