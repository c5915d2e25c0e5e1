package merges

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A world is a home folder with one repository, and a Checker.
type world struct {
	t       testing.TB
	home    string
	env     []string
	main    dir
	trees   []Worktree
	checker *Checker
}

// A dir is a worktree.
type dir struct {
	*world
	path string
}

// newWorld makes an empty repository. The flags are for git init.
func newWorld(t testing.TB, flags ...string) *world {
	// A colon would split a careless list of object folders.
	w := &world{t: t, home: filepath.Join(t.TempDir(), "a: home")}
	w.env = []string{"HOME=" + w.home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	w.at("").write(".gitconfig", "[user]\nname = Ann\nemail = ann@example.com\n[protocol]\nallow = always\n[maintenance]\nauto = false\n[core]\nfsync = none\n")
	w.at("").git(slices.Concat([]string{"init", "-q", "--template=", "-b", "main"}, flags, []string{"main"})...)
	w.main = w.at("main")
	w.checker = New(filepath.Join(w.home, "scratch"), w.env)
	t.Cleanup(func() { w.checker.Close() })
	return w
}

func (w *world) at(name string) dir { return dir{w, filepath.Join(w.home, name)} }

// list adds a worktree to what is checked. IDs count from 1.
func (w *world) list(d dir) dir {
	w.trees = append(w.trees, Worktree{ID: uint64(len(w.trees) + 1), Path: d.path, Fresh: true})
	return d
}

func (w *world) add(name string) dir {
	w.main.git("worktree", "add", "-q", "-b", name, w.at(name).path)
	return w.list(w.at(name))
}

// fork commits what the main worktree has, and adds two others.
func (w *world) fork() (a, b dir) {
	w.main.commit()
	return w.add("a"), w.add("b")
}

func (w *world) check(overlap bool) Report {
	return w.checker.Check(w.t.Context(), Request{Worktrees: w.trees, Overlap: overlap})
}

// want compares a report with lines such as "1 2 f content 3-3 3-4" and "1 2 f: why".
func (w *world) want(report Report, want ...string) {
	w.t.Helper()
	var got []string
	for _, f := range report.Findings {
		got = append(got, fmt.Sprintf("%d %d %s %s %s %s", f.A, f.B, f.Path, f.Kind, rangesText(f.LinesA), rangesText(f.LinesB)))
	}
	for _, u := range report.Unchecked {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%d %d %s", u.A, u.B, u.Path))+": "+u.Why)
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("the report is\n%q\nwant\n%q", got, want)
	}
}

func rangesText(ranges []Range) string {
	if len(ranges) == 0 {
		return "-"
	}
	var texts []string
	for _, r := range ranges {
		texts = append(texts, fmt.Sprintf("%d-%d", r.From, r.To))
	}
	return strings.Join(texts, ",")
}

// agreesWithGit commits a copy of each worktree, and compares the report with what git merge says of each pair.
func (w *world) agreesWithGit(report Report) {
	w.t.Helper()
	var commits []string
	for _, tree := range w.trees {
		commits = append(commits, dir{w, tree.Path}.commitCopy())
	}
	judge := w.at("judge")
	if _, err := os.Stat(judge.path); err != nil {
		w.main.git("worktree", "add", "-q", "--detach", "--no-checkout", judge.path)
	}
	for j, b := range w.trees {
		for i, a := range w.trees[:j] {
			judge.git("reset", "-q", "--hard", commits[i])
			out, err := judge.try("merge", "--no-commit", "--no-ff", commits[j])
			if strings.Contains(out, "merge-ort.c") {
				w.t.Skip("this tangle of renames crashes git itself")
			}
			unmerged := map[string]bool{}
			for path := range strings.SplitSeq(judge.git("ls-files", "-z", "--unmerged"), "\x00") {
				if _, path, found := strings.Cut(path, "\t"); found {
					unmerged[movedAside.ReplaceAllString(path, "")] = true
				}
			}
			found, conflicts := map[string]bool{}, 0
			for _, f := range report.Findings {
				if f.A != a.ID || f.B != b.ID || f.Kind == Overlap {
					continue
				}
				conflicts++
				// git names some clashes of renamed folders only in its messages.
				if unmerged[f.Path] || f.Kind != Rename && f.Kind != FileDirectory || !strings.Contains(out, f.Path) {
					found[f.Path] = true
				}
			}
			if !maps.Equal(found, unmerged) || (err != nil) != (conflicts > 0) || len(report.Unchecked) > 0 {
				w.t.Fatalf("for %d and %d, git merge left %v unmerged, and said\n%s\nThe report is %+v", a.ID, b.ID, unmerged, out, report)
			}
		}
	}
}

var movedAside = regexp.MustCompile(`~(HEAD|Temporary merge branch .|[0-9a-f]{40,})$`)

// commitCopy returns a commit of everything that git add would add, and leaves the index as it is.
func (d dir) commitCopy() string {
	index := d.git("rev-parse", "--path-format=absolute", "--git-path", "index")
	info, err := os.Stat(index)
	d.must(err)
	content, err := os.ReadFile(index)
	d.must(err)
	d.must(os.WriteFile(index+".copy", content, 0o600))
	d.must(os.Chtimes(index+".copy", info.ModTime(), info.ModTime()))
	other := *d.world
	other.env = append(slices.Clone(d.env), "GIT_INDEX_FILE="+index+".copy")
	d.world = &other
	d.git("add", "-A")
	return d.git("commit-tree", "-p", "HEAD", "-m", d.path, d.git("write-tree"))
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (d dir) try(args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = d.path, d.env
	out, err := cmd.CombinedOutput()
	return strings.TrimSuffix(string(out), "\n"), err
}

func (d dir) git(args ...string) string {
	d.t.Helper()
	out, err := d.try(args...)
	if err != nil {
		d.t.Fatalf("git %q: %v\n%s", args, err, out)
	}
	return out
}

func (d dir) commit() dir {
	d.t.Helper()
	d.git("add", "-A")
	d.git("commit", "-q", "--allow-empty", "-m", d.path)
	return d
}

func (d dir) file(name string) string { return filepath.Join(d.path, name) }

func (d dir) write(name, content string) dir {
	d.t.Helper()
	d.must(os.MkdirAll(filepath.Dir(d.file(name)), 0o755))
	d.must(os.WriteFile(d.file(name), []byte(content), 0o644))
	return d
}

func (d dir) read(name string) string {
	content, err := os.ReadFile(d.file(name))
	d.must(err)
	return string(content)
}

// edit replaces line n, counting from 1, with any number of lines.
func (d dir) edit(name string, n int, with ...string) dir {
	return d.write(name, strings.Join(slices.Replace(strings.Split(d.read(name), "\n"), n-1, n, with...), "\n"))
}

func (d dir) remove(name string) dir {
	d.must(os.RemoveAll(d.file(name)))
	return d
}

func (d dir) move(from, to string) dir {
	d.must(os.MkdirAll(filepath.Dir(d.file(to)), 0o755))
	d.must(os.Rename(d.file(from), d.file(to)))
	return d
}

func (d dir) link(name, target string) dir {
	d.must(os.Symlink(target, d.remove(name).file(name)))
	return d
}

func (d dir) script(name, body string) string {
	d.write(name, "#!/bin/sh\n"+body+"\n")
	d.must(os.Chmod(d.file(name), 0o755))
	return d.file(name)
}

// text returns twenty lines that no other name's text has.
func text(name string) string {
	var lines strings.Builder
	for n := range 20 {
		fmt.Fprintf(&lines, "%q line %d\n", name, n+1)
	}
	return lines.String()
}

func (d dir) create(names ...string) dir {
	for _, name := range names {
		d.write(name, text(name))
	}
	return d
}
