package launch

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/identity"
)

func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "relay-launch")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(home) }()
	const config = "[user]\nname = test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[safe]\nbareRepository = explicit\n[branch]\nautoSetupMerge = always\n"
	if err := os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(config), 0o600); err != nil {
		panic(err)
	}
	path := os.Getenv("PATH")
	os.Clearenv()
	_, _ = os.Setenv("HOME", home), os.Setenv("PATH", path)
	m.Run()
}

// A shop is a repository, with a request for the helper "fix" beside it.
type shop struct {
	*testing.T
	helper *record.Helper
}

// newShop makes the repository, and runs a script in it.
func newShop(t *testing.T, script string) shop {
	t.Parallel()
	root, err := filepath.EvalSymlinks(t.TempDir())
	s := shop{t, &record.Helper{Session: 7, Branch: "fix", Path: root + "/fix", Origin: identity.Place{Path: root + "/shop", Common: root + "/shop/.git"}}}
	s.must(err)
	s.must(os.Mkdir(s.helper.Origin.Path, 0o700))
	s.sh("git init -q; echo a >a; commit; " + script)
	return s
}

// sh runs a script in the helper's origin. In it, "commit" commits everything.
func (s shop) sh(script string) string {
	s.Helper()
	cmd := exec.Command("sh", "-ec", "export LC_ALL=C; umask 022; commit() { git add -A; git commit -qm more; }; "+script)
	cmd.Dir = s.helper.Origin.Path
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (s shop) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s shop) add() {
	s.Helper()
	s.must(AddWorktree(s.Context(), s.helper, nil, false))
}

// prints checks the output of a script that runs in the helper's worktree.
func (s shop) prints(script, want string) {
	s.Helper()
	if got := s.sh("cd ../fix; " + script); got != want {
		s.Fatalf("%s printed:\n%s\nwant:\n%s", script, got, want)
	}
}

// state describes all that making a worktree could leave behind.
func (s shop) state() string {
	return s.sh(`git for-each-ref; git worktree list; git config --local --list; ls -A .. ../*/; find .git/logs -type f | sort; ls .git/worktrees || :`)
}

// failsCleanly checks that the worktree cannot be made for this reason, and that trying changes nothing.
func (s shop) failsCleanly(reason string) {
	s.Helper()
	before := s.state()
	if err := AddWorktree(s.Context(), s.helper, nil, false); err == nil || !strings.Contains(err.Error(), reason) {
		s.Fatalf("got the error %v, want %q", err, reason)
	}
	if after := s.state(); after != before {
		s.Fatalf("before:\n%s\nafter:\n%s", before, after)
	}
}

const failingFilter = `git config filter.f.clean cat; git config filter.f.smudge 'echo no key >&2; false'; git config filter.f.required true
	echo '*.secret filter=f' >.gitattributes; echo x >x.secret; `

func TestAWorktreeThatCannotBeMadeLeavesNothingAndTakesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script, reason string
		fork           bool
	}{
		"a filter fails":           {failingFilter + "commit", "no key", false},
		"a filter fails in a fork": {failingFilter, "no key", true},
		"the folder was taken":     {"mkdir ../fix; echo mine >../fix/notes", "which exists", false},
		"the branch was taken":     {"git branch fix", "already a branch", false},
		"both were taken":          {"git worktree add -q ../fix", "which exists", false},
		"git remembers the path":   {"git worktree add -q -b old ../fix; rm -r ../fix", "already registered", false},
		"a branch is in the way":   {"git branch fix/one", "fix/one", false},
		"the patterns are UTF-16":  {`printf '\377\376a\0\n\0' >.worktreeinclude`, "UTF-16", false},
		"the patterns are no file": {"mkfifo .worktreeinclude", "not a file", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, c.script)
			s.helper.Fork = c.fork
			s.failsCleanly(c.reason)
		})
	}
}

func TestRemoveWorktreeTakesBackAllButNeverACommit(t *testing.T) {
	s := newShop(t, "echo new >b")
	s.helper.Fork = true
	before := s.state()
	s.add()
	s.must(RemoveWorktree(s.Context(), s.helper))
	if after := s.state(); after != before {
		t.Fatalf("before:\n%s\nafter:\n%s", before, after)
	}
	s.add()
	s.sh("cd ../fix; commit")
	s.must(RemoveWorktree(s.Context(), s.helper))
	s.prints("git show fix:b", "new\n")
}

func TestAWorktreeIsFinishedFromWhereverABrokerDied(t *testing.T) {
	t.Parallel()
	for name, undo := range map[string]string{
		"after the branch": "git worktree remove --force ../fix",
		"before the files": "cd ../fix; rm a .env $(git rev-parse --git-path index)",
		"within a copy":    ": >../fix/.env",
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, "echo .env | tee .gitignore >.worktreeinclude; commit; echo key >.env")
			s.add()
			s.sh(undo)
			s.must(AddWorktree(s.Context(), s.helper, nil, true))
			s.prints("git status -sb; cat a .env", "## fix\na\nkey\n")
		})
	}
}

func TestASparseWorktreeGivesASparseOne(t *testing.T) {
	s := newShop(t, "mkdir in out; echo 1 | tee in/f >out/f; commit; git sparse-checkout set in")
	s.add()
	s.prints("git status -s; ls", "a\nin\n")
}
