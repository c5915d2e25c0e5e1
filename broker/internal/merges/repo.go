package merges

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/relay/relay/broker/internal/merges/git"
	"github.com/relay/relay/broker/internal/merges/plan"
	"github.com/relay/relay/broker/internal/merges/snapshot"
)

// maxProcesses bounds the git commands that run at once for a repository.
const maxProcesses = 8

// A repo is what is cached of one repository.
type repo struct {
	// runner is bare with the variables of a request.
	bare, runner    git.Runner
	common, scratch string
	// turn is held by the running check, and guards the rest.
	turn chan struct{}

	// reader runs git in an empty scratch folder, from which it can read the repository's objects.
	reader    git.Runner
	history   *plan.History
	shallow   string
	worktrees map[uint64]*worktree
	pairs     map[pairKey]*pair
}

// A worktree is the last look at one.
type worktree struct {
	listing
	tracker *snapshot.Tracker
	// look is nil if the worktree cannot be checked, and err says why.
	look    *snapshot.Snapshot
	changes *plan.Worktree
	err     error
}

type pairKey struct {
	a, b    uint64
	overlap bool
}

func newRepo(runner git.Runner, common, scratch string) *repo {
	return &repo{
		bare: runner, runner: runner, common: common, scratch: scratch, turn: make(chan struct{}, 1),
		worktrees: map[uint64]*worktree{}, pairs: map[pairKey]*pair{},
	}
}

// check adds to the report, unless it fails as a whole.
func (r *repo) check(ctx context.Context, listed []listing, req Request, report *Report) error {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if len(req.Variables) > 0 {
		r.runner = r.bare.With(req.Variables...)
	}
	worktrees := r.list(listed)
	r.look(ctx, worktrees)
	var pairs []*pair
	if first := slices.IndexFunc(worktrees, func(w *worktree) bool { return w.look != nil }); first >= 0 {
		var err error
		if pairs, err = r.mergeAll(ctx, worktrees, worktrees[first].look.Head, req.Overlap); err != nil {
			return err
		}
	}
	for _, w := range worktrees {
		if w.err != nil {
			report.skip(w.ID, 0, "", w.err)
		}
	}
	for _, p := range pairs {
		if p.err != nil {
			report.skip(p.sides[0].ID, p.sides[1].ID, "", p.err)
		} else {
			report.add(p.report)
		}
	}
	return nil
}

// list returns the listed worktrees by rising ID, and drops all others.
func (r *repo) list(listed []listing) []*worktree {
	kept := map[uint64]*worktree{}
	for _, l := range listed {
		w := r.worktrees[l.ID]
		if w == nil {
			w = &worktree{tracker: snapshot.NewTracker(filepath.Join(r.scratch, strconv.FormatUint(l.ID, 10)))}
		}
		w.listing, kept[l.ID] = l, w
	}
	for id, w := range r.worktrees {
		if kept[id] == nil {
			w.tracker.Forget()
		}
	}
	r.worktrees = kept
	maps.DeleteFunc(r.pairs, func(key pairKey, _ *pair) bool { return kept[key.a] == nil || kept[key.b] == nil })
	return slices.SortedFunc(maps.Values(kept), func(a, b *worktree) int { return cmp.Compare(a.ID, b.ID) })
}

func (r *repo) look(ctx context.Context, worktrees []*worktree) {
	each(worktrees, func(w *worktree) {
		last := w.look
		w.look, w.err = w.tracker.Look(ctx, r.runner, w.place, w.Fresh)
		if w.look != nil && w.look != last {
			w.changes = plan.NewWorktree(w.look.Head, w.look.Changes)
		}
	})
}

