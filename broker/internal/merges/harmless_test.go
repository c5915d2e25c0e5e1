package merges

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// state describes every file and folder in the home, apart from the scratch folder.
// It first makes those in the git folder old, so that any touch shows.
func (w *world) state(age bool) map[string]string {
	files := map[string]string{}
	w.must(filepath.WalkDir(w.home, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == w.home {
			return err
		}
		if path == w.checker.scratch {
			return fs.SkipDir
		}
		if age && strings.Contains(path, "/.git/") {
			w.must(os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
		}
		info, err := os.Lstat(path)
		if err == nil {
			files[path] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime(), info.Sys().(*syscall.Stat_t).Ino)
		}
		return err
	}))
	return files
}

// harmlessly checks, and fails if that changes or adds any file, or leaves an object in the scratch folder.
func (w *world) harmlessly() Report {
	w.t.Helper()
	before := w.state(true)
	report := w.check(false)
	after := w.state(false)
	if !maps.Equal(before, after) {
		maps.DeleteFunc(after, func(path, state string) bool { return before[path] == state })
		w.t.Errorf("the check changed %v", after)
	}
	w.must(filepath.WalkDir(w.checker.scratch, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !strings.Contains(" HEAD config index ", " "+entry.Name()+" ") && !strings.HasPrefix(entry.Name(), "sharedindex.") {
			w.t.Errorf("the check left %s", path)
		}
		return err
	}))
	return report
}

func TestCheckChangesNothing(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(a dir){
		"loose objects": func(dir) {},
		"packs":         func(a dir) { a.git("gc", "-q") },
		"split index":   func(a dir) { a.git("update-index", "--split-index") },
		"sparse index": func(a dir) {
			a.git("sparse-checkout", "set", "--cone", "--sparse-index", "d")
			a.create("d/staged").git("add", "d")
		},
		"git's locks are held": func(a dir) { a.main.write(".git/worktrees/a/index.lock", "").write(".git/refs/heads/a.lock", "") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.main.create("f", "d/x", "e/y", "e/z").write(".gitattributes", "* text=auto\n")
			a, b := w.fork()
			prepare(a.edit("f", 2, "a").edit("e/y", 2, "a").commit())
			// The clean merge of f, and the new file, give objects that the repository already has.
			a.edit("d/x", 2, "a").write("n", strings.ReplaceAll(text("e/z"), "\n", "\r\n"))
			b.edit("f", 2, "a").edit("d/x", 2, "b").edit("e/y", 2, "b").write("n", text("e/z"))
			w.want(w.harmlessly(), "1 2 d/x content 2-2 2-2", "1 2 e/y content 2-2 2-2")
		})
	}
}

func TestCheckRunsNoCommandOfTheRepositorys(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	sub := w.at("sub").create("s").write(".gitattributes", "* filter=secret\n")
	sub.git("init", "-q")
	w.main.git("submodule", "add", "-q", sub.commit().path, "sub")
	w.main.create("filtered", "committed", "alone", "driven", "driven-once", "plain").
		write(".gitattributes", "filtered filter=secret\ncommitted filter=secret\nalone filter=secret\ndriven* merge=mine\nplain diff=mine\n").commit()
	a, b := w.list(w.main), w.add("b")
	for _, d := range []dir{a, b} {
		d.edit("committed", 1, d.path).commit().edit("filtered", 1, d.path).edit("plain", 1, d.path)
	}
	a.edit("driven", 1, "a").edit("driven-once", 1, "a").edit("alone", 1, "a").edit("sub/s", 1, strings.ToUpper(`"s" line 1`))
	b.edit("driven", 9, "b")
	w.must(os.Chmod(b.file("driven-once"), 0o755))

	trap := w.at("hooks").script("trap", `: >"$HOME/ran"; exit 1`)
	for _, hook := range []string{"post-index-change", "reference-transaction", "pre-merge-commit"} {
		w.at("hooks").link(hook, trap)
	}
	for _, key := range []string{"filter.secret.clean", "filter.secret.process", "merge.mine.driver", "diff.mine.textconv", "diff.external", "core.pager", "core.fsmonitor"} {
		for _, where := range []string{"--global", "--local"} {
			w.main.git("config", where, key, "'"+trap+"'")
		}
	}
	w.main.git("config", "--global", "core.hooksPath", filepath.Dir(trap))
	w.main.git("config", "--global", "trace2.eventTarget", w.at("").file("trace"))
	w.main.git("config", "-f", ".git/modules/sub/config", "filter.secret.clean", "'"+trap+"'")
	// This is the environment of a broker that a hook started.
	w.checker.env = append(w.checker.env, "GIT_INDEX_FILE="+w.main.file(".git/index"), "GIT_CONFIG_PARAMETERS='core.hooksPath'='"+filepath.Dir(trap)+"'")
	w.want(w.harmlessly(), "1 2 committed binary - -", "1 2 plain content 1-1 1-1",
		"1 2 driven: it has a merge driver, which relay does not run",
		"1 2 filtered: it goes through a filter, such as LFS, which relay does not run")

	_, _ = w.main.try("status")
	if _, err := os.Stat(w.at("").file("ran")); err != nil {
		t.Error("the trap does not catch even a plain git status")
	}
}

func TestAPartialCloneFetchesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.main.create("f", "g").commit().git("config", "uploadpack.allowFilter", "true")
	w.main.git("branch", "b")
	w.main.edit("f", 1, "a").commit().git("switch", "-q", "b")
	w.main.edit("f", 9, "b").commit().git("switch", "-q", "main")
	w.at("").git("clone", "-q", "--filter=blob:none", "--no-local", w.main.path, "a")
	w.at("a").git("worktree", "add", "-q", w.at("b").path, "b")
	w.list(w.at("a")).edit("g", 1, "a")
	w.list(w.at("b")).edit("g", 1, "b")
	w.want(w.harmlessly(), "1 2 g content 1-1 1-1", "1 2 f: its content has not been fetched")
}

func TestNoLinkIsFollowedOutOfTheWorktree(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.main.create("f", "d/x")
	a, b := w.fork()
	outside := w.at("outside").write("x", "private\n")
	a.link("f", outside.file("x"))
	b.write("f", "private\n")
	w.want(w.harmlessly(), "1 2 f file_directory - -")

	// A folder becomes a link between the look and the reading of a file in it.
	a.remove("f").create("f").edit("d/x", 1, "a")
	w.want(w.check(false))
	w.trees[0].Fresh = false
	a.link("d", outside.path)
	b.write("d/x", "private\n")
	w.want(w.check(true), "1 2 d/x: it cannot be read")
}

func TestCloseRemovesTheScratchFolder(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	if _, err := os.Stat(w.checker.scratch); err == nil {
		t.Error("New made the scratch folder")
	}
	w.main.create("f")
	w.fork()
	w.at("scratch").create("7/store/objects/left-by-a-killed-broker")
	w.want(w.harmlessly())
	w.checker.Close()
	w.want(w.check(false), "1 0: relay is stopping", "2 0: relay is stopping")
	if _, err := os.Stat(w.checker.scratch); err == nil {
		t.Error("the scratch folder is still there")
	}
}
