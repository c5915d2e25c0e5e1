package plan

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/relay/relay/broker/internal/merges/git"
)

// A Worktree is one look at a worktree. It remembers how that differs from each merge base.
type Worktree struct {
	head        string
	uncommitted git.Changes
	sides       memo[string, *side]
}

// NewWorktree takes a worktree's commit, and the changes from that to its files.
func NewWorktree(head string, uncommitted git.Changes) *Worktree {
	return &Worktree{head: head, uncommitted: uncommitted}
}

// A side is how a worktree differs from the first merge base.
type side struct {
	// changes also has each path on which the older commits differ: whatever the side has there is a change from one of them.
	changes        git.Changes
	added, deleted []string
	// addedIn and deletedIn count those paths by folder.
	addedIn, deletedIn map[string]int
	// example has, for each folder, one of the changed files that are in it now.
	example map[string]string
}

func (w *Worktree) side(ctx context.Context, h *History, an *ancestry, older []git.Changes) (*side, error) {
	return w.sides.get(strings.Join(an.commits, " "), func() (*side, error) {
		committed, err := h.diff(ctx, an.commits[0], w.head)
		if err != nil {
			return nil, err
		}
		s := &side{changes: git.Changes{}, example: map[string]string{}}
		maps.Copy(s.changes, committed)
		for path, change := range w.uncommitted {
			if earlier, twice := committed[path]; twice {
				change.Old = earlier.Old
			}
			s.changes[path] = change
		}
		maps.DeleteFunc(s.changes, func(_ string, c git.Change) bool { return c.Old == c.New })
		for _, changes := range older {
			for path, change := range changes {
				if _, changed := s.changes[path]; !changed {
					s.changes[path] = git.Change{Old: change.Old, New: change.Old}
				}
			}
		}
		for path, change := range s.changes {
			exists := change.New.Exists()
			for folder := range git.Folders(path) {
				if exists && path > s.example[folder] {
					s.example[folder] = path
				}
			}
			differs := change.Old.Exists() != exists || slices.ContainsFunc(older, func(changes git.Changes) bool {
				other, changed := changes[path]
				return changed && other.New.Exists() != exists
			})
			if differs && exists {
				s.added = append(s.added, path)
			} else if differs {
				s.deleted = append(s.deleted, path)
			}
		}
		s.addedIn, s.deletedIn = countByFolder(s.added), countByFolder(s.deleted)
		return s, nil
	})
}

// inTheWayOf returns each file that s put where the other side has changed a folder, and one changed file of that folder.
func (s *side) inTheWayOf(other *side) (paths []string) {
	for folder, path := range other.example {
		if s.changes[folder].New.Exists() {
			paths = append(paths, folder, path)
		}
	}
	return paths
}

// mayHaveRenamed returns the deleted paths for which it matters whether s renamed them:
// the files that the other side changed, and the folders to which it added.
func (s *side) mayHaveRenamed(ctx context.Context, h *History, an *ancestry, other *side) (paths []string, err error) {
	if len(s.added) == 0 {
		return nil, nil
	}
	for _, path := range s.deleted {
		if _, changed := other.changes[path]; changed {
			paths = append(paths, path)
		}
	}
	for folder, deleted := range s.deletedIn {
		if other.addedIn[folder] == 0 {
			continue
		}
		base, err := h.list(ctx, an.commits[0])
		if err != nil {
			return nil, err
		}
		if deleted >= base.below[folder] || len(an.commits) > 1 {
			paths = append(paths, folder)
		}
	}
	return paths, nil
}
