// Package plan picks the few paths that decide the merge of two worktrees.
//
// A merge of only those paths finds the same conflicts as a merge of everything. It costs
// the same in any size of repository, and its objects can be copied to a store of their own.
package plan

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/relay/relay/broker/internal/merges/git"
)

// MaxPaths bounds the paths in one merge.
const MaxPaths = 2000

// A Plan is a merge, cut down to the paths that matter.
type Plan struct {
	// Paths are sorted. If there are none, the merge is clean.
	Paths []string
	// Shared are those of Paths that both sides may have changed.
	Shared []string
	// Renames is true if Paths has everything that a side added or deleted, so that git can find renames.
	Renames bool
	// Placeholders are paths at which every version needs an empty file. They stand for files that
	// were left out, which keep a folder from counting as renamed, or are in the way of one that was.
	Placeholders []string
	// Skipped are deleted files and folders that may have been renamed, when there are too many paths to find out.
	Skipped []string
	// Versions are the two sides, then the merge bases, and then any older commits.
	Versions []Version
	// Bases is the number of merge bases.
	Bases int
}

// A Version is what a side or a commit has at the Paths.
type Version struct {
	// Commit is empty for a side.
	Commit string
	Files  map[string]git.Entry
	// Parents are positions in Versions.
	Parents []int
}

// Make plans the merge of two worktrees. It leaves out what both changed in the same way, unless overlap is set.
func (h *History) Make(ctx context.Context, a, b *Worktree, overlap bool) (*Plan, error) {
	an, err := h.ancestry(ctx, a.head, b.head)
	if err != nil {
		return nil, err
	}
	// Every version is described by its changes from the first merge base.
	older := make([]git.Changes, len(an.commits))
	for i, commit := range an.commits {
		if older[i], err = h.diff(ctx, an.commits[0], commit); err != nil {
			return nil, err
		}
	}
	var sides [2]*side
	for i, w := range []*Worktree{a, b} {
		if sides[i], err = w.side(ctx, h, an, older); err != nil {
			return nil, err
		}
	}
	p := &Plan{Bases: an.bases, Shared: shared(sides, overlap)}
	paths := setOf(p.Shared, sides[0].inTheWayOf(sides[1]), sides[1].inTheWayOf(sides[0]))

	var moved []string
	for i, s := range sides {
		found, err := s.mayHaveRenamed(ctx, h, an, sides[1-i])
		if err != nil {
			return nil, err
		}
		moved = append(moved, found...)
	}
	if len(moved) > 0 {
		all := setOf(slices.Collect(maps.Keys(paths)), sides[0].added, sides[0].deleted, sides[1].added, sides[1].deleted)
		if p.Renames = len(all) <= MaxPaths; p.Renames {
			paths = all
		} else {
			p.Skipped = slices.Sorted(maps.Keys(setOf(moved)))
			for _, path := range p.Skipped {
				delete(paths, path)
			}
			p.Shared = slices.DeleteFunc(p.Shared, func(path string) bool { return !paths[path] })
		}
	}
	if len(paths) > MaxPaths || len(p.Skipped) > MaxPaths {
		return nil, fmt.Errorf("both changed more than %d of the same files", MaxPaths)
	}
	p.Paths = slices.Sorted(maps.Keys(paths))
	p.addVersions(an, sides, older)
	if p.Renames {
		err = p.addPlaceholders(ctx, h, setOf(moved))
	}
	return p, err
}

// shared returns the paths that both sides changed.
func shared(sides [2]*side, alike bool) (paths []string) {
	few, many := sides[0].changes, sides[1].changes
	if len(few) > len(many) {
		few, many = many, few
	}
	for path, one := range few {
		other, both := many[path]
		if unread := one.New.Exists() && one.New.ID == ""; both && (alike || unread || one.New != other.New) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

func (p *Plan) addVersions(an *ancestry, sides [2]*side, older []git.Changes) {
	add := func(commit string, changes git.Changes, parents []int) {
		v := Version{Commit: commit, Files: map[string]git.Entry{}}
		for _, parent := range parents {
			v.Parents = append(v.Parents, parent+len(sides))
		}
		for _, path := range p.Paths {
			entry := sides[1].changes[path].Old
			if change, changed := changes[path]; changed {
				entry = change.New
			} else if change, changed := sides[0].changes[path]; changed {
				entry = change.Old
			}
			if entry.Exists() {
				v.Files[path] = entry
			}
		}
		p.Versions = append(p.Versions, v)
	}
	bases := make([]int, an.bases)
	for i := range bases {
		bases[i] = i
	}
	for _, s := range sides {
		add("", s.changes, bases)
	}
	for i, commit := range an.commits {
		add(commit, older[i], an.parents[commit])
	}
}

// addPlaceholders relies on Renames: a file that was left out was neither added nor deleted, so every version has it.
func (p *Plan) addPlaceholders(ctx context.Context, h *History, moved map[string]bool) error {
	base := p.Versions[2]
	all, err := h.list(ctx, base.Commit)
	folders := countByFolder(p.Paths)
	// A file that follows a renamed folder keeps its name, so only something of that name can be in its way.
	names := map[string]bool{}
	for _, file := range p.Paths {
		for folder := range git.Folders(file) {
			if moved[folder] {
				names[path.Base(file)] = true
			}
		}
	}
	inTheWay := func(name string) bool {
		return names[path.Base(name)] && (folders[path.Dir(name)] > 0 || path.Dir(name) == ".")
	}
	for _, file := range all.files {
		if len(names) > 0 && inTheWay(file) && !base.Files[file].Exists() {
			p.Placeholders = append(p.Placeholders, file)
		}
	}
	included := countByFolder(slices.Collect(maps.Keys(base.Files)))
	for folder, files := range all.below {
		if files > included[folder] && (folders[folder] > 0 || inTheWay(folder)) {
			p.Placeholders = append(p.Placeholders, folder+"/.relay-other-files")
		}
	}
	slices.Sort(p.Placeholders)
	return err
}

func setOf(lists ...[]string) map[string]bool {
	set := map[string]bool{}
	for _, list := range lists {
		for _, item := range list {
			set[item] = true
		}
	}
	return set
}
