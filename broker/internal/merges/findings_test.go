package merges

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

type lines = []string

func TestFindingsAreThoseOfGitMerge(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		change func(a, b dir)
		want   lines
	}{
		{"different parts of a file", func(a, b dir) { a.edit("f", 2, "a"); b.edit("f", 9, "b", "b") }, lines{"1 2 f overlap 2-2 9-10"}},
		{"the same change", func(a, b dir) { a.edit("f", 2, "x").commit(); b.edit("f", 2, "x").commit() }, lines{"1 2 f overlap 2-2 2-2"}},
		{"committed, staged and unstaged", func(a, b dir) {
			a.edit("f", 3, "a").commit().edit("d/x", 4, "a").git("add", "d/x")
			a.edit("d/y", 5, "a")
			b.edit("f", 3, "b").edit("d/x", 4, "b").edit("d/y", 5, "b")
		}, lines{"1 2 d/x content 4-4 4-4", "1 2 d/y content 5-5 5-5", "1 2 f content 3-3 3-3"}},
		{"lines are each side's own", func(a, b dir) {
			a.edit("f", 18, "a").edit("f", 10, "a", "a").edit("f", 1, "1", "2", "3", "4")
			b.edit("f", 18).edit("f", 10, "b").edit("f", 4)
		}, lines{"1 2 f content 13-14,22-22 9-9,16-16"}},
		{"an undone commit", func(a, b dir) { a.edit("f", 3, "a").commit().create("f"); b.edit("f", 3, "b") }, nil},
		{"a file that left the index", func(a, b dir) { a.git("rm", "-q", "--cached", "f"); b.edit("f", 3, "b") }, nil},
		{"the same new file", func(a, b dir) {
			a.create("n", "same").edit("n", 7, "a").git("add", "-N", "n")
			b.create("n", "same")
		}, lines{"1 2 n add_add 7-7 7-7", "1 2 same overlap 1-20 1-20"}},
		{"a new file that has gone again", func(a, b dir) { a.create("n").git("add", "-N", "n"); a.remove("n"); b.write("n", "b") }, nil},
		{"an edit against a deletion", func(a, b dir) { a.remove("f"); b.edit("f", 3, "b") }, lines{"1 2 f modify_delete - 3-3"}},
		{"an edit follows a rename", func(a, b dir) { a.move("f", "g"); b.edit("f", 3, "b") }, lines{"1 2 f overlap - 3-3"}},
		{"edits clash across a rename", func(a, b dir) { a.move("f", "g").edit("g", 3, "a"); b.edit("f", 3, "b") }, lines{"1 2 f overlap - 3-3", "1 2 g content 3-3 3-3"}},
		{"two new names", func(a, b dir) { a.move("f", "g"); b.move("f", "h").commit() }, lines{"1 2 f rename - -", "1 2 g rename - -", "1 2 h rename - -"}},
		{"a rename against a deletion", func(a, b dir) { a.move("f", "g"); b.remove("f") }, lines{"1 2 f overlap - -", "1 2 g rename - -"}},
		{"a new file in a renamed folder", func(a, b dir) { a.move("d", "e"); b.create("d/n") }, lines{"1 2 e/n rename - -"}},
		{"a file in the way of a renamed folder", func(a, b dir) {
			a.main.git("config", "merge.directoryRenames", "true")
			a.move("d/x", "x").move("d/y", "y")
			b.write("d/f", "b").write("d/n", "b")
		}, lines{"1 2 f rename - -"}},
		{"a folder that only lost a file", func(a, b dir) {
			a.move("d/x", "e/x")
			b.create("d/n").edit("d/x", 1, "b")
		}, lines{"1 2 d/x overlap - 1-1"}},
		{"a file against a folder", func(a, b dir) { a.create("n"); b.create("n/deep/x") }, lines{"1 2 n file_directory - -"}},
		{"a file against a link", func(a, b dir) { a.link("f", "d"); b.edit("f", 1, "b") }, lines{"1 2 f file_directory - -"}},
		{"two links", func(a, b dir) { a.link("n", "f"); b.link("n", "d") }, lines{"1 2 n add_add - -"}},
		{"binary", func(a, b dir) { a.edit("f", 1, "\x00"); b.edit("f", 9, "b") }, lines{"1 2 f binary - -"}},
		{"a mode against an edit", func(a, b dir) { a.must(os.Chmod(a.file("f"), 0o755)); b.edit("f", 9, "b") }, lines{"1 2 f overlap - 9-9"}},
		{"git's own drivers", func(a, b dir) {
			for _, d := range []dir{a, b} {
				d.main.write(".git/info/attributes", "f merge=union\nx -merge\ny merge=undefined\n")
				d.edit("f", 3, d.path).edit("d/y", 3, d.path)
			}
			a.edit("d/x", 1, "a")
			b.edit("d/x", 9, "b")
		}, lines{"1 2 d/x binary - -", "1 2 d/y content 3-3 3-3", "1 2 f overlap 3-3 3-3"}},
		{"ignored files", func(a, b dir) {
			a.main.write(".git/info/exclude", "excluded\n")
			a.at("").write(".config/git/ignore", "global\n")
			for _, d := range []dir{a, b} {
				d.write("d/.gitignore", "ignored\n.gitignore\n")
				for _, name := range []string{"d/ignored", "excluded", "global"} {
					d.write(name, d.path)
				}
			}
		}, nil},
		{"two merge bases", func(a, b dir) {
			first := a.edit("f", 2, "a").commit().git("rev-parse", "HEAD")
			a.git("merge", "-q", "--no-edit", b.edit("d/y", 9, "b").commit().git("rev-parse", "HEAD"))
			b.git("merge", "-q", "--no-edit", first)
			// Either base alone would make one of these a conflict.
			a.edit("f", 2, "a again").edit("d/x", 1, "a")
			b.edit("d/y", 9, "b again").edit("d/x", 1, "b")
		}, lines{"1 2 d/x content 1-1 1-1"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.main.create("f", "d/x", "d/y")
			c.change(w.fork())
			report := w.check(false)
			w.want(report, slices.DeleteFunc(slices.Clone(c.want), func(line string) bool { return strings.Contains(line, "overlap") })...)
			w.want(w.check(true), c.want...)
			w.agreesWithGit(report)
		})
	}
}

