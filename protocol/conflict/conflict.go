// Package conflict defines the operation that lists the merge conflicts between a repository's worktrees.
package conflict

import (
	"strconv"
	"strings"

	"github.com/relay/relay/protocol"
)

// Op merges each pair of the caller's repository's worktrees as they are now, and changes none of them.
const Op protocol.Op[Request, List] = "conflicts"

// Request asks for the conflicts. Overlap adds the files that both changed but that merge cleanly.
type Request struct {
	Overlap bool `json:"overlap,omitzero"`
}

// List has the conflicts by pair and then by path, and last what was not checked. More counts those for which it has no room.
type List struct {
	Conflicts []Conflict `json:"conflicts"`
	More      int        `json:"more,omitzero"`
}

// Conflict is a path on which two worktrees clash.
type Conflict struct {
	Path string `json:"path"`
	// Worktrees are the names of their folders, or the paths of those that share a name. Branches and Lines are in the same order.
	Worktrees []string  `json:"worktrees"`
	Branches  []string  `json:"branches"`
	Kind      Kind      `json:"kind"`
	Lines     [][]Range `json:"lines,omitzero"`
	// Why goes with NotChecked, which may be about one worktree, and may have no path.
	Why string `json:"why,omitzero"`
}

// Kind says how two worktrees clash on a path.
type Kind string

// The kinds. All but the last two are conflicts.
const (
	Content       Kind = "content"
	AddAdd        Kind = "add_add"
	ModifyDelete  Kind = "modify_delete"
	Rename        Kind = "rename"
	Binary        Kind = "binary"
	Submodule     Kind = "submodule"
	FileDirectory Kind = "file_directory" // Also a file against a symbolic link.
	Overlap       Kind = "overlap"
	NotChecked    Kind = "not_checked"
)

// Range is lines of one side's file as it is now. It counts from 1, and includes To.
// For lines that the side removed, it is the line before them.
type Range struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// Spell returns the first few ranges, as in "3,10-12".
func Spell(ranges []Range) string {
	const most = 8
	var words []string
	for _, r := range ranges[:min(most, len(ranges))] {
		word := strconv.Itoa(r.From)
		if r.To != r.From {
			word += "-" + strconv.Itoa(r.To)
		}
		words = append(words, word)
	}
	if len(ranges) > most {
		words = append(words, "…")
	}
	return strings.Join(words, ",")
}
