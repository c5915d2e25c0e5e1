package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/relay/relay/broker/internal/merges/git"
)

// A Place says where a worktree's files and git folders are.
type Place struct {
	Path string
	// GitDir is the worktree's own git folder, and Common the one that it shares with the others.
	GitDir, Common string
}

// Locate finds the git folders of the worktree at path, without running git.
func Locate(path string) (Place, error) {
	if _, err := os.Stat(path); err != nil {
		return Place{}, errors.New("its folder is missing")
	}
	p := Place{Path: path, GitDir: filepath.Join(path, ".git")}
	if target, linked := strings.CutPrefix(firstLine(p.GitDir), "gitdir: "); linked {
		p.GitDir = resolve(path, target)
	}
	p.Common = resolve(p.GitDir, firstLine(filepath.Join(p.GitDir, "commondir")))
	if !exists(filepath.Join(p.GitDir, "HEAD")) || !exists(filepath.Join(p.Common, "objects")) {
		return Place{}, errors.New("it is not a git worktree")
	}
	return p, nil
}

// resolve returns the real name of a path that may be relative to base, or "" if nothing is there.
func resolve(base, path string) string {
	if !filepath.IsAbs(path) {
		path = base + "/" + path // Join would remove ".." before the symbolic links were followed.
	}
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}

// busy returns an error if git has stopped half way through changing the worktree.
func (p Place) busy() error {
	for _, state := range []struct{ file, name string }{
		{"rebase-merge", "a rebase"},
		{"rebase-apply/applying", "git am"},
		{"rebase-apply", "a rebase"},
		{"MERGE_HEAD", "a merge"},
		{"CHERRY_PICK_HEAD", "a cherry-pick"},
		{"REVERT_HEAD", "a revert"},
	} {
		if exists(filepath.Join(p.GitDir, state.file)) {
			return errors.New("it is in the middle of " + state.name)
		}
	}
	return nil
}

// headStamp returns a text that changes whenever HEAD moves.
func (p Place) headStamp() string {
	head := firstLine(filepath.Join(p.GitDir, "HEAD"))
	text := head
	for range 5 { // git follows no longer chain of symbolic refs.
		ref, symbolic := strings.CutPrefix(head, "ref: ")
		if !symbolic {
			break
		}
		head = firstLine(filepath.Join(p.Common, ref))
		text += head
	}
	if head != "" {
		return text
	}
	// The branch has no file of its own.
	return text + stamp(filepath.Join(p.Common, "packed-refs")) +
		stamp(filepath.Join(p.Common, "reftable", "tables.list")) + stamp(filepath.Join(p.GitDir, "reftable", "tables.list"))
}

// head returns the commit that is checked out. The command reads refs, and no object.
func (p Place) head(ctx context.Context, r git.Runner) (string, error) {
	out, err := r.With("GIT_DIR="+p.GitDir).Run(ctx, "", "rev-parse", "--quiet", "--verify", "HEAD")
	if git.SaidNo(err) {
		return "", errors.New("it has no commit yet")
	}
	return strings.TrimSpace(out), err
}

// ShallowStamp returns a text that changes when a shallow clone is deepened. It is empty for a complete one.
func ShallowStamp(common string) string { return stamp(filepath.Join(common, "shallow")) }

// stamp returns a text that changes when git replaces the file. It is empty if there is no file.
func stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano())
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// firstLine returns the first line of one of git's small files, or "" if it cannot be read.
func firstLine(path string) string {
	content, _, _ := readRegular(os.OpenFile, path, 8<<10)
	line, _, _ := strings.Cut(string(content), "\n")
	return strings.TrimSuffix(line, "\r")
}

// readRegular reads an ordinary file of up to limit bytes. It does not wait if it finds a named pipe.
func readRegular(open func(string, int, os.FileMode) (*os.File, error), path string, limit int64) ([]byte, os.FileInfo, error) {
	file, err := open(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, nil, err
	case !info.Mode().IsRegular():
		return nil, nil, errors.New("not an ordinary file")
	case info.Size() > limit:
		return nil, nil, git.ErrTooLarge
	}
	content := make([]byte, info.Size())
	n, err := io.ReadFull(file, content)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil // The file is being rewritten, and this is what it has now.
	}
	return content[:n], info, err
}