func TestPathsAreAnyBytes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	names := []string{" space ", "\"quoted\"", "*", "--all", ":(glob)x", "[a]\\", "a\nb/c\td", "café"}
	if os.WriteFile(w.main.file("\xff"), nil, 0o644) == nil { // macOS refuses the name.
		names = append(names, "\xff")
	}
	w.main.create(names...).write(".gitattributes", "* text=auto\n")
	a, b := w.fork()
	var want, asBinary lines
	for _, name := range names {
		a.edit(name, 2, "a\r")
		b.edit(name, 2, "b")
		want, asBinary = append(want, "1 2 "+name+" content 2-2 2-2"), append(asBinary, "1 2 "+name+" binary - -")
	}
	b.commit()
	w.want(w.check(false), want...)
	w.agreesWithGit(w.check(false))
	w.main.write(".git/info/attributes", "* -merge\n")
	w.want(w.check(false), asBinary...)
}

// In each case, the worktree a has no change to f that git would add, or one that merges cleanly.
func TestSettingsMakeNoFalseChanges(t *testing.T) {
	t.Parallel()
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	touch := func(a dir) { a.must(os.Chtimes(a.file("f"), time.Time{}, time.Unix(1e9, 0))) }
	for _, c := range []struct {
		name         string
		before, then func(d dir)
		want         lines
	}{
		{"autocrlf", func(m dir) { m.git("config", "--global", "core.autocrlf", "true") }, touch, nil},
		{"an edit with autocrlf", func(m dir) { m.git("config", "core.autocrlf", "true") }, func(a dir) { a.edit("f", 1, "a\r") }, lines{"1 2 f overlap 1-1 9-9"}},
		{"eol", func(m dir) { m.write(".gitattributes", "f eol=crlf\n") }, func(a dir) { a.edit("f", 1, "a\r") }, lines{"1 2 f overlap 1-1 9-9"}},
		{"text", func(m dir) { m.write(".gitattributes", "f text\n") }, func(a dir) { a.write("f", crlf(text("f"))) }, nil},
		{"committed with CRLF", func(m dir) { m.write("f", crlf(text("f"))).commit().write(".gitattributes", "* text=auto\n") },
			func(a dir) { a.edit("f", 1, "a\r") }, lines{"1 2 f overlap 1-1 9-9"}},
		{"ident", func(m dir) { m.write(".gitattributes", "f ident\n").edit("f", 8, "$Id$") }, func(a dir) { a.edit("f", 8, "$Id: other $") }, nil},
		{"fileMode", func(m dir) { m.git("config", "core.fileMode", "false") }, func(a dir) { a.must(os.Chmod(a.file("f"), 0o755)) }, nil},
		{"ignoreCase", func(m dir) { m.git("config", "core.ignoreCase", "true") }, func(a dir) { a.write("D", "a").at("b").write("D", "b") }, nil},
		{"symlinks", func(m dir) { m.link("l", "f").commit().git("config", "core.symlinks", "false") }, func(a dir) { a.at("b").write("l", "d") }, nil},
		{"excludesFile", func(m dir) {
			m.at("").write("ignored", "n\n").git("config", "--global", "core.excludesFile", "~/ignored")
		},
			func(a dir) { a.write("n", "a").at("b").write("n", "b") }, nil},
		{"split index", func(m dir) { m.git("config", "core.splitIndex", "true") }, func(a dir) { a.edit("f", 1, "a").git("add", "f") }, lines{"1 2 f overlap 1-1 9-9"}},
		{"sparse checkout", func(dir) {}, func(a dir) { a.git("sparse-checkout", "set", "--no-cone", "/d") }, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			c.before(w.main.create("f", "d"))
			a, b := w.fork()
			b.edit("f", 9, "b")
			c.then(a)
			report := w.check(true)
			w.want(report, c.want...)
			w.agreesWithGit(report)
		})
	}
}

