package merges

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/relay/relay/broker/internal/merges/git"
	"github.com/relay/relay/broker/internal/merges/snapshot"
	"github.com/relay/relay/broker/internal/merges/threeway"
)

// explain turns the result of a merge into findings with their lines.
func (a *attempt) explain(ctx context.Context, result *threeway.Result) (report Report, err error) {
	// Each finding has two diffs, one for each side. One with no New stands for no lines.
	var diffs []threeway.Diff
	add := func(path string, kind Kind, lines [2]threeway.Diff, unchecked error) {
		if unchecked != nil {
			report.skip(a.sides[0].ID, a.sides[1].ID, path, unchecked)
		} else if kind != Overlap || a.overlap {
			report.Findings = append(report.Findings, Finding{Path: path, A: a.sides[0].ID, B: a.sides[1].ID, Kind: kind})
			diffs = append(diffs, lines[:]...)
		}
	}
	for path, c := range result.Conflicts {
		kind, unchecked := a.judge(ctx, c)
		var lines [2]threeway.Diff
		if kind == ModifyDelete {
			lines = a.changedLines(path, c.Base, c.Sides)
		} else if (kind == Content || kind == AddAdd) && a.hasText(c) {
			if lines, err = result.Disputed(a.store, c); err != nil {
				return report, err
			}
		}
		add(path, kind, lines, unchecked)
	}
	for _, path := range a.plan.Shared {
		if a.overlap && result.Conflicts[path] == nil && a.bothChanged(path) {
			sides := [2]git.Entry{a.entry(0, path), a.entry(1, path)}
			add(path, Overlap, a.changedLines(path, a.entry(2, path), sides), nil)
		}
	}
	ranges, err := threeway.Lines(ctx, a.store, diffs)
	for i, found := range ranges {
		f := &report.Findings[i/2]
		lines := [2]*[]Range{&f.LinesA, &f.LinesB}[i%2]
		for _, r := range found {
			*lines = append(*lines, Range(r))
		}
	}
	return report, cmp.Or(context.Cause(ctx), err)
}

func (a *attempt) entry(version int, path string) git.Entry {
	return a.input.Commits[version].Files[path]
}

// bothChanged reports whether each side differs from every merge base.
func (a *attempt) bothChanged(path string) bool {
	for base := 2; base < 2+a.plan.Bases; base++ {
		if entry := a.entry(base, path); entry == a.entry(0, path) || entry == a.entry(1, path) {
			return false
		}
	}
	return true
}

// judge returns the kind of a conflict, or why a real merge might not have it.
func (a *attempt) judge(ctx context.Context, c *threeway.Conflict) (Kind, error) {
	if unread := cmp.Or(a.unread[c.Sides[0].ID], a.unread[c.Sides[1].ID], a.unread[c.Base.ID]); unread != nil {
		return "", unread
	}
	has := func(word string) bool {
		return slices.ContainsFunc(c.Types, func(kind string) bool { return strings.Contains(kind, word) })
	}
	switch gitlinks := c.Sides[0].Mode == git.Gitlink && c.Sides[1].Mode == git.Gitlink; {
	case has("rename"):
		return Rename, nil
	case gitlinks && c.Base.Mode == git.Gitlink:
		return a.judgeSubmodule(ctx, c)
	case gitlinks:
		return Submodule, nil
	case has("file/directory") || has("distinct"):
		return FileDirectory, nil
	case has("modify/delete") && a.plan.Renames && a.filtered(c.Path):
		return "", snapshot.ErrFiltered // Only the filter could show whether the file was renamed.
	case has("modify/delete"):
		return ModifyDelete, nil
	case has("binary") && a.method(c.Path) == snapshot.Driver:
		return "", errors.New("it has a merge driver, which relay does not run")
	case !c.Base.Exists():
		return AddAdd, nil
	case has("binary") || a.filtered(c.Path):
		return Binary, nil
	}
	return Content, nil
}

// judgeSubmodule follows git, which merges two commits of a submodule only if both are ahead of the base and one contains the other.
func (a *attempt) judgeSubmodule(ctx context.Context, c *threeway.Conflict) (Kind, error) {
	unknown := errors.New("it is a submodule, and its commits are not here to compare")
	var commons []string
	for _, look := range a.looks {
		if place, err := look.Submodule(c.Path); err == nil {
			commons = append(commons, place.Common)
		}
	}
	if len(commons) == 0 {
		return "", unknown
	}
	known := true
	contains := func(commit, ancestor git.Entry) bool {
		_, err := a.reader.Reading(commons...).Run(ctx, "", "merge-base", "--is-ancestor", ancestor.ID, commit.ID)
		known = known && (err == nil || git.SaidNo(err))
		return err == nil
	}
	one, other := c.Sides[0], c.Sides[1]
	switch clean := contains(one, c.Base) && contains(other, c.Base) && (contains(one, other) || contains(other, one)); {
	case !known:
		return "", unknown
	case clean:
		return Overlap, nil
	}
	return Submodule, nil
}

// hasText reports whether the merged file has conflict markers around lines of the two sides' own files.
func (a *attempt) hasText(c *threeway.Conflict) bool {
	for side, entry := range c.Sides {
		// When a renamed file meets a new one, git brings the result of another merge.
		own := a.entry(side, c.Path).ID == entry.ID || c.Base.Exists()
		if !entry.Regular() || !own {
			return false
		}
	}
	return !a.filtered(c.Path) && !slices.Contains(c.Types, "binary")
}

// changedLines asks for all the lines that each side changed.
func (a *attempt) changedLines(path string, base git.Entry, sides [2]git.Entry) (diffs [2]threeway.Diff) {
	if !base.Regular() {
		base = git.Entry{}
	}
	for side, entry := range sides {
		if entry.Regular() && !a.filtered(path) {
			diffs[side] = threeway.Diff{Old: base.ID, New: entry.ID}
		}
	}
	return diffs
}
