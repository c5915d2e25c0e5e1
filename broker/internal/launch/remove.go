package launch

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/relay/relay/broker/internal/record"
)

// RemoveWorktree removes a helper's worktree and branch if nothing would be lost. Otherwise it says why they stay.
func RemoveWorktree(ctx context.Context, h *record.Helper, path string) (kept string) {
	err := checkFiles(ctx, path)
	if err == nil {
		err = checkCommits(ctx, h, path)
	}
	if err == nil {
		_, err = git(ctx, h.Origin.Common, nil, "worktree", "remove", path)
	}
	if err != nil {
		return err.Error()
	}
	_, _ = git(ctx, h.Origin.Common, nil, "branch", "-D", h.Branch) // A branch that stays does no harm.
	return ""
}

// checkFiles fails if a worktree may have a file that no commit has.
func checkFiles(ctx context.Context, path string) error {
	changes, err := git(ctx, path, nil, "status", "--porcelain", "--ignored", "--untracked-files=normal", "--ignore-submodules=none")
	if err != nil {
		return err
	} else if changes != "" {
		return errors.New("it has uncommitted or ignored files")
	}
	// git status looks neither into a submodule that is not set up, nor at a file that it was told to skip.
	index, err := git(ctx, path, nil, "ls-files", "-v", "--stage", "-z")
	for entry := range strings.SplitSeq(strings.TrimSuffix(index, "\x00"), "\x00") {
		flags, name, listed := strings.Cut(entry, "\t")
		if strings.Contains(flags, " 160000 ") {
			if inside, _ := os.ReadDir(filepath.Join(path, name)); len(inside) > 0 {
				return errors.New("the submodule " + name + " has files")
			}
		} else if listed && !strings.HasPrefix(flags, "H") {
			if _, missing := os.Lstat(filepath.Join(path, name)); missing == nil {
				return errors.New("git was told to skip " + name + ", which may have changes")
			}
		}
	}
	return err
}

// checkCommits fails if the worktree has ever been at a commit that no other branch has, since its reflog goes with it.
func checkCommits(ctx context.Context, h *record.Helper, path string) error {
	visited, err := git(ctx, path, nil, "reflog", "show", "--format=%H", "HEAD", "--")
	if err != nil {
		return err
	}
	args := slices.Concat([]string{"rev-list", "--max-count=1", "HEAD", "refs/heads/" + h.Branch}, slices.Compact(strings.Fields(visited)),
		[]string{"--not", "--exclude=" + h.Branch, "--branches"})
	if base, err := git(ctx, h.Origin.Path, nil, "rev-parse", "--verify", "HEAD"); err == nil {
		args = append(args, base)
	}
	unmerged, err := git(ctx, path, nil, append(args, "--")...)
	if err == nil && unmerged != "" {
		return errors.New("it has commits that are not merged, such as " + unmerged[:min(len(unmerged), 12)])
	}
	return err
}
