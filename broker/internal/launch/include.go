package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/protocol"
)

// includeName is the file that names, in the syntax of .gitignore, the ignored files that a new worktree needs.
const includeName = ".worktreeinclude"

// includeFile returns the path of the .worktreeinclude that applies to a helper, or "" if there is none.
// One that is not committed is only in the main checkout, and counts for the other worktrees too.
func includeFile(h *record.Helper) (string, error) {
	dirs := []string{h.Origin.Path}
	if filepath.Base(h.Origin.Common) == ".git" {
		dirs = append(dirs, filepath.Dir(h.Origin.Common))
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, includeName)
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return path, checkPatterns(path)
		}
	}
	return "", nil
}

// checkPatterns fails for a file in which git would silently find no pattern. git itself takes care of a BOM and of CRLF.
func checkPatterns(path string) error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return protocol.Errorf(protocol.Usage, "%s is not a file, or a link to one", path).Hintf("mend or remove it")
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return protocol.Errorf(protocol.Usage, "%v", err).Hintf("make it readable")
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return protocol.Errorf(protocol.Usage, "%s is UTF-16 or binary, which git cannot read", path).Hintf("save it as UTF-8")
	}
	return nil
}

// copyIncluded copies the files that .worktreeinclude names, and git ignores, from a helper's origin to its worktree.
func copyIncluded(ctx context.Context, h *record.Helper, env []string) error {
	patterns, err := includeFile(h)
	if patterns == "" || err != nil {
		return err
	}
	named, err := untracked(ctx, h.Origin.Path, env, "--ignored", "--exclude-from="+patterns)
	if err != nil {
		return err
	}
	ignored, err := untracked(ctx, h.Origin.Path, env, "--ignored", "--exclude-standard")
	if err != nil {
		return err
	}
	from, err := os.OpenRoot(h.Origin.Path)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	to, err := os.OpenRoot(h.Path)
	if err != nil {
		return err
	}
	defer func() { _ = to.Close() }()
	c := copier{from: from, to: to, folders: map[string]bool{".": true}, copied: map[string]bool{}}
	for name := range named {
		if !ignored[name] {
			continue
		}
		if err := c.copy(name); err != nil && !errors.Is(err, fs.ErrNotExist) { // A build may be deleting files meanwhile.
			return fmt.Errorf("%s names %s, which cannot be copied: %w", includeName, name, err)
		}
	}
	return c.removeUnignored(ctx, env)
}

// untracked returns the untracked files of a worktree that git ls-files lists with these flags, without nested repositories.
func untracked(ctx context.Context, dir string, env []string, flags ...string) (map[string]bool, error) {
	list, err := git(ctx, dir, env, append([]string{"ls-files", "-z", "--others"}, flags...)...)
	names := map[string]bool{}
	for name := range strings.SplitSeq(list, "\x00") {
		if name != "" && !strings.HasSuffix(name, "/") {
			names[name] = true
		}
	}
	return names, err
}

// A copier copies files to the same place in another worktree. It follows no link and replaces nothing.
type copier struct {
	from, to *os.Root
	// folders says, for each path that was looked at, whether it is a real folder in the new worktree.
	folders map[string]bool
	copied  map[string]bool
}

func (c copier) copy(name string) error {
	if ok, err := c.makeFolder(filepath.Dir(name)); !ok {
		return err
	}
	info, err := c.from.Lstat(name)
	switch {
	case err != nil:
	case info.Mode().IsRegular():
		err = c.copyFile(name, info)
	case info.Mode()&fs.ModeSymlink != 0:
		err = c.copyLink(name)
	}
	if errors.Is(err, fs.ErrExist) { // The commit has a file of that name.
		return nil
	}
	c.copied[name] = err == nil
	return err
}

// makeFolder makes a folder, as private as its original, and those above it. It reports false if a file or a link is in the way.
func (c copier) makeFolder(name string) (bool, error) {
	if ok, seen := c.folders[name]; seen {
		return ok, nil
	}
	if ok, err := c.makeFolder(filepath.Dir(name)); !ok {
		return false, err
	}
	if there, err := c.to.Lstat(name); err == nil {
		c.folders[name] = there.IsDir()
		return there.IsDir(), nil
	}
	original, err := c.from.Lstat(name)
	if err != nil {
		return false, err
	}
	err = c.to.Mkdir(name, original.Mode().Perm()|0o700)
	c.folders[name] = err == nil
	return err == nil, err
}

func (c copier) copyLink(name string) error {
	target, err := c.from.Readlink(name)
	if err != nil {
		return err
	}
	return c.to.Symlink(target, name)
}

// copyFile keeps a file's permissions, without set-user-ID and the like, and its time, by which build tools tell that it is stale.
func (c copier) copyFile(name string, info fs.FileInfo) error {
	in, err := c.from.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	out, err := c.to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Chmod(info.Mode().Perm()), out.Close(), c.to.Chtimes(name, time.Time{}, info.ModTime()))
}

// removeUnignored removes the copies that git does not ignore in the new worktree, where a helper would commit them.
// That happens if the rule that ignores them is not committed. It comes last, since a .gitignore may be among the copies.
func (c copier) removeUnignored(ctx context.Context, env []string) error {
	exposed, err := untracked(ctx, c.to.Name(), env, "--exclude-standard")
	for name := range exposed {
		if c.copied[name] {
			err = errors.Join(err, c.to.Remove(name))
		}
	}
	return err
}
