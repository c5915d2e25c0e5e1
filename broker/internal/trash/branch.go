package trash

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/renameio/v2"
)

// Branch is a branch as it was at a removal. Tip is empty if it did not exist.
type Branch struct {
	Name   string    `json:"name"`
	Tip    string    `json:"tip,omitzero"`
	Config []Setting `json:"config,omitzero"`
}

// Setting is one line of a branch's section in the repository's config.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

func (b Branch) ref() string { return "refs/heads/" + b.Name }

func (r repo) reflog(b Branch) string { return filepath.Join(r.common, "logs", b.ref()) }

func (r repo) readBranch(ctx context.Context, name string) (b Branch, err error) {
	b.Name = name
	if b.Tip, err = r.resolve(ctx, b.ref()); err != nil {
		return b, err
	}
	config, err := orNone(r.git(ctx, "", "config", "--local", "--null", "--get-regexp", `^branch\.`+regexp.QuoteMeta(name)+`\.[^.]+$`))
	for _, item := range splitNUL(config) {
		key, value, hasValue := strings.Cut(item, "\n")
		if !hasValue {
			value = "true" // That is what a key alone means.
		}
		b.Config = append(b.Config, Setting{key, value})
	}
	return b, err
}

func splitNUL(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}

// checkedOut returns the branch that a worktree is on, or "" if its HEAD is detached.
func checkedOut(ctx context.Context, admin string) (string, error) {
	ref, err := orNone(git(ctx, admin, admin, "", "symbolic-ref", "--quiet", "HEAD"))
	return strings.TrimPrefix(ref, "refs/heads/"), err
}

// inUse reports whether a worktree has the branch checked out, or will return to it after a rebase or a bisection.
func (r repo) inUse(ctx context.Context, b Branch) bool {
	for _, admin := range append(r.admins(), r.common) {
		if head, _ := checkedOut(ctx, admin); head == b.Name { // A broken worktree is on no branch.
			return true
		}
		for _, file := range []string{"rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"} {
			if name := firstLine(filepath.Join(admin, file)); name == b.ref() || name == b.Name {
				return true
			}
		}
	}
	return false
}

// deleteBranch deletes b unless it is in use, or has moved since it was read.
func (r repo) deleteBranch(ctx context.Context, b Branch) error {
	tip, err := r.resolve(ctx, b.ref())
	switch {
	case err != nil || b.Tip == "":
		return err
	case tip == "": // An earlier try got this far.
	case r.inUse(ctx, b):
		return errors.New("another worktree is on it")
	default:
		if _, err := r.git(ctx, "", "update-ref", "--no-deref", "-d", b.ref(), b.Tip); err != nil {
			return err
		}
	}
	r.step()
	r.dropConfig(ctx, b)
	return nil
}

func (r repo) dropConfig(ctx context.Context, b Branch) {
	if len(b.Config) > 0 {
		_, _ = r.git(ctx, "", "config", "--local", "--remove-section", "branch."+b.Name) // It fails if the section is gone already.
	}
}

// createBranch makes b's ref if there is none, and reports whether it is now at b's tip.
func (r repo) createBranch(ctx context.Context, b Branch) (atTip bool, err error) {
	defer r.step()
	tip, err := r.resolve(ctx, b.ref())
	if err != nil || tip != "" {
		return tip == b.Tip, err
	}
	_, err = r.git(ctx, "", "update-ref", "--no-deref", b.ref(), b.Tip, "")
	return err == nil, err
}

// restoreBranch puts back the branch that was deleted, with its reflog and its config.
func (e *Entry) restoreBranch(ctx context.Context) error {
	if !e.deletedBranch() {
		return nil
	}
	atTip, err := e.repo.createBranch(ctx, e.Branch)
	if err != nil {
		return err
	} else if !atTip {
		return e.branchTaken()
	}
	if err := e.restoreReflog(ctx); err != nil {
		return err
	}
	e.repo.dropConfig(ctx, e.Branch)
	for _, s := range e.Branch.Config {
		e.repo.step()
		if _, err := e.repo.git(ctx, "", "config", "--local", "--add", "--", s.Key, s.Value); err != nil {
			return err
		}
	}
	return nil
}

func (e *Entry) keepReflog(ctx context.Context) error {
	if e.repo.hasReftable() {
		return e.exportReflog(ctx)
	}
	return copyFile(e.repo.reflog(e.Branch), e.keptReflog())
}

func (e *Entry) restoreReflog(ctx context.Context) error {
	if e.repo.hasReftable() {
		return e.importReflog(ctx)
	}
	return copyFile(e.keptReflog(), e.repo.reflog(e.Branch))
}

func (e *Entry) deletedBranch() bool { return e.Branch.Tip != "" && e.BranchStays == "" }

// copyFile does nothing if from does not exist.
func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	return renameio.WriteFile(to, data, 0o666, renameio.WithTempDir(filepath.Dir(to)), renameio.WithExistingPermissions())
}
