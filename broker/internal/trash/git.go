package trash

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/relay/relay/envelope"
)

// patience is how long one git command may take.
const patience = 5 * time.Minute

// A repo is a repository, named by the git directory that its worktrees have in common.
type repo struct {
	common string
	step   func()
	// env is added to git's environment.
	env []string
}

func (r repo) trash() string { return filepath.Join(r.common, "relay-trash") }

func (r repo) git(ctx context.Context, input string, args ...string) (string, error) {
	return gitWith(ctx, r.env, r.common, r.common, input, args...)
}

// resolve returns the commit that a ref is at, or "" if there is no such ref.
func (r repo) resolve(ctx context.Context, ref string) (string, error) {
	return orNone(r.git(ctx, "", "rev-parse", "--quiet", "--verify", ref))
}

// git runs a command in dir. It runs no hook, fetches nothing, and leaves the index as it is.
// The git directory is always named, which safe.bareRepository=explicit demands.
func git(ctx context.Context, dir, gitDir, input string, args ...string) (string, error) {
	return gitWith(ctx, nil, dir, gitDir, input, args...)
}

// gitWith is git with more variables in its environment.
func gitWith(ctx context.Context, env []string, dir, gitDir, input string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", append([]string{
		"--git-dir=" + gitDir, "--literal-pathspecs", "--no-replace-objects", "--no-optional-locks",
		"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "protocol.allow=never",
	}, args...)...)
	// The broker's own environment may be that of a git hook, with GIT_INDEX_FILE and the like.
	cmd.Env = append([]string{"HOME=" + os.Getenv("HOME"), "PATH=" + os.Getenv("PATH"), "GIT_NO_LAZY_FETCH=1"}, env...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = dir, strings.NewReader(input), &stderr, time.Second
	out, err := cmd.Output()
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", gitError{err, envelope.Prefix(strings.Join(strings.Fields(stderr.String()), " "), 500)}
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}

// A gitError is a failure in git's own words.
type gitError struct {
	cause  error
	stderr string
}

func (e gitError) Error() string { return fmt.Sprint("git: ", cmp.Or(e.stderr, e.cause.Error())) }
func (e gitError) Unwrap() error { return e.cause }

// orNone turns exit status 1, with which git's queries say that they found nothing, into an empty result.
func orNone(out string, err error) (string, error) {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return "", nil
	}
	return out, err
}

// lines returns items as input for a command that reads one to a line.
func lines(prefix string, items []string) string {
	var text strings.Builder
	for _, item := range items {
		text.WriteString(prefix + item + "\n")
	}
	return text.String()
}

// firstLine returns the first line of one of git's small files, or "" if there is none.
func firstLine(path string) string {
	data, _ := os.ReadFile(path)
	line, _, _ := strings.Cut(string(data), "\n")
	return strings.TrimSuffix(line, "\r")
}

func absolute(base, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

// admins returns the admin folders of the repository's linked worktrees.
func (r repo) admins() (admins []string) {
	dirs, _ := os.ReadDir(filepath.Join(r.common, "worktrees"))
	for _, dir := range dirs {
		admins = append(admins, filepath.Join(r.common, "worktrees", dir.Name()))
	}
	return admins
}
