package merges

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"

	"github.com/relay/relay/broker/internal/merges/git"
	"github.com/relay/relay/broker/internal/merges/plan"
	"github.com/relay/relay/broker/internal/merges/snapshot"
	"github.com/relay/relay/broker/internal/merges/threeway"
)

// A pair is the last merge of two worktrees.
type pair struct {
	sides   [2]*worktree
	overlap bool
	// looks are those that plan and err come from.
	looks [2]*snapshot.Snapshot
	plan  *plan.Plan
	err   error
	// report is the result of the merge whose input has the hash key.
	report Report
	key    [sha256.Size]byte
}

func (p *pair) currentLooks() [2]*snapshot.Snapshot {
	return [2]*snapshot.Snapshot{p.sides[0].look, p.sides[1].look}
}

// A merger is what the merges of one check share.
type merger struct {
	store  *git.Store
	blobs  *git.Blobs
	reader git.Runner
}

// A staleError names a worktree whose look no longer matches its files.
type staleError struct{ *worktree }

func (staleError) Error() string { return "their files kept changing" }

// An attempt is one merge of a pair.
type attempt struct {
	*pair
	merger
	input threeway.Input
	// unread says, for the ID of each stand-in, why the real content is not there.
	unread map[string]error
}

// merge brings the report up to date. It runs git only if the input differs from last time.
func (p *pair) merge(ctx context.Context, m merger) error {
	a := attempt{pair: p, merger: m, input: p.describe(), unread: map[string]error{}}
	key := a.hash()
	// What could not be checked may have become possible, for example through a fetch.
	if key == p.key && len(p.report.Unchecked)+len(p.plan.Skipped) == 0 {
		return nil
	}
	var report Report
	if len(p.plan.Paths) > 0 {
		if err := a.fillStore(ctx); err != nil {
			return err
		}
		result, err := threeway.Merge(ctx, m.store, a.input)
		if err != nil {
			return err
		}
		if report, err = a.explain(ctx, result); err != nil {
			return err
		}
	}
	for _, path := range p.plan.Skipped {
		report.skip(p.sides[0].ID, p.sides[1].ID, path, fmt.Errorf("it may have been renamed, and more than %d files were added or deleted", plan.MaxPaths))
	}
	p.report, p.key = report, key
	// The hash says nothing of a file that could not be read.
	if len(a.unread) > 0 {
		p.key = [sha256.Size]byte{}
	}
	return nil
}

// describe returns the plan with what the snapshots have read.
func (p *pair) describe() threeway.Input {
	in := threeway.Input{Drivers: map[string]string{}, Settings: p.looks[0].MergeSettings}
	for _, v := range p.plan.Versions {
		in.Commits = append(in.Commits, threeway.Commit{Files: maps.Clone(v.Files), Parents: v.Parents})
	}
	for side, look := range p.looks {
		files := in.Commits[side].Files
		for path, entry := range files {
			if entry.ID == "" {
				files[path] = look.File(path).Entry
			}
		}
		maps.DeleteFunc(files, func(_ string, entry git.Entry) bool { return !entry.Exists() })
	}
	for _, path := range p.plan.Paths {
		switch p.method(path) {
		case snapshot.Union:
			in.Drivers[path] = "union"
		case snapshot.Binary, snapshot.Driver:
			// This conflicts exactly when git would have run the person's driver.
			in.Drivers[path] = "binary"
		}
	}
	return in
}

// method takes the stricter of the two sides' attributes, since either may be the one that merges.
func (p *pair) method(path string) snapshot.Method {
	return max(p.looks[0].File(path).Method, p.looks[1].File(path).Method)
}

func (p *pair) filtered(path string) bool {
	return p.looks[0].File(path).Filtered || p.looks[1].File(path).Filtered
}

// hash covers everything that the report depends on.
func (a *attempt) hash() [sha256.Size]byte {
	text := fmt.Appendf(nil, "%#v %#v %#v", a.input, a.plan.Shared, a.plan.Placeholders)
	for _, path := range a.plan.Paths {
		text = fmt.Append(text, a.method(path), a.filtered(path))
	}
	return sha256.Sum256(text)
}

// fillStore copies the contents that the merge needs.
func (a *attempt) fillStore(ctx context.Context) error {
	for i, commit := range a.input.Commits {
		for path, entry := range commit.Files {
			unread, err := a.copyContent(ctx, i, path, entry)
			if err != nil {
				return err
			}
			if unread == nil {
				continue
			}
			// A stand-in is binary, and equal only to another stand-in for the same blob.
			identity := entry.ID
			if identity == "" {
				identity = fmt.Sprint(i, path)
			}
			if entry.ID, err = a.store.Put("blob", fmt.Appendf(nil, "\x00%x", sha256.Sum256([]byte(identity)))); err != nil {
				return err
			}
			commit.Files[path], a.unread[entry.ID] = entry, unread
		}
	}
	for _, path := range a.plan.Placeholders {
		id, err := a.store.Put("blob", nil)
		if err != nil {
			return err
		}
		for _, commit := range a.input.Commits {
			commit.Files[path] = git.Entry{Mode: git.File, ID: id}
		}
	}
	return nil
}

// copyContent puts one file of a version into the store, or says why it needs a stand-in.
func (a *attempt) copyContent(ctx context.Context, version int, path string, entry git.Entry) (unread, err error) {
	switch {
	case entry.ID == "":
		return a.looks[version].File(path).Unread, nil
	case entry.Mode == git.Gitlink || a.store.Has(entry.ID):
		return nil, nil
	case a.plan.Versions[version].Files[path].ID == "":
		err := a.looks[version].Reread(ctx, a.store, a.blobs, path)
		if errors.Is(err, snapshot.ErrStale) {
			err = staleError{a.sides[version]}
		}
		return nil, err
	}
	content, err := a.blobs.Read(ctx, entry.ID)
	if errors.Is(err, git.ErrMissing) || errors.Is(err, git.ErrTooLarge) {
		return err, nil
	}
	if err == nil {
		_, err = a.store.Put("blob", content)
	}
	return nil, err
}
