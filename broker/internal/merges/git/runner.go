// Package git runs git so that it cannot harm a repository: in scratch git folders that have none of
// the repository's configuration, and so know no filter, merge driver, hook or remote.
package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/relay/relay/envelope"
)

const (
	// patience is how long one command may take.
	patience = 20 * time.Second
	// maxOutput bounds what one command may print.
	maxOutput = 64 << 20
	// oldestMinor is that of git 2.38, the first with merge-tree --write-tree.
	oldestMinor = 38
)

// A Runner runs git with one environment, in one folder. Its methods return changed copies.
type Runner struct {
	program, dir string
	env          []string
}

// Find returns a Runner for the git on the PATH of env, if that git is new enough.
func Find(ctx context.Context, env []string) (Runner, error) {
	r := Runner{dir: "/"}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if name == "PATH" {
			r.program = lookPath(value)
		}
		// The environment may be that of a git hook, with GIT_INDEX_FILE and the like.
		if !strings.HasPrefix(name, "GIT_") || slices.Contains([]string{"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"}, name) {
			r.env = append(r.env, variable)
		}
	}
	if r.program == "" {
		return r, errors.New("git is not on the PATH")
	}
	r = r.With("LC_ALL=C", "GIT_NO_LAZY_FETCH=1", "GIT_TRACE2=0", "GIT_TRACE2_EVENT=0", "GIT_TRACE2_PERF=0")
	out, err := r.Run(ctx, "", "version")
	if err != nil {
		return r, err
	}
	var major, minor int
	if _, err := fmt.Sscanf(out, "git version %d.%d", &major, &minor); err != nil {
		return r, fmt.Errorf("%s does not say which version of git it is", r.program)
	}
	if major < 2 || major == 2 && minor < oldestMinor {
		return r, fmt.Errorf("git %d.%d is too old, and 2.%d or later is needed", major, minor, oldestMinor)
	}
	return r, nil
}

func lookPath(path string) string {
	for _, dir := range filepath.SplitList(path) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if program, err := exec.LookPath(filepath.Join(dir, "git")); err == nil {
			return program
		}
	}
	return ""
}

// With adds variables to the environment.
func (r Runner) With(env ...string) Runner {
	r.env = slices.Concat(r.env, env)
	return r
}

// In runs git on the files of a worktree.
func (r Runner) In(worktree string) Runner {
	r.dir = worktree
	return r.With("GIT_WORK_TREE=" + worktree)
}

// A Setting is one entry of git's configuration.
type Setting struct{ Key, Value string }

// Configured replaces the settings that git is given.
func (r Runner) Configured(settings ...Setting) Runner {
	env := []string{"GIT_CONFIG_COUNT=" + strconv.Itoa(len(settings))}
	for i, s := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.Key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.Value))
	}
	return r.With(env...)
}

// Scratch makes dir a git folder whose HEAD is the given commit, and runs git there with no configuration.
func (r Runner) Scratch(dir, head string) (Runner, error) {
	for _, sub := range []string{"objects", "refs", "info"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o700); err != nil {
			return r, err
		}
	}
	config := ""
	if isSHA256(head) {
		config = "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"
	}
	err := errors.Join(
		os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600),
		os.WriteFile(filepath.Join(dir, "HEAD"), []byte(head+"\n"), 0o600),
	)
	return r.With("GIT_DIR="+dir, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1"), err
}

// Reading lets git read the objects and the history of the repositories with these common git folders.
// It is only for commands that write no object: writing one that exists there would touch its file.
func (r Runner) Reading(commons ...string) Runner {
	var folders []string
	for _, common := range commons {
		folders = append(folders, Quote(filepath.Join(common, "objects")))
	}
	return r.With("GIT_ALTERNATE_OBJECT_DIRECTORIES="+strings.Join(folders, ":"), "GIT_SHALLOW_FILE="+filepath.Join(commons[0], "shallow"))
}

// Run returns what a command prints, even if it fails. The text of an error is a plain clause.
func (r Runner) Run(ctx context.Context, input string, args ...string) (string, error) {
	ctx, stop := context.WithTimeoutCause(ctx, patience, fmt.Errorf("git %s took more than %v", args[0], patience))
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stdout := limitedBuffer{limit: maxOutput, full: func() { cancel(fmt.Errorf("git %s printed more than %d MiB", args[0], maxOutput>>20)) }}
	stderr := limitedBuffer{limit: 64 << 10, full: func() {}}
	cmd := r.command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if input != "" {
		cmd.Stdin = strings.NewReader(input)
	}
	err := start(cmd)
	if err == nil {
		err = cmd.Wait()
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if err != nil {
		said := bytes.TrimSpace(stderr.text)
		last := string(said[bytes.LastIndexByte(said, '\n')+1:])
		err = failure{args[0], envelope.Prefix(last, 300), err}
	}
	return string(stdout.text), err
}

func (r Runner) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = r.dir, r.env, time.Second
	return cmd
}

// start starts a command at a low priority, so that a check delays neither mail nor the person's own work.
func start(cmd *exec.Cmd) error {
	const niceness = 10
	err := cmd.Start()
	if err == nil {
		_ = syscall.Setpriority(syscall.PRIO_PROCESS, cmd.Process.Pid, niceness) // If that fails, git only runs as usual.
	}
	return err
}

// A failure is a command that failed, with git's last words.
type failure struct {
	command, said string
	cause         error
}

func (f failure) Error() string {
	return fmt.Sprintf("git %s failed with %q", f.command, cmp.Or(f.said, f.cause.Error()))
}

func (f failure) Unwrap() error { return f.cause }

// SaidNo reports whether err is exit status 1, which means "none" from a query and "conflicts" from a merge.
func SaidNo(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 1
}

// A limitedBuffer drops what is written beyond its limit, and calls full.
type limitedBuffer struct {
	text  []byte
	limit int
	full  func()
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if len(b.text)+len(p) > b.limit {
		b.full()
	} else {
		b.text = append(b.text, p...)
	}
	return len(p), nil
}

// Quote returns any bytes in the quotes that git reads in lists of paths.
func Quote(text string) string {
	quoted := []byte{'"'}
	for _, c := range []byte(text) {
		if c < ' ' || c == '"' || c == '\\' {
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		} else {
			quoted = append(quoted, c)
		}
	}
	return string(quoted) + `"`
}

// Records splits output in which each record ends with a zero byte. Text after the last one is left out.
func Records(out string) []string {
	records := strings.Split(out, "\x00")
	return records[:len(records)-1]
}

// ErrOutput is for output that does not have the form that git documents.
var ErrOutput = errors.New("git printed something that relay does not understand")
