// Package trials runs the checks for merge conflicts that the core or a caller asks for, off the loop.
package trials

import (
	"context"
	"slices"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/conflicts"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/facts"
	"github.com/relay/relay/broker/internal/gitenv"
	"github.com/relay/relay/broker/internal/loop"
	"github.com/relay/relay/broker/internal/merges"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/conflict"
)

// maxListed bounds a list, so that it fits in one answer.
const maxListed = 5000

// Runner is safe for concurrent use.
type Runner struct {
	Running context.Context
	Facts   *facts.Finder
	Ops     *core.Ops
	Merges  *merges.Checker
}

// List serves the operation conflicts.
func (r *Runner) List(c *call.Call, req conflict.Request) (list conflict.List, err error) {
	check, err := facts.Decide(r.Facts, r.Ops.Conflicts, c, protocol.None{})
	if err != nil {
		return list, err
	}
	report, places, err := r.run(check, req.Overlap)
	names := namesOf(places)
	add := func(row conflict.Conflict, worktrees ...uint64) {
		for _, id := range worktrees {
			if id != 0 {
				row.Worktrees, row.Branches = append(row.Worktrees, names[id]), append(row.Branches, places[id].Branch)
			}
		}
		list.Conflicts = append(list.Conflicts, row)
	}
	findings, unchecked := report.Findings[:min(maxListed, len(report.Findings))], report.Unchecked[:min(maxListed, len(report.Unchecked))]
	for _, f := range findings {
		if names[f.B] < names[f.A] {
			f.A, f.B, f.LinesA, f.LinesB = f.B, f.A, f.LinesB, f.LinesA
		}
		add(conflict.Conflict{Path: f.Path, Kind: f.Kind, Lines: [][]conflict.Range{f.LinesA, f.LinesB}}, f.A, f.B)
	}
	// The report goes by the worktrees' ids, which mean nothing to a person.
	slices.SortStableFunc(list.Conflicts, func(x, y conflict.Conflict) int { return slices.Compare(x.Worktrees, y.Worktrees) })
	for _, u := range unchecked {
		add(conflict.Conflict{Path: u.Path, Kind: conflict.NotChecked, Why: u.Why}, u.A, u.B)
	}
	list.More = len(report.Findings) + len(report.Unchecked) - len(list.Conflicts)
	return list, err
}

// namesOf returns each worktree's name in a list: its folder's, or its path if another folder has the same name.
func namesOf(places map[uint64]identity.Place) map[uint64]string {
	names, uses := map[uint64]string{}, map[string]int{}
	for _, p := range places {
		uses[p.Folder()]++
	}
	for id, p := range places {
		if names[id] = p.Folder(); uses[p.Folder()] > 1 {
			names[id] = p.Path
		}
	}
	return names
}

// Run runs a check that the core has planned.
func (r *Runner) Run(check conflicts.Check) { _, _, _ = r.run(check, false) } // It fails only when the broker stops.

// run runs a check, and tells the core what it found. It returns the worktrees too, by id.
func (r *Runner) run(check conflicts.Check, overlap bool) (merges.Report, map[uint64]identity.Place, error) {
	req, places := merges.Request{Overlap: overlap, Variables: gitenv.Settings(check.Process.Environ())}, map[uint64]identity.Place{}
	var isolated []merges.Unchecked
	worktrees := r.Facts.Places.Survey(check.Place).Worktrees
	for i, p := range worktrees {
		places[p.ID] = p
		// Nothing tells when the person edits a file, so each check also takes one worktree in turn.
		fresh := check.All || slices.Contains(check.Changed, p.ID) || i == check.Round%len(worktrees)
		if slices.Contains(check.Isolated, p.ID) {
			isolated = append(isolated, merges.Unchecked{A: p.ID, Why: "it is a container's"})
		} else {
			req.Worktrees = append(req.Worktrees, merges.Worktree{ID: p.ID, Path: p.Path, Fresh: fresh})
		}
	}
	var report merges.Report
	if len(req.Worktrees) > 1 {
		report = r.Merges.Check(r.Running, req)
	}
	var gaps []conflicts.Gap // A container's worktree is none, since it will not be checked later either.
	for _, u := range report.Unchecked {
		gaps = append(gaps, conflicts.Gap{A: u.A, B: u.B, Path: u.Path})
	}
	report.Unchecked = append(report.Unchecked, isolated...)
	var findings []conflicts.Finding
	for _, f := range report.Findings {
		if f.Kind != conflict.Overlap {
			findings = append(findings, conflicts.Finding{
				Worktrees: [2]identity.Place{places[f.A], places[f.B]}, Path: f.Path, Kind: f.Kind, Lines: [2][]conflict.Range{f.LinesA, f.LinesB},
			})
		}
	}
	if r.Running.Err() != nil { // git was cut short, so the report says nothing.
		return merges.Report{}, nil, loop.ErrHalted
	}
	return report, places, r.Facts.Loop.Do(func(c *core.Core) { c.Conflicts.Checked(check, findings, gaps) })
}
