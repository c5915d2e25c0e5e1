// Package merges finds the paths on which worktrees would conflict if they were merged as they are now.
package merges

import (
	"context"
	"os"
)

// A Checker is safe for concurrent use.
type Checker struct {
	scratch string
	env     []string
}

// New starts no process and touches no file.
func New(scratch string, env []string) *Checker { return &Checker{scratch, env} }

// Check reports on each pair of the worktrees.
func (c *Checker) Check(_ context.Context, req Request) (report Report) {
	for _, w := range req.Worktrees {
		report.Unchecked = append(report.Unchecked, Unchecked{A: w.ID, Why: "merging is not written yet"})
	}
	report.sort()
	return report
}

// Close removes the scratch folder.
func (c *Checker) Close() { _ = os.RemoveAll(c.scratch) }
