package snapshot

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/relay/relay/broker/internal/merges/git"
)

// maxChanges bounds the changed and new files of one worktree.
const maxChanges = 200_000

// status returns the changes from HEAD to the files, and what the index has for each file that differs from it.
func status(ctx context.Context, r git.Runner) (changes git.Changes, staged map[string]git.Entry, err error) {
	// To see whether a submodule is dirty, git would run in it, with its configuration.
	out, err := r.Run(ctx, "", "status", "--porcelain=v2", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
	if err != nil {
		return nil, nil, err
	}
	if changes, staged, err = parseStatus(out); err != nil {
		return nil, nil, err
	}
	// A file that was removed after git add -N is shown as an empty file of HEAD's that was deleted.
	for _, change := range changes {
		if !change.New.Exists() && change.Old.Empty() {
			out, err = r.Run(ctx, "", "diff-index", "--cached", "--name-only", "-z", "--diff-filter=A", "HEAD", "--")
			for _, path := range git.Records(out) {
				changes[path] = git.Change{New: changes[path].New}
			}
			break
		}
	}
	return changes, staged, err
}

func parseStatus(out string) (changes git.Changes, staged map[string]git.Entry, err error) {
	if strings.Count(out, "\x00") > maxChanges {
		return nil, nil, fmt.Errorf("it has more than %d changed or new files", maxChanges)
	}
	changes, staged = git.Changes{}, map[string]git.Entry{}
	for _, record := range git.Records(out) {
		switch kind, rest, _ := strings.Cut(record, " "); kind {
		case "1":
			// The states, the submodule's state, three modes, two IDs and the path.
			f := strings.SplitN(rest, " ", 8)
			if len(f) < 8 || len(f[0]) != 2 {
				return nil, nil, git.ErrOutput
			}
			path, index := f[7], git.NewEntry(f[3], f[6])
			change := git.Change{Old: git.NewEntry(f[2], f[5]), New: index}
			if f[0][1] != '.' {
				change.New, staged[path] = git.NewEntry(f[4], ""), index
			}
			changes[path] = change
		case "?":
			// Only a nested repository is listed as a folder. git add would make it a submodule.
			path, nested := strings.CutSuffix(rest, "/")
			change := git.Change{Old: changes[path].Old, New: git.Entry{Mode: git.File}}
			if nested {
				change.New.Mode = git.Gitlink
			}
			changes[path] = change
		case "u":
			return nil, nil, errors.New("it has unresolved conflicts of its own")
		default:
			return nil, nil, git.ErrOutput
		}
	}
	return changes, staged, nil
}
