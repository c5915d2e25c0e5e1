package merges

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/relay/relay/broker/internal/merges/git"
	"github.com/relay/relay/broker/internal/merges/plan"
)

func TestOneWorktreesTroubleLeavesTheOthersChecked(t *testing.T) {
	t.Parallel()
	fails := func(args ...string) func(dir) {
		return func(c dir) { _, _ = c.edit("f", 1, "c").commit().try(args...) }
	}
	for why, trouble := range map[string]func(c dir){
		"it is in the middle of a merge":       fails("merge", "a"),
		"it is in the middle of a rebase":      fails("rebase", "a"),
		"it is in the middle of a cherry-pick": fails("cherry-pick", "a"),
		"it has unresolved conflicts of its own": func(c dir) {
			c.edit("f", 1, "stashed").git("stash")
			fails("stash", "pop")(c)
		},
		"it has no commit yet":             func(c dir) { c.git("switch", "-q", "--orphan", "new") },
		"its files are not checked out":    func(c dir) { c.main.remove(".git/worktrees/c/index") },
		"its folder is missing":            func(c dir) { c.remove("") },
		"it is not a git worktree":         func(c dir) { c.remove(".git") },
		"it belongs to another repository": func(c dir) { c.remove(".git").git("init", "-q") },
		`git status failed with "fatal: index file corrupt"`: func(c dir) {
			c.main.write(".git/worktrees/c/index", strings.Repeat("garbage", 20))
		},
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.main.create("f")
			a, b := w.fork()
			a.edit("f", 1, "a").commit()
			b.edit("f", 1, "b")
			trouble(w.add("c"))
			w.want(w.check(false), "1 2 f content 1-1 1-1", "3 0: "+why)
		})
	}
}

func TestHistoriesWithNoSharedCommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.main.create("f")
	a, b := w.fork()
	a.edit("f", 1, "a").commit()
	b.edit("f", 1, "b").commit()
	w.add("c").git("switch", "-q", "--orphan", "new")
	w.at("c").commit()
	w.want(w.check(false), "1 2 f content 1-1 1-1", "1 3: their histories are unrelated", "2 3: their histories are unrelated")

	w.at("").git("clone", "-q", "--depth=1", "--no-single-branch", "--no-local", "--branch=a", w.main.path, "shallow")
	w.trees = nil
	w.list(w.at("shallow")).git("worktree", "add", "-q", w.list(w.at("shallow-b")).path, "b")
	w.want(w.check(false), "1 2: the clone is too shallow to have a commit that they share")
	w.at("shallow").git("fetch", "-q", "--deepen=1")
	w.want(w.check(false), "1 2 f content 1-1 1-1")
}

func TestSubmodules(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	sub := w.at("sub").create("s")
	sub.git("init", "-q")
	w.main.git("submodule", "add", "-q", sub.commit().path, "sub")
	a, b := w.fork()
	a.git("submodule", "update", "-q", "--init")
	b.git("submodule", "update", "-q", "--init")
	subA, subB := w.at("a/sub"), w.at("b/sub")
	subA.edit("s", 1, "a").commit()
	subB.edit("s", 1, "b")
	w.want(w.check(false))
	subB.commit()
	w.want(w.harmlessly(), "1 2 sub submodule - -")

	subB.git("fetch", "-q", subA.path)
	subB.git("merge", "-q", "--no-edit", "--strategy=ours", "FETCH_HEAD")
	w.want(w.check(true), "1 2 sub overlap - -")

	subA.commit()
	a.commit().git("submodule", "deinit", "-q", "-f", "sub")
	w.want(w.check(false), "1 2 sub: it is a submodule, and its commits are not here to compare")
}

func TestNestedRepositories(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.main.create("f")
	w.fork()
	for _, name := range []string{"a/both", "b/both", "a/empty", "b/empty", "a/alone"} {
		w.at(name).write("x", name).git("init", "-q")
	}
	w.at("a/both").commit()
	w.at("b/both").commit()
	w.want(w.harmlessly(), "1 2 both submodule - -", "1 2 empty: it is a nested repository with no commit that could be merged")
}

func TestHugeFilesAreNotRead(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.main.create("f", "committed", "dirty")
	a, b := w.fork()
	w.must(os.Truncate(a.file("committed"), git.MaxFile+1))
	a.commit().create("alone").edit("f", 1, "a")
	for _, name := range []string{"dirty", "alone"} {
		w.must(os.Truncate(a.file(name), 1<<36))
	}
	b.edit("f", 1, "b").edit("committed", 1, "b").edit("dirty", 1, "b")
	w.want(w.check(false), "1 2 f content 1-1 1-1", "1 2 committed: it is larger than 8 MiB", "1 2 dirty: it is larger than 8 MiB")
}

func TestVeryManyNewFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.main.create("f", "g", "h")
	a, b := w.fork()
	a.write("many/0", "")
	for n := range plan.MaxPaths {
		w.must(os.Link(a.file("many/0"), a.file(fmt.Sprint("many/", n+1))))
	}
	a.edit("f", 1, "a").edit("g", 1, "a").remove("h")
	b.edit("f", 1, "b").remove("g")
	w.want(w.check(false), "1 2 f content 1-1 1-1", "1 2 g modify_delete 1-1 -")
	b.edit("h", 1, "b")
	w.want(w.check(false), "1 2 f content 1-1 1-1", "1 2 g modify_delete 1-1 -",
		"1 2 h: it may have been renamed, and more than 2000 files were added or deleted")
	w.trees[0].Fresh = false
	w.must(os.Rename(a.file("many"), b.file("many")))
	w.want(w.check(false), "1 2: both changed more than 2000 of the same files")
}

// Tests that run a script which they wrote are not parallel: another test's child could hold the file open.
func TestAMissingOrOldGit(t *testing.T) {
	w := newWorld(t)
	w.list(w.main.create("f").commit())
	bin := dir{w, t.TempDir()}
	w.checker.env = []string{"PATH=" + bin.path}
	w.want(w.check(false), "1 0: git is not on the PATH")
	bin.script("git", "echo git version 2.37.7")
	w.want(w.check(false), "1 0: git 2.37 is too old, and 2.38 or later is needed")
	w.checker.env = w.env
	w.want(w.check(false))
}

func TestAGitThatHangsIsStopped(t *testing.T) {
	t.Parallel()
	for why, stop := range map[string]func(*world, context.CancelFunc){
		"the check was stopped before it finished": func(_ *world, cancel context.CancelFunc) { cancel() },
		"relay is stopping":                        func(w *world, _ context.CancelFunc) { w.checker.Close() },
	} {
		w := newWorld(t)
		pipe := w.list(w.main.create("f").commit()).file(".gitignore")
		w.must(syscall.Mkfifo(pipe, 0o600))
		w.main.git("config", "include.path", pipe)
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan Report)
		go func() { done <- w.checker.Check(ctx, Request{Worktrees: w.trees}) }()
		// This returns when git has opened the pipe, and git then waits for data.
		writer, err := os.OpenFile(pipe, os.O_WRONLY, 0)
		w.must(err)
		stop(w, cancel)
		w.want(<-done, "1 0: "+why)
		cancel()
		w.must(writer.Close())
	}
}
