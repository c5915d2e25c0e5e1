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
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/relay/relay/broker/internal/gitenv"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// patience is how long git or tmux may take over one step.
const patience = 5 * time.Minute

// gitCryptKeys is the folder, in a git directory, that has the keys of a repository that git-crypt has unlocked.
const gitCryptKeys = "git-crypt/keys"

// Check refuses a helper that could not be started, so that nobody is asked to approve it.
func Check(ctx context.Context, h *record.Helper) error {
	for _, program := range []string{"git", "tmux"} {
		if _, err := exec.LookPath(program); err != nil {
			return protocol.Errorf(protocol.Usage, "a helper needs %s, which is not on the broker's PATH", program).
				Hintf("install it; if it is installed, run relayctl restart in a terminal that finds it")
		}
	}
	if _, err := FindHost(h.Host, h.Template.Environ()); err != nil {
		return err
	}
	if _, err := os.Lstat(filepath.Join(h.Origin.Path, ".git")); err != nil && h.Origin.Path != h.Origin.Common {
		return protocol.Errorf(protocol.Usage, "a helper gets a git worktree, and %s is not one", h.Origin.Path).
			Hintf("run it in a folder where git works, such as a colocated Jujutsu workspace")
	}
	if err := checkFree(ctx, h); err != nil {
		return err
	}
	env := gitenv.From(h.Template.Environ())
	if _, err := git(ctx, h.Origin.Path, env, "rev-parse", "--verify", "HEAD"); err != nil {
		return protocol.Errorf(protocol.Usage, "%s has no commit to start from", h.Origin.Path).Hintf("make one first")
	}
	if h.Fork {
		changes, _ := git(ctx, h.Origin.Path, env, "status", "--porcelain=v2")
		if dirty := regexp.MustCompile(`(?m)^1 .. S.(M.|.U)( \S+){5} (.*)`).FindStringSubmatch(changes); dirty != nil {
			return protocol.Errorf(protocol.Usage, "the submodule %s has uncommitted changes, which a fork cannot take along", dirty[3]).Hintf("commit them there first")
		}
	}
	_, err := includeFile(h)
	return err
}

// FindHost returns the path of a host's program. It looks on the PATH among the person's
// variables before the broker's own, which is short when the broker runs as a service.
func FindHost(host protocol.Host, variables []string) (string, error) {
	for _, variable := range append(slices.Clip(variables), "PATH="+os.Getenv("PATH")) {
		list, isPath := strings.CutPrefix(variable, "PATH=")
		if !isPath {
			continue
		}
		for _, dir := range filepath.SplitList(list) {
			program, err := exec.LookPath(filepath.Join(dir, string(host)))
			if err == nil && filepath.IsAbs(dir) {
				return program, nil
			}
		}
	}
	return "", protocol.Errorf(protocol.Usage, "a helper needs %s, which is not on your PATH", host).Hintf("install it, or use a terminal that finds it")
}

