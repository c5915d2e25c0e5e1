package trash

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
)

// ErrGone is Remove's error when the worktree's folder does not exist.
var ErrGone = errors.New("the worktree is gone")

// Removal says what to remove.
type Removal struct {
	Label Label
	// Common is the repository's git directory, Path the worktree, and Branch the branch that goes with it.
	Common, Path, Branch string
	// Base is the branch that the work started from, if any.
	Base string
	// Temporary are branches that may be removed too, so that work on them does not count as merged.
	Temporary []string
	// Force removes a worktree that has unmerged or uncommitted work, or is locked.
	Force bool
	// Env is added to git's environment. What counts as a change depends on the person's ignore file and filters.
	Env []string
}

// Remove moves a worktree and its branch to the trash. An error says why they stay, as a clause that can follow "because".
// Once anything has been changed, the end of ctx no longer stops it.
func (t Trash) Remove(ctx context.Context, req Removal) (e *Entry, err error) {
	r := t.repo(req.Common)
	r.env = req.Env
	var refusal error
	err = r.locked(ctx, func() error {
		for _, e = range r.entries() {
			if req.Label.Key != "" && e.Label.Key == req.Label.Key && !e.unfinished() {
				return nil
			}
		}
		if e, refusal = r.inspect(ctx, req); refusal != nil {
			return nil
		}
		if err := t.add(r.common); err != nil {
			return err
		}
		return e.remove(context.WithoutCancel(ctx))
	})
	if err != nil {
		return nil, fmt.Errorf("no copy of it can be kept (%w)", err)
	}
	return e, refusal
}

// inspect returns the entry for a removal, or the reason not to make it. It changes nothing.
func (r repo) inspect(ctx context.Context, req Removal) (*Entry, error) {
	info, err := os.Lstat(req.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrGone
	} else if err != nil {
		return nil, err
	}
	link, _ := os.ReadFile(filepath.Join(req.Path, ".git"))
	admin := absolute(req.Path, strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir: ")))
	now := time.Now()
	e := &Entry{
		Label: req.Label, At: now, Path: req.Path, Mode: info.Mode(), Link: string(link), Admin: filepath.Base(admin),
		repo: r, id: now.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8]),
	}
	if !info.IsDir() || !sameFile(admin, e.liveAdmin()) {
		return nil, errors.New("it is not a linked worktree of this repository")
	}
	if err := e.checkMovable(ctx); err != nil {
		return nil, err
	}
	if e.Branch, err = r.readBranch(ctx, req.Branch); err != nil {
		return nil, err
	}
	if e.Head.Name, err = checkedOut(ctx, admin); err != nil {
		return nil, err
	}
	if e.Head.Name != "" {
		if e.Head.Tip, err = r.resolve(ctx, e.Head.ref()); err != nil {
			return nil, err
		}
	}
	switch unsaved := e.checkSaved(ctx, req); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case unsaved != nil && !req.Force:
		return nil, unsaved
	case unsaved != nil:
		e.Unsaved = strings.ToValidUTF8(unsaved.Error(), "?")
	}
	return e, nil
}

// checkMovable fails for a worktree that could not be put back as it was.
func (e *Entry) checkMovable(ctx context.Context) error {
	for _, admin := range e.repo.admins() {
		// git would prune a worktree that had moved along with this one.
		other := filepath.Dir(absolute(admin, firstLine(filepath.Join(admin, "gitdir"))))
		if strings.HasPrefix(other, e.Path+"/") && exists(other) {
			return fmt.Errorf("the worktree %s is inside it", other)
		}
	}
	if e.repo.hasReftable() {
		return e.repo.checkReflogWrite(ctx)
	}
	return nil
}

func sameFile(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}

func (e *Entry) remove(ctx context.Context) error {
	if err := os.Mkdir(e.dir(), 0o700); err != nil {
		return err
	}
	if err := e.save(moving); err != nil {
		return errors.Join(err, os.RemoveAll(e.dir()))
	}
	if err := e.moveAside(ctx); err != nil {
		return errors.Join(err, e.rollBack(ctx))
	}
	_ = e.finishRemoval(ctx) // Everything is in the trash by now, and Recover records what this could not.
	return nil
}

func (e *Entry) moveAside(ctx context.Context) error {
	if err := e.keepReflog(ctx); err != nil {
		return err
	}
	if err := e.pin(ctx, e.liveAdmin()); err != nil {
		return err
	}
	// The admin folder goes first, because git prunes one whose worktree is missing.
	if err := e.rename(e.liveAdmin(), e.keptAdmin()); err != nil {
		return err
	}
	if err := e.moveFiles(); err != nil {
		return err
	}
	// Left as it was, the link would lead to the next worktree of this name.
	if err := e.writeLink(e.keptFiles(), "gitdir: removed-by-relayctl-dismiss\n"); err != nil {
		return err
	}
	// A program in the worktree may have committed or staged something just before the move.
	if err := e.pin(ctx, e.keptAdmin()); err != nil {
		return err
	}
	return e.save(moved)
}

func (e *Entry) moveFiles() error {
	if err := e.setMode(e.Mode | 0o700); err != nil { // A folder must be writable to get a new parent.
		return err
	}
	err := e.rename(e.Path, filepath.Join(e.dir(), "files"))
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	if err := os.Mkdir(e.beside(), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(e.beside(), ".gitignore"), []byte("*\n"), 0o600); err != nil {
		return err
	}
	return e.rename(e.Path, filepath.Join(e.beside(), "files"))
}

func (e *Entry) setMode(mode fs.FileMode) error {
	if info, err := os.Lstat(e.Path); err != nil || info.Mode() == mode {
		return err
	}
	return os.Chmod(e.Path, mode)
}

// writeLink sets the content of the .git file in a worktree's folder.
func (e *Entry) writeLink(files, link string) error {
	defer e.repo.step()
	path := filepath.Join(files, ".git")
	if old, _ := os.ReadFile(path); string(old) == link {
		return nil
	}
	return renameio.WriteFile(path, []byte(link), 0o666, renameio.WithTempDir(filepath.Dir(files)), renameio.WithExistingPermissions())
}

func (e *Entry) finishRemoval(ctx context.Context) error {
	if err := e.repo.deleteBranch(ctx, e.Branch); err != nil {
		e.BranchStays = strings.ToValidUTF8(err.Error(), "?")
	}
	e.Until = time.Now().Add(Life).UTC().Truncate(time.Second)
	return e.save(removed)
}

// rollBack takes back a removal that has not yet touched the branch.
func (e *Entry) rollBack(ctx context.Context) error {
	e.Stage = moving
	if err := e.moveBack(); err != nil {
		return err
	}
	return e.purge(ctx)
}
