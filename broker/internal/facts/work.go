package facts

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/relay/relay/broker/internal/record"
)

// statusPatience is how long git may take to say what state a worktree is in.
const statusPatience = 10 * time.Second

// ReadWork returns the state of a worktree. It is zero if git fails, or there is no commit.
func ReadWork(ctx context.Context, path string) (work record.Work) {
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", "--no-optional-locks", "-c", "core.fsmonitor=false", "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=normal")
	cmd.Dir, cmd.Env = path, []string{"HOME=" + os.Getenv("HOME"), "PATH=" + os.Getenv("PATH")}
	cmd.Env = append(cmd.Env, "GIT_CEILING_DIRECTORIES="+filepath.Dir(path)) // A Jujutsu workspace may lie inside another's worktree.
	out, err := cmd.Output()
	if err != nil {
		return work
	}
	for line := range strings.Lines(string(out)) {
		switch words := strings.Fields(line); {
		case words[0] != "#":
			work.Uncommitted = true
		case words[1] == "branch.oid" && words[2] != "(initial)":
			work.Commit = words[2]
		case words[1] == "branch.head" && words[2] != "(detached)":
			work.Branch = words[2]
		}
	}
	return work
}
