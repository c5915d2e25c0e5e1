package plan

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/relay/relay/broker/internal/merges/git"
)

// maxAncestors bounds the commits in an ancestry.
const maxAncestors = 16

// A History answers questions about a repository's commits, and remembers the answers. It is safe for concurrent use.
type History struct {
	runner   git.Runner
	shallow  bool
	bases    memo[[2]string, []string]
	diffs    memo[[2]string, git.Changes]
	listings memo[string, listing]
}

// NewHistory returns a History of the commits that r can read.
func NewHistory(r git.Runner, shallow bool) *History { return &History{runner: r, shallow: shallow} }

// An ancestry is the part of the history that a merge of two commits uses.
type ancestry struct {
	// commits start with the merge bases. If there are several, git first merges them with each other, so their bases follow.
	commits []string
	bases   int
	// parents are positions in commits.
	parents map[string][]int
}

func (h *History) ancestry(ctx context.Context, a, b string) (*ancestry, error) {
	bases, err := h.mergeBases(ctx, a, b)
	switch {
	case err != nil:
		return nil, err
	case len(bases) == 0 && h.shallow:
		return nil, errors.New("the clone is too shallow to have a commit that they share")
	case len(bases) == 0:
		return nil, errors.New("their histories are unrelated")
	}
	an := &ancestry{commits: slices.Clone(bases), bases: len(bases), parents: map[string][]int{}}
	return an, h.addBasesOf(ctx, an, bases)
}

func (h *History) addBasesOf(ctx context.Context, an *ancestry, commits []string) error {
	if len(an.commits) > maxAncestors {
		return errors.New("their histories have merged each other too often")
	}
	for i, a := range commits {
		for _, b := range commits[:i] {
			bases, err := h.mergeBases(ctx, a, b)
			if err != nil {
				return err
			}
			for _, base := range bases {
				if !slices.Contains(an.commits, base) {
					an.commits = append(an.commits, base)
				}
				for _, child := range []string{a, b} {
					if at := slices.Index(an.commits, base); !slices.Contains(an.parents[child], at) {
						an.parents[child] = append(an.parents[child], at)
					}
				}
			}
			if err := h.addBasesOf(ctx, an, bases); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *History) mergeBases(ctx context.Context, a, b string) ([]string, error) {
	if a == b {
		return []string{a}, nil
	}
	return h.bases.get([2]string{a, b}, func() ([]string, error) {
		out, err := h.runner.Run(ctx, "", "merge-base", "--all", a, b)
		if git.SaidNo(err) {
			err = nil
		}
		return strings.Fields(out), err
	})
}

func (h *History) diff(ctx context.Context, from, to string) (git.Changes, error) {
	if from == to {
		return nil, nil
	}
	return h.diffs.get([2]string{from, to}, func() (git.Changes, error) {
		out, err := h.runner.Run(ctx, "", "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to)
		if err != nil {
			return nil, err
		}
		return parseDiff(out)
	})
}

// parseDiff reads pairs of records: two modes, two IDs and a letter, and then a path.
func parseDiff(out string) (git.Changes, error) {
	changes := git.Changes{}
	for record := range slices.Chunk(git.Records(out), 2) {
		f := strings.Fields(strings.TrimPrefix(record[0], ":"))
		if len(record) != 2 || len(f) != 5 {
			return nil, git.ErrOutput
		}
		changes[record[1]] = git.Change{Old: git.NewEntry(f[0], f[2]), New: git.NewEntry(f[1], f[3])}
	}
	return changes, nil
}

// A listing is the files of a commit, and how many are below each folder.
type listing struct {
	files []string
	below map[string]int
}

func (h *History) list(ctx context.Context, commit string) (listing, error) {
	return h.listings.get(commit, func() (listing, error) {
		out, err := h.runner.Run(ctx, "", "ls-tree", "-r", "-z", "--name-only", commit)
		files := git.Records(out)
		return listing{files, countByFolder(files)}, err
	})
}

func countByFolder(paths []string) map[string]int {
	counts := map[string]int{}
	for _, path := range paths {
		for folder := range git.Folders(path) {
			counts[folder]++
		}
	}
	return counts
}

// Keep forgets the answers about all other commits.
func (h *History) Keep(commits map[string]bool) {
	both := func(key [2]string) bool { return commits[key[0]] && commits[key[1]] }
	h.bases.keep(both)
	h.diffs.keep(both)
	h.listings.keep(func(commit string) bool { return commits[commit] })
}
