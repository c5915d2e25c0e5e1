package conflicts

import (
	"fmt"
	"hash/fnv"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol/conflict"
)

// Finding is a path on which two worktrees would conflict.
type Finding struct {
	Worktrees [2]identity.Place
	Path      string
	Kind      conflict.Kind
	Lines     [2][]conflict.Range
}

// A clash is the conflicts with one other worktree, as a worktree sees them.
type clash struct {
	other identity.Place
	files []file
}

type file struct {
	path string
	kind conflict.Kind
	// lines are those of the worktree's own file.
	lines []conflict.Range
	// key is the same each time that the worktrees conflict on this path.
	key uint64
}

// byWorktree returns each worktree's clashes. The findings are in order of pair.
func byWorktree(findings []Finding) map[uint64][]clash {
	found := map[uint64][]clash{}
	for _, f := range findings {
		key := fnv.New64a()
		_, _ = fmt.Fprintf(key, "%d %d %s", f.Worktrees[0].ID, f.Worktrees[1].ID, f.Path)
		for side, own := range f.Worktrees {
			clashes, other := found[own.ID], f.Worktrees[1-side]
			if len(clashes) == 0 || clashes[len(clashes)-1].other.ID != other.ID {
				clashes = append(clashes, clash{other: other})
			}
			last := &clashes[len(clashes)-1]
			last.files = append(last.files, file{f.Path, f.Kind, f.Lines[side], key.Sum64()})
			found[own.ID] = clashes
		}
	}
	return found
}