// mergeAll brings every pair up to date. Commit is any of the repository's, and tells which hash function it uses.
func (r *repo) mergeAll(ctx context.Context, worktrees []*worktree, commit string, overlap bool) ([]*pair, error) {
	reader, err := r.runner.Scratch(filepath.Join(r.scratch, "reader"), commit)
	if err != nil {
		return nil, err
	}
	r.reader = reader.Reading(r.common)
	if shallow := snapshot.ShallowStamp(r.common); r.history == nil || shallow != r.shallow {
		r.history, r.shallow = plan.NewHistory(r.reader, shallow != ""), shallow
		clear(r.pairs)
	}
	defer r.trimHistory()

	folder := filepath.Join(r.scratch, "store")
	defer func() { _ = os.RemoveAll(folder) }() // The next check tries again, and so does Close.
	store, err := git.NewStore(r.runner, folder, commit)
	if err != nil {
		return nil, err
	}
	m := merger{store: store, blobs: git.NewBlobs(r.reader), reader: r.reader}
	defer m.blobs.Close()

	// No contents are kept between checks. If a merge needs a file that has changed
	// since an earlier look, its worktree gets a new look, and the pairs are gone through again.
	for {
		pairs := r.pairsOf(worktrees, overlap)
		r.update(ctx, m, pairs)
		var stale []*worktree
		for _, p := range pairs {
			if s, ok := errors.AsType[staleError](p.err); ok && !s.Fresh {
				s.Fresh = true
				stale = append(stale, s.worktree)
			}
		}
		if len(stale) == 0 {
			return pairs, nil
		}
		r.look(ctx, stale)
	}
}

func (r *repo) pairsOf(worktrees []*worktree, overlap bool) (pairs []*pair) {
	for i, b := range worktrees {
		for _, a := range worktrees[:i] {
			if a.look == nil || b.look == nil {
				continue
			}
			key := pairKey{a.ID, b.ID, overlap}
			if r.pairs[key] == nil {
				r.pairs[key] = &pair{sides: [2]*worktree{a, b}, overlap: overlap}
			}
			pairs = append(pairs, r.pairs[key])
		}
	}
	return pairs
}

// update plans each pair that has a new look, reads the files that the plans need, and merges.
func (r *repo) update(ctx context.Context, m merger, pairs []*pair) {
	pairs = slices.DeleteFunc(slices.Clone(pairs), func(p *pair) bool { return p.err == nil && p.looks == p.currentLooks() })
	each(pairs, func(p *pair) {
		p.looks = p.currentLooks()
		p.plan, p.err = r.history.Make(ctx, p.sides[0].changes, p.sides[1].changes, p.overlap)
	})
	pairs = slices.DeleteFunc(pairs, func(p *pair) bool { return p.err != nil })

	type reading struct {
		look  *snapshot.Snapshot
		paths []string
		err   error
	}
	readings := map[*snapshot.Snapshot]*reading{}
	for _, p := range pairs {
		for _, look := range p.looks {
			if readings[look] == nil {
				readings[look] = &reading{look: look}
			}
			readings[look].paths = append(readings[look].paths, p.plan.Paths...)
		}
	}
	each(slices.Collect(maps.Values(readings)), func(one *reading) { one.err = one.look.Read(ctx, m.store, m.blobs, one.paths) })

	each(pairs, func(p *pair) {
		if len(p.plan.Paths) > 0 {
			p.err = cmp.Or(readings[p.looks[0]].err, readings[p.looks[1]].err)
		}
		if p.err == nil {
			p.err = p.merge(ctx, m)
		}
	})
}

// trimHistory keeps only what is known of the commits that are in use.
func (r *repo) trimHistory() {
	commits := map[string]bool{}
	for _, w := range r.worktrees {
		if w.look != nil {
			commits[w.look.Head] = true
		}
	}
	for _, p := range r.pairs {
		if p.plan != nil {
			for _, v := range p.plan.Versions {
				commits[v.Commit] = true
			}
		}
	}
	r.history.Keep(commits)
}

// each does the work for several items at a time.
func each[T any](items []T, work func(T)) {
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0)+1, maxProcesses))
	for _, item := range items {
		group.Go(func() error {
			work(item)
			return nil
		})
	}
	_ = group.Wait()
}