func TestOtherFormatsOfRepository(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"--object-format=sha256", "--ref-format=reftable"} {
		t.Run(format, func(t *testing.T) {
			if _, err := newWorld(t).at("").try("init", format, "probe"); err != nil {
				t.Skip("this git does not have the format")
			}
			w := newWorld(t, format)
			w.main.create("d/f")
			a, b := w.fork()
			a.edit("d/f", 2, "a").commit()
			b.edit("d/f", 2, "b")
			w.want(w.check(false), "1 2 d/f content 2-2 2-2")
			w.agreesWithGit(w.check(false))
		})
	}
}

var seeds = flag.Int("seeds", 8, "how many random histories to compare with git merge")

func TestRandomChangesAgreeWithGitMerge(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			w := newWorld(t)
			w.main.create("f", "g", "d/f", "d/g", "d/e/f", "e/h").commit()
			dirs := []dir{w.list(w.main), w.add("a"), w.add("b")}
			for range 3 {
				for range 7 {
					changeAtRandom(random, dirs[random.IntN(3)], dirs[random.IntN(3)])
				}
				w.agreesWithGit(w.check(random.IntN(2) == 0))
			}
		})
	}
}

func changeAtRandom(random *rand.Rand, d, other dir) {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var files []string
	d.must(filepath.WalkDir(d.path, func(path string, entry fs.DirEntry, err error) error {
		if entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if entry.Type().IsRegular() && entry.Name() != ".git" {
			files = append(files, strings.TrimPrefix(path, d.path+"/"))
		}
		return err
	}))
	if len(files) == 0 {
		d.remove("f").create("f")
		return
	}
	file, name := pick(files...), pick("", "d/", "e/", "n/", "d/e/")+pick("f", "h", "n")
	// makeRoom removes whatever is at the new name or in the way of it.
	makeRoom := func() dir {
		for at := filepath.Dir(name); at != "."; at = filepath.Dir(at) {
			if info, err := os.Lstat(d.file(at)); err == nil && !info.IsDir() {
				d.remove(at)
			}
		}
		return d.remove(name)
	}
	switch content := d.read(file); random.IntN(14) {
	case 0, 1, 2, 3:
		d.edit(file, 1+random.IntN(8), fmt.Sprint("edit ", random.IntN(3)))
	case 4:
		d.remove(file)
	case 5, 6:
		d.remove(file)
		makeRoom().write(name, content)
	case 7:
		makeRoom().write(name, text(pick("one", "two")))
	case 8:
		if to := pick("m", "n", "e"); filepath.Dir(file) != "." {
			_ = os.Rename(d.file(filepath.Dir(file)), d.file(to)) // The name may be taken.
		}
	case 9:
		if random.IntN(2) == 0 {
			makeRoom().write(name, "").link(name, pick("nowhere", "elsewhere"))
		} else {
			d.must(os.Chmod(d.file(file), 0o755))
		}
	case 10:
		d.git("add", "-A")
	case 11:
		d.commit()
	default:
		// Each merges the other's commit, which leaves two merge bases. Conflicts are committed as they are.
		heads := []string{other.commit().git("rev-parse", "HEAD"), d.commit().git("rev-parse", "HEAD")}
		for i, merging := range []dir{d, other}[:1+random.IntN(2)] {
			_, _ = merging.try("merge", "--no-commit", heads[i])
			merging.git("rm", "-qf", "--ignore-unmatch", "*~*") // These are files that git moved out of the way.
			merging.commit()
		}
	}
}
