// Package launch gives a helper its git worktree and its terminal, and stops its program.
package launch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// patience is how long git or tmux may take over one step.
const patience = 5 * time.Minute

// Check refuses a helper that could not be started, so that nobody is asked to approve it.
func Check(ctx context.Context, h *record.Helper) error {
	for _, program := range []string{"git", "tmux", string(h.Host)} {
		if _, err := exec.LookPath(program); err != nil {
			return protocol.Errorf(protocol.Usage, "a helper needs %s, which is not on the broker's PATH", program).
				Hintf("install it; if it is installed, run relayctl restart in a terminal that finds it")
		}
	}
	if _, err := os.Lstat(h.Path); err == nil {
		return protocol.Errorf(protocol.BadName, "the helper's worktree would be %s, which exists", h.Path).Hintf("choose another name")
	}
	if hasBranch(ctx, h) {
		return protocol.Errorf(protocol.BadName, "there is already a branch %s", h.Branch).Hintf("choose another name")
	}
	if _, err := git(ctx, h.Origin.Path, nil, "rev-parse", "--verify", "HEAD"); err != nil {
		return protocol.Errorf(protocol.Usage, "%s has no commit to start from", h.Origin.Path).Hintf("make one first")
	}
	if h.Fork {
		changes, _ := git(ctx, h.Origin.Path, nil, "status", "--porcelain=v2")
		if dirty := regexp.MustCompile(`(?m)^1 .. S.(M.|.U)( \S+){5} (.*)`).FindStringSubmatch(changes); dirty != nil {
			return protocol.Errorf(protocol.Usage, "the submodule %s has uncommitted changes, which a fork cannot take along", dirty[3]).Hintf("commit them there first")
		}
	}
	return nil
}

// run returns a program's output, or an error in the program's own words.
func run(ctx context.Context, dir string, env []string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var said bytes.Buffer
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	// A broker in the foreground may have been started from a git hook, from tmux or by an agent.
	cmd.Env = append([]string{"HOME=" + os.Getenv("HOME"), "PATH=" + os.Getenv("PATH")}, env...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = dir, &said, time.Second
	out, err := cmd.Output()
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", fmt.Errorf("%s: %s", args[0], cmp.Or(envelope.Prefix(strings.Join(strings.Fields(said.String()), " "), 500), err.Error()))
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}

// git runs no hook, since a session may have written one.
func git(ctx context.Context, dir string, env []string, args ...string) (string, error) {
	return run(ctx, dir, env, append([]string{"git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"}, args...)...)
}

// adding serializes AddWorktree, since git trips over a worktree that is half made.
var adding sync.Mutex

// AddWorktree makes a helper's worktree and branch from its origin's HEAD. If
// resumed, it goes on from whatever a broker that died had got done.
func AddWorktree(ctx context.Context, h *record.Helper, resumed bool) (err error) {
	adding.Lock()
	defer adding.Unlock()
	for late := time.Now().Add(2 * time.Minute); ; time.Sleep(250 * time.Millisecond) {
		// git is never stopped half way, so an earlier broker's may still be at work.
		if err = addWorktree(context.WithoutCancel(ctx), h, resumed); err == nil || !resumed || time.Now().After(late) || ctx.Err() != nil {
			return err
		}
	}
}

func addWorktree(ctx context.Context, h *record.Helper, resumed bool) (err error) {
	var tree string
	if h.Fork {
		if tree, err = snapshot(ctx, h.Origin.Path); err != nil {
			return err
		}
	}
	if err = checkOut(ctx, h, resumed); err != nil || !h.Fork {
		return err
	}
	changes, err := git(ctx, h.Path, nil, "status", "--porcelain")
	if err == nil && (changes == "" || !resumed) {
		_, err = git(ctx, h.Path, nil, "read-tree", "--reset", "-u", tree)
	}
	if err == nil {
		_, err = git(ctx, h.Path, nil, "reset", "--quiet") // It fails for as long as a copy is under way.
	}
	return err
}

func checkOut(ctx context.Context, h *record.Helper, resumed bool) error {
	args := []string{"-b", h.Branch, h.Path, "HEAD"}
	if resumed {
		// git keeps a worktree locked until it is whole, and would say so on the next line.
		list, _ := git(ctx, h.Origin.Path, nil, "worktree", "list", "--porcelain")
		if strings.Contains(list+"\n", "\nbranch refs/heads/"+h.Branch+"\n\n") && strings.Contains(list, "worktree "+h.Path+"\n") {
			return nil
		} else if hasBranch(ctx, h) {
			args = []string{h.Path, h.Branch}
		}
	}
	_, err := git(ctx, h.Origin.Path, nil, append([]string{"worktree", "add", "--quiet"}, args...)...)
	return err
}

func hasBranch(ctx context.Context, h *record.Helper) bool {
	_, err := git(ctx, h.Origin.Path, nil, "rev-parse", "--verify", "refs/heads/"+h.Branch)
	return err == nil
}

// snapshot stores a worktree's files as a tree, through a copy of its index, so that it changes nothing there.
func snapshot(ctx context.Context, dir string) (tree string, err error) {
	index, err := git(ctx, dir, nil, "rev-parse", "--path-format=absolute", "--git-path", "index")
	if err != nil {
		return "", err
	}
	// git replaces an index and never writes into one, so a link is a copy, and keeps its time.
	spare := filepath.Join(filepath.Dir(index), fmt.Sprint("index.relay-", time.Now().UnixNano()))
	if err := os.Link(index, spare); err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", err
	}
	defer func() { _ = os.Remove(spare) }()
	env := []string{"GIT_INDEX_FILE=" + spare}
	add := []string{"add", "--all", "--", "."}
	untracked, _ := git(ctx, dir, env, "ls-files", "--others", "--exclude-standard", "-z") // add meets whatever is wrong.
	for name := range strings.SplitSeq(untracked, "\x00") {
		if nested, ok := strings.CutSuffix(name, "/"); ok { // Only a repository of its own is listed as a folder.
			add = append(add, ":(exclude,literal)"+nested)
		}
	}
	if _, err := git(ctx, dir, env, add...); err != nil {
		return "", err
	}
	return git(ctx, dir, env, "write-tree")
}
