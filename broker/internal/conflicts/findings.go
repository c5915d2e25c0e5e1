package conflicts

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"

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

// Gap is what a check could not look at: the worktree A, or else the pair of A and B, or only a Path of that pair.
type Gap struct {
	A, B uint64
	Path string
}

// withUnchecked adds to a check's findings the earlier ones that lie in its gaps, since nothing shows that those are resolved.
func withUnchecked(findings, earlier []Finding, gaps []Gap) []Finding {
	unchecked := map[Gap]bool{}
	for _, gap := range gaps {
		unchecked[gap] = true
	}
	all := slices.Clone(findings)
	for _, f := range earlier {
		a, b := f.Worktrees[0].ID, f.Worktrees[1].ID
		if unchecked[Gap{A: a}] || unchecked[Gap{A: b}] || unchecked[Gap{A: a, B: b}] || unchecked[Gap{a, b, f.Path}] {
			all = append(all, f)
		}
	}
	order := func(x, y Finding) int {
		return cmp.Or(cmp.Compare(x.Worktrees[0].ID, y.Worktrees[0].ID), cmp.Compare(x.Worktrees[1].ID, y.Worktrees[1].ID), cmp.Compare(x.Path, y.Path))
	}
	slices.SortStableFunc(all, order)
	return slices.CompactFunc(all, func(x, y Finding) bool { return order(x, y) == 0 })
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
	// key is the same each time that the worktree conflicts with the other on this path.
	key uint64
}

// byWorktree returns each worktree's clashes. The findings are in order of pair.
func byWorktree(findings []Finding) map[uint64][]clash {
	found := map[uint64][]clash{}
	for _, f := range findings {
		for side, own := range f.Worktrees {
			clashes, other := found[own.ID], f.Worktrees[1-side]
			key := fnv.New64a()
			_, _ = fmt.Fprintf(key, "%d %d %s", own.ID, other.ID, f.Path)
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
