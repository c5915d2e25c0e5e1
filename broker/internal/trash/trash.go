// Package trash removes a git worktree and its branch in a way that can be undone.
//
// Nothing is copied or deleted. The worktree's folder and its admin folder (.git/worktrees/NAME)
// are renamed, and a ref keeps every object that they name from git gc. In the repository's git directory:
//
//	relay-trash/ID/entry.json   what was removed, and how far the removal has got
//	relay-trash/ID/reflog       the branch's reflog
//	relay-trash/ID/files        the folder; from another file system it goes to .relay-trash-ID/files beside its old path
//	relay-trash/ID.admin        the admin folder, at its old depth so that git can still read it
//	refs/relay/trash/ID/        the refs that keep the objects
//
// Each stage is on disk before its work begins, and its work can be repeated, so a process may be killed at any point.
package trash

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// Life is how long a removal can be undone.
const Life = 7 * 24 * time.Hour

// Trash holds the removed worktrees of any number of repositories.
type Trash struct {
	// Index is a folder that lists those repositories, one to a file.
	Index string
	// step, if set, is called between any two changes on disk. Tests stop the work there.
	step func()
}

func (t Trash) repo(common string) repo {
	if t.step == nil {
		t.step = func() {}
	}
	return repo{common: common, step: t.step}
}

func (t Trash) indexFile(common string) string {
	return filepath.Join(t.Index, fmt.Sprintf("%.8x", sha256.Sum256([]byte(common))))
}

// Track adds a repository to the index if it has entries that the index does not know of, as after it was moved.
func (t Trash) Track(common string) error {
	if exists(t.indexFile(common)) || len(t.repo(common).entries()) == 0 {
		return nil
	}
	return t.add(common)
}

func (t Trash) add(common string) error {
	if err := os.MkdirAll(t.Index, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(t.indexFile(common), []byte(common), 0o600)
}

func (t Trash) repos() (repos []repo) {
	files, _ := os.ReadDir(t.Index) // There is no index before the first removal.
	for _, file := range files {
		path := filepath.Join(t.Index, file.Name())
		if common, err := os.ReadFile(path); err == nil && path == t.indexFile(string(common)) {
			repos = append(repos, t.repo(string(common)))
		}
	}
	return repos
}

// Entries returns every entry that has not expired, newest first. That includes those that were restored.
func (t Trash) Entries(now time.Time) (all []*Entry) {
	for _, r := range t.repos() {
		all = append(all, slices.DeleteFunc(r.entries(), func(e *Entry) bool { return e.expired(now) })...)
	}
	slices.SortFunc(all, func(a, b *Entry) int { return b.At.Compare(a.At) })
	return all
}

// Recover deals with the work that a killed process left half done. A removal that had not
// moved everything is taken back. Any other removal, and any restore, is finished.
func (t Trash) Recover(ctx context.Context) error {
	return t.each(ctx, (*Entry).unfinished, func(e *Entry) error {
		switch e.Stage {
		case moving:
			return e.rollBack(ctx)
		case moved:
			return e.finishRemoval(ctx)
		default:
			return e.finishRestore(ctx)
		}
	})
}

// Expire deletes for good what has been in the trash for longer than Life.
func (t Trash) Expire(ctx context.Context, now time.Time) error {
	return t.each(ctx, func(e *Entry) bool { return e.expired(now) }, func(e *Entry) error { return e.purge(ctx) })
}

// each runs do on the entries that match, with their repository locked.
func (t Trash) each(ctx context.Context, match func(*Entry) bool, do func(*Entry) error) error {
	var errs []error
	for _, r := range t.repos() {
		if !slices.ContainsFunc(r.entries(), match) {
			continue
		}
		errs = append(errs, r.locked(ctx, func() (err error) {
			for _, e := range r.entries() {
				if match(e) {
					err = errors.Join(err, do(e))
				}
			}
			return err
		}))
	}
	return errors.Join(errs...)
}

// locked runs do while no other goroutine or process changes this repository's trash.
func (r repo) locked(ctx context.Context, do func() error) error {
	if err := os.Mkdir(r.trash(), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	lock := flock.New(filepath.Join(r.trash(), "lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	return do()
}