// checkFree fails if the helper's path or the name of its branch is taken.
func checkFree(ctx context.Context, h *record.Helper) error {
	if _, err := os.Lstat(h.Path); err == nil {
		return protocol.Errorf(protocol.BadName, "the helper's worktree would be %s, which exists", h.Path).Hintf("choose another name")
	}
	if _, err := repoGit(ctx, h, "rev-parse", "--verify", branchRef(h)); err == nil {
		return protocol.Errorf(protocol.BadName, "there is already a branch %s", h.Branch).Hintf("choose another name")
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
	command := []string{"git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"}
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err != nil {
		command = append(command, "--git-dir="+dir) // With safe.bareRepository=explicit, git uses a bare repository only if it is named.
	}
	return run(ctx, dir, env, append(command, args...)...)
}

// adding serializes the making and removing of worktrees, since git trips over one that is half made.
var adding sync.Mutex

// AddWorktree makes a helper's worktree and branch from its origin's HEAD. If resumed, it goes on
// from whatever a broker that died had got done. If it fails, it leaves nothing, unless ctx has
// ended: the next broker then resumes. env is git's environment, from package gitenv.
func AddWorktree(ctx context.Context, h *record.Helper, env []string, resumed bool) error {
	adding.Lock()
	defer adding.Unlock()
	// git is never stopped half way, so an earlier broker's may still be at work.
	steady := context.WithoutCancel(ctx)
	for late := time.Now().Add(2 * time.Minute); ; time.Sleep(250 * time.Millisecond) {
		err := addWorktree(steady, h, env, resumed)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if resumed && time.Now().Before(late) {
			continue
		}
		if left := removeWorktree(steady, h); left != nil {
			return fmt.Errorf("%w; what was made for it could not be removed: %w", err, left)
		}
		return err
	}
}

// addWorktree may be run again after it was cut short at any point.
func addWorktree(ctx context.Context, h *record.Helper, env []string, resumed bool) (err error) {
	tree := "HEAD"
	if h.Fork {
		if tree, err = snapshot(ctx, h.Origin.Path, env); err != nil {
			return err
		}
	}
	if err := addEmptyWorktree(ctx, h, env); err != nil {
		return err
	}
	if err := copyFilterKeys(ctx, h, env); err != nil {
		return err
	}
	steps := [][]string{{"read-tree", "--reset", "-u", "--no-recurse-submodules", tree}}
	if resumed {
		steps = append(steps, []string{"clean", "-dxfq"}) // A file may be half copied.
	}
	if h.Fork {
		steps = append(steps, []string{"reset", "--quiet"})
	}
	for _, step := range steps {
		if _, err := git(ctx, h.Path, env, step...); err != nil {
			return err
		}
	}
	return copyIncluded(ctx, h, env)
}

// addEmptyWorktree makes the branch, the folder and git's record of it, where they are missing.
// The person may have taken the name or the path while the request waited for approval.
func addEmptyWorktree(ctx context.Context, h *record.Helper, env []string) error {
	if !ownsBranch(ctx, h) {
		if err := checkFree(ctx, h); err != nil {
			return err
		}
		if _, err := git(ctx, h.Origin.Path, env, "update-ref", "--create-reflog", "-m", branchMark(h), branchRef(h), "HEAD", ""); err != nil {
			return err
		}
	}
	if onBranch(ctx, h) {
		return nil
	}
	_, err := git(ctx, h.Origin.Path, env, "worktree", "add", "--quiet", "--no-checkout", h.Path, h.Branch)
	return err
}

// copyFilterKeys gives the new worktree the keys of git-crypt, which looks for them in
// each worktree's own git directory. Without them, its filter fails on every encrypted file.
func copyFilterKeys(ctx context.Context, h *record.Helper, env []string) error {
	from, err := git(ctx, h.Origin.Path, env, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return err
	}
	keys, _ := os.ReadDir(filepath.Join(from, gitCryptKeys)) // Most repositories have none.
	if len(keys) == 0 {
		return nil
	}
	to, err := git(ctx, h.Path, env, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(to, gitCryptKeys), 0o700); err != nil {
		return err
	}
	for _, key := range keys {
		secret, err := os.ReadFile(filepath.Join(from, gitCryptKeys, key.Name()))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(to, gitCryptKeys, key.Name()), secret, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// RemoveWorktree takes back AddWorktree, for a helper that has done no work. It keeps no copy.
// It leaves a branch or a folder that was not made for this helper, and both if the branch has moved.
func RemoveWorktree(ctx context.Context, h *record.Helper) error {
	adding.Lock()
	defer adding.Unlock()
	return removeWorktree(context.WithoutCancel(ctx), h)
}

func removeWorktree(ctx context.Context, h *record.Helper) error {
	if !ownsBranch(ctx, h) {
		return nil
	}
	if onBranch(ctx, h) {
		// The second --force is for the lock that a git which was killed leaves behind.
		if _, err := repoGit(ctx, h, "worktree", "remove", "--force", "--force", h.Path); err != nil {
			return err
		}
	}
	_, err := repoGit(ctx, h, "branch", "--delete", "--force", h.Branch)
	return err
}

// repoGit runs git in the helper's repository, whether or not the worktree that it came from is still there.
func repoGit(ctx context.Context, h *record.Helper, args ...string) (string, error) {
	return git(ctx, h.Origin.Common, nil, append([]string{"--git-dir=" + h.Origin.Common}, args...)...)
}

func branchRef(h *record.Helper) string { return "refs/heads/" + h.Branch }

// branchMark is the first entry in the reflog of a helper's branch.
func branchMark(h *record.Helper) string { return fmt.Sprint("relay: created for helper ", h.Session) }

// ownsBranch reports whether the branch was made for this helper, and is still at the commit that it began at.
func ownsBranch(ctx context.Context, h *record.Helper) bool {
	reflog, _ := repoGit(ctx, h, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", branchRef(h), "--")
	tip, _, _ := strings.Cut(reflog, " ")
	return strings.HasSuffix(reflog, tip+" "+branchMark(h))
}

// onBranch reports whether the helper's path is a worktree of its repository that has its branch checked out.
func onBranch(ctx context.Context, h *record.Helper) bool {
	path, _ := repoGit(ctx, h, "for-each-ref", "--format=%(worktreepath)", branchRef(h))
	return path == h.Path
}

// snapshot stores a worktree's files as a tree, through a copy of its index, so that it changes nothing there.
func snapshot(ctx context.Context, dir string, env []string) (tree string, err error) {
	index, err := git(ctx, dir, env, "rev-parse", "--path-format=absolute", "--git-path", "index")
	if err != nil {
		return "", err
	}
	// git replaces an index and never writes into one, so a link is a copy, and keeps its time.
	spare := filepath.Join(filepath.Dir(index), fmt.Sprint("index.relay-", time.Now().UnixNano()))
	if err := os.Link(index, spare); err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", err
	}
	defer func() { _ = os.Remove(spare) }()
	env = append(slices.Clip(env), "GIT_INDEX_FILE="+spare)
	add := []string{"add", "--all", "--", "."}
	others, _ := git(ctx, dir, env, "ls-files", "--others", "--exclude-standard", "-z") // add meets whatever is wrong.
	for name := range strings.SplitSeq(others, "\x00") {
		if nested, ok := strings.CutSuffix(name, "/"); ok { // Only a repository of its own is listed as a folder.
			add = append(add, ":(exclude,literal)"+nested)
		}
	}
	if _, err := git(ctx, dir, env, add...); err != nil {
		return "", err
	}
	return git(ctx, dir, env, "write-tree")
}
