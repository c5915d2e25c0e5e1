package trash

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var refFormat = flag.String("ref-format", "files", "how git stores refs; reftable needs git 2.52")

func TestMain(m *testing.M) {
	flag.Parse()
	home, err := os.MkdirTemp("", "relay-trash")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(home) }()
	const config = "[user]\nname = test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n[safe]\nbareRepository = explicit\n"
	if err := os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(config+"[init]\ndefaultRefFormat = "+*refFormat+"\n"), 0o600); err != nil {
		panic(err)
	}
	if err := os.Setenv("HOME", home); err != nil {
		panic(err)
	}
	m.Run()
}

// A world is a repository "shop" with the worktree "fix" beside it.
type world struct {
	*testing.T
	Trash
	root string
	req  Removal
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	root, err := filepath.EvalSymlinks(t.TempDir())
	w := &world{T: t, Trash: Trash{Index: root + "/index"}, root: root}
	w.must(err)
	t.Cleanup(func() { _ = deleteAll(root) })
	w.req = Removal{Label: Label{Name: "fix"}, Common: root + "/shop/.git", Path: root + "/fix", Branch: "fix", Base: "main"}
	w.sh(`git init -q shop; cd shop; seq 20 >a; echo '*.ignored' >.gitignore; git add .; git commit -qm first; git worktree add -q ../fix`)
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// sh runs a script in the world's folder. In it, "commit FILE TEXT" commits a file, and "edit SCRIPT" runs sed on the file a.
func (w *world) sh(script string) string {
	w.Helper()
	const functions = `commit() { echo "$2" >"$1"; git add "$1"; git commit -qm "$1 $2"; }; edit() { sed "$1" a >a.new; mv a.new a; }; `
	cmd := exec.Command("sh", "-ec", functions+script)
	cmd.Dir, cmd.Env = w.root, []string{"HOME=" + os.Getenv("HOME"), "PATH=" + os.Getenv("PATH"), "GIT_OPTIONAL_LOCKS=0", "GIT_EDITOR=true"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// state describes the worktree, its admin folder and the repository's refs, down to each file's content.
func (w *world) state() string {
	w.Helper()
	return w.sh(`cd '` + w.req.Path + `'; admin=$(git rev-parse --absolute-git-dir); ls -di "$admin"; ls -ld . | cut -c1-10
		find . "$admin" -type f ! -path '*/reftable/*' -exec cksum {} + | sort; git status; git for-each-ref; git worktree list
		git reflog show --date=raw --format='%H %gd %gn %ge %gs' HEAD fix --; git config --local --list | sort`)
}

// collect does all that git can do to drop objects and worktrees.
func (w *world) collect() {
	w.Helper()
	w.sh(`cd shop; git worktree prune; git reflog expire --expire=now --all; git gc -q --prune=now`)
}

func (w *world) remove() *Entry {
	w.Helper()
	e, err := w.Remove(w.Context(), w.req)
	w.must(err)
	if exists(w.req.Path) {
		w.Fatal("the worktree is still there")
	}
	return e
}

func (w *world) restore(e *Entry) *Entry {
	w.Helper()
	e, err := w.Restore(w.Context(), e, "")
	w.must(err)
	return e
}

// stays checks that a removal is refused for this reason, and changes nothing.
func (w *world) stays(reason string) {
	w.Helper()
	before := w.state()
	_, err := w.Remove(w.Context(), w.req)
	w.fails(err, reason)
	w.equal(w.state(), before)
}

func (w *world) fails(err error, text string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		w.Fatalf("got the error %v, want %q", err, text)
	}
}

func (w *world) equal(got, want string) {
	w.Helper()
	if got != want {
		w.Fatalf("got:\n%s\nwant:\n%s", got, want)
	}
}
