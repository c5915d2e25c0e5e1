package merges

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/relay/relay/protocol/conflict"
)

// A Request names worktrees of one repository. What is cached of its other worktrees is dropped.
type Request struct {
	Worktrees []Worktree
	// Overlap adds the files that both changed but that merge cleanly.
	Overlap bool
	// Variables say where the person's git settings are. With none, those of the repository's last request stay in force.
	Variables []string
}

// A Worktree is one side of the merges. Its ID is not zero.
type Worktree struct {
	ID   uint64
	Path string
	// Fresh asks for a new look at its files. Otherwise the last look is used, while HEAD and the index are unchanged.
	Fresh bool
}

// A Report is sorted by pair, and then by path.
type Report struct {
	Findings  []Finding
	Unchecked []Unchecked
}

// A Finding is a path on which the worktrees A and B clash. A is less than B.
type Finding struct {
	Path string
	A, B uint64
	Kind Kind
	// LinesA and LinesB are empty where there are no lines to show, as for a binary or deleted file.
	LinesA, LinesB []Range
}

// These are as on the socket.
type (
	Kind  = conflict.Kind
	Range = conflict.Range
)

// The kinds of Finding.
const (
	Content, AddAdd, ModifyDelete, Rename = conflict.Content, conflict.AddAdd, conflict.ModifyDelete, conflict.Rename
	Binary, Submodule, FileDirectory      = conflict.Binary, conflict.Submodule, conflict.FileDirectory
	Overlap                               = conflict.Overlap
)

// Unchecked is something about which a Report says nothing.
type Unchecked struct {
	// B is zero if the whole worktree A was not checked.
	A, B uint64
	// Path is set if only that path was not checked.
	Path string
	// Why is a plain clause, such as "it is in the middle of a rebase".
	Why string
}

func (r *Report) skip(a, b uint64, path string, why error) {
	text := why.Error()
	if errors.Is(why, context.Canceled) || errors.Is(why, context.DeadlineExceeded) {
		text = "the check was stopped before it finished"
	}
	r.Unchecked = append(r.Unchecked, Unchecked{a, b, path, text})
}

// add copies another report into r, so that a caller cannot change what is cached.
func (r *Report) add(other Report) {
	for _, f := range other.Findings {
		f.LinesA, f.LinesB = slices.Clone(f.LinesA), slices.Clone(f.LinesB)
		r.Findings = append(r.Findings, f)
	}
	r.Unchecked = append(r.Unchecked, other.Unchecked...)
}

func (r *Report) sort() {
	slices.SortFunc(r.Findings, func(x, y Finding) int {
		return cmp.Or(cmp.Compare(x.A, y.A), cmp.Compare(x.B, y.B), cmp.Compare(x.Path, y.Path))
	})
	slices.SortFunc(r.Unchecked, func(x, y Unchecked) int {
		return cmp.Or(cmp.Compare(x.A, y.A), cmp.Compare(x.B, y.B), cmp.Compare(x.Path, y.Path))
	})
}
