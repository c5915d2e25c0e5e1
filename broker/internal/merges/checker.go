// Package merges finds the paths on which worktrees would conflict if they were merged as they are now.
//
// Package snapshot looks at each worktree, plan picks the paths that matter to each pair, and
// threeway has git merge those. No step changes anything of the person's, or runs a command of theirs.
// File contents are copied only to one scratch store, which is removed before Check returns.
package merges

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/relay/relay/broker/internal/merges/git"
	"github.com/relay/relay/broker/internal/merges/snapshot"
)

// patience is how long one Check may take.
const patience = 2 * time.Minute

// A Checker is safe for concurrent use. Checks of one repository take turns.
type Checker struct {
	scratch string
	env     []string
	closed  context.Context
	close   context.CancelCauseFunc
	// running is held for reading by each Check.
	running sync.RWMutex

	mu sync.Mutex
	// repos are by their common git folder.
	repos map[string]*repo
	// folders counts the repositories that have been given a folder in scratch.
	folders int
	runner  *git.Runner
}

// New starts no process and touches no file. Scratch is a folder for this Checker alone, and env is git's environment.
func New(scratch string, env []string) *Checker {
	c := &Checker{scratch: scratch, env: env, repos: map[string]*repo{}}
	c.closed, c.close = context.WithCancelCause(context.Background())
	return c
}

// Check reports on each pair of the worktrees. Whatever goes wrong is in the report's Unchecked.
func (c *Checker) Check(ctx context.Context, req Request) (report Report) {
	c.running.RLock()
	defer c.running.RUnlock()
	ctx, stop := context.WithTimeoutCause(ctx, patience, fmt.Errorf("the check took more than %v", patience))
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.closed, func() { cancel(context.Cause(c.closed)) })()

	var listed []listing
	for _, w := range req.Worktrees {
		if slices.ContainsFunc(listed, func(l listing) bool { return l.ID == w.ID }) {
			continue
		}
		place, err := snapshot.Locate(w.Path)
		if err == nil && len(listed) > 0 && place.Common != listed[0].place.Common {
			err = errors.New("it belongs to another repository")
		}
		if err != nil {
			report.skip(w.ID, 0, "", err)
			continue
		}
		listed = append(listed, listing{w, place})
	}
	if len(listed) > 0 {
		r, err := c.repo(ctx, listed[0].place.Common)
		if err == nil {
			err = r.check(ctx, listed, req, &report)
		}
		if err != nil {
			for _, l := range listed {
				report.skip(l.ID, 0, "", err)
			}
		}
	}
	report.sort()
	return report
}

// A listing is a worktree of a Request, and where it was found.
type listing struct {
	Worktree
	place snapshot.Place
}

// repo returns what is cached of a repository.
func (c *Checker) repo(ctx context.Context, common string) (*repo, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed.Err() != nil {
		return nil, context.Cause(c.closed)
	}
	if c.runner == nil {
		runner, err := git.Find(ctx, c.env)
		if err != nil {
			return nil, err
		}
		// A broker that was killed may have left a store.
		if err := os.RemoveAll(c.scratch); err != nil {
			return nil, err
		}
		c.runner = &runner
	}
	for other, r := range c.repos {
		if _, err := os.Stat(other); err != nil {
			_ = os.RemoveAll(r.scratch) // The repository has gone. Close tries again.
			delete(c.repos, other)
		}
	}
	if c.repos[common] == nil {
		c.folders++
		scratch, err := filepath.Abs(filepath.Join(c.scratch, strconv.Itoa(c.folders)))
		if err != nil {
			return nil, err
		}
		c.repos[common] = newRepo(*c.runner, common, scratch)
	}
	return c.repos[common], nil
}

// Close stops the running checks, and removes the scratch folder with anything that an earlier broker left there.
func (c *Checker) Close() {
	c.close(errors.New("relay is stopping"))
	c.running.Lock()
	defer c.running.Unlock()
	_ = os.RemoveAll(c.scratch) // The next Checker tries again.
}
