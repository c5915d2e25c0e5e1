package trash

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/relay/relay/protocol"
)

// Restore puts a worktree and its branch back, and returns the entry as it then is. If the path or
// the branch's name is taken, it changes nothing. The key identifies the request, as in a Label.
func (t Trash) Restore(ctx context.Context, entry *Entry, key string) (e *Entry, err error) {
	r := t.repo(entry.Common())
	err = r.locked(ctx, func() error {
		ctx := context.WithoutCancel(ctx)
		e, err = r.load(entry.id)
		switch {
		case err != nil || e.Restored():
			return err
		case e.expired(time.Now()):
			return protocol.Errorf(protocol.Gone, "it was kept only until %s", e.Until.Format(time.RFC3339))
		case e.Stage == moving:
			e.BranchStays = "its removal was cut short"
		case e.Stage != restoring:
			if err := e.checkFree(ctx); err != nil {
				return err
			}
		}
		e.RestoreKey = key
		if err := e.save(restoring); err != nil {
			return err
		}
		return e.finishRestore(ctx)
	})
	return e, err
}

// checkFree fails unless everything is in the trash and nothing has taken its place.
func (e *Entry) checkFree(ctx context.Context) error {
	switch {
	case e.keptFiles() == "" || !exists(e.keptAdmin()):
		return protocol.Errorf(protocol.Gone, "its copy is missing from %s and %s", e.dir(), e.beside()).Hintf("if that is on another disk, mount it")
	case exists(e.Path):
		return protocol.Errorf(protocol.Refused, "%s exists again", e.Path).Hintf("move it away (git worktree move, if it is a worktree), and undo again")
	case exists(e.liveAdmin()) && exists(filepath.Join(e.keptAdmin(), "modules")):
		// Submodules have the admin folder's name written into their own files, so it cannot take another.
		return protocol.Errorf(protocol.Refused, "%s belongs to another worktree now", e.liveAdmin()).Hintf("remove that worktree, and undo again")
	case !e.deletedBranch():
		return nil
	}
	// This also finds NAME/x, which leaves no room for a branch NAME.
	taken, err := e.repo.git(ctx, "", "for-each-ref", "--count=1", e.Branch.ref())
	if taken != "" {
		return e.branchTaken()
	}
	return err
}

func (e *Entry) branchTaken() error {
	return protocol.Errorf(protocol.Refused, "the branch name %s is taken again", e.Branch.Name).Hintf("rename that branch (git branch -m), and undo again")
}

func (e *Entry) finishRestore(ctx context.Context) error {
	if exists(e.keptAdmin()) { // It is the last thing to go back.
		if err := e.restoreBranch(ctx); err != nil {
			return err
		}
		if err := e.restoreHead(ctx); err != nil {
			return err
		}
	}
	if err := e.moveBack(); err != nil {
		return err
	}
	if err := e.release(ctx); err != nil {
		return err
	}
	return e.save(restored)
}

// restoreHead makes sure that HEAD is at its old commit, even if it was on a branch that stayed
// in the repository and has since been deleted or moved. Otherwise it would not match the files.
func (e *Entry) restoreHead(ctx context.Context) error {
	if e.Head.Tip == "" {
		return nil
	}
	atTip, err := e.repo.createBranch(ctx, e.Head)
	if err != nil || atTip {
		return err
	}
	e.Detached = true
	_, err = git(ctx, e.keptAdmin(), e.keptAdmin(), "", "update-ref", "--no-deref", "HEAD", e.Head.Tip)
	return err
}

// moveBack returns whichever of the two folders is in the trash.
func (e *Entry) moveBack() error {
	if err := e.chooseAdmin(); err != nil {
		return err
	}
	link := e.presentLink()
	if files := e.keptFiles(); files != "" {
		if err := os.MkdirAll(filepath.Dir(e.Path), 0o777); err != nil {
			return err
		}
		if err := e.writeLink(files, link); err != nil {
			return err
		}
		if err := e.rename(files, e.Path); err != nil {
			return err
		}
	}
	if !exists(e.keptAdmin()) {
		return nil
	}
	if err := cmp.Or(e.writeLink(e.Path, link), e.mendBackLink(), e.setMode(e.Mode), os.MkdirAll(filepath.Dir(e.liveAdmin()), 0o777)); err != nil {
		return err
	}
	return e.rename(e.keptAdmin(), e.liveAdmin())
}

// presentLink returns the content for the worktree's .git file. That is the old one, unless the repository has moved.
func (e *Entry) presentLink() string {
	admin := absolute(e.Path, strings.TrimSpace(strings.TrimPrefix(e.Link, "gitdir: ")))
	if sameFile(filepath.Dir(filepath.Dir(admin)), e.repo.common) {
		return e.Link
	}
	return "gitdir: " + e.liveAdmin() + "\n"
}

// mendBackLink makes the admin folder name the worktree, or git would prune it. A relative link breaks when the repository moves.
func (e *Entry) mendBackLink() error {
	file, target := filepath.Join(e.keptAdmin(), "gitdir"), filepath.Join(e.Path, ".git")
	if sameFile(absolute(e.liveAdmin(), firstLine(file)), target) {
		return nil
	}
	return renameio.WriteFile(file, []byte(target+"\n"), 0o666, renameio.WithTempDir(e.dir()), renameio.WithExistingPermissions())
}

// chooseAdmin gives the admin folder a new name if another worktree has taken its old one.
func (e *Entry) chooseAdmin() error {
	if !exists(e.keptAdmin()) || !exists(e.liveAdmin()) {
		return nil
	}
	old := e.Admin
	for n := 1; exists(e.liveAdmin()); n++ {
		e.Admin = fmt.Sprint(old, n)
	}
	e.Link = strings.TrimSuffix(strings.TrimSpace(e.Link), old) + e.Admin + "\n"
	return e.save(e.Stage)
}
