package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/relay/relay/broker/internal/merges/git"
)

// A Snapshot is one look at a worktree. Read must not run alongside its other methods.
type Snapshot struct {
	Place
	Head string
	// Changes lead from Head to the files. An entry with no ID has to be read, and may then prove unchanged.
	Changes git.Changes
	// MergeSettings are the person's settings that decide what a merge finds.
	MergeSettings []git.Setting

	config         config
	plain, scratch git.Runner
	staged         map[string]git.Entry
	files          map[string]File
}

// A File is what Read found out about a path.
type File struct {
	// Entry is set for a path that had no ID in Changes. It is zero if the file has gone since.
	git.Entry
	// Unread says why Entry still has no ID.
	Unread error
	Method Method
	// Filtered is true if a command, such as git-lfs, stands between the file and what is committed.
	Filtered bool
	// recoded is true if git changes more than line endings when it adds the file.
	recoded bool
	// alwaysText is true if git changes the line endings whatever the file had before.
	alwaysText bool
}

// ErrFiltered is for a file whose committed form only its filter knows.
var ErrFiltered = errors.New("it goes through a filter, such as LFS, which relay does not run")

// ErrStale means that a file has changed since the Snapshot first read it.
var ErrStale = errors.New("its files kept changing")

// File returns what is known of a path that was given to Read.
func (s *Snapshot) File(path string) File { return s.files[path] }

// Read finds the attributes of the paths that it has not seen before. It puts those that have no ID into the store.
func (s *Snapshot) Read(ctx context.Context, store *git.Store, blobs *git.Blobs, paths []string) error {
	paths = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(paths))), func(path string) bool {
		_, seen := s.files[path]
		return seen
	})
	if len(paths) == 0 {
		return nil
	}
	names := []string{"merge", "filter", "ident", "working-tree-encoding", "text", "eol", "crlf"}
	// Only a sparse checkout has attribute files that are in the index alone. But check-attr
	// would expand a sparse index, which writes trees, and so touches the repository's objects.
	runner := s.scratch
	if !s.config.is("core.sparsecheckout", true) || s.config.is("index.sparse", true) {
		runner = runner.With("GIT_INDEX_FILE=" + filepath.Join(store.Objects(), "no-index"))
	}
	out, err := runner.Run(ctx, strings.Join(paths, "\x00")+"\x00", append([]string{"check-attr", "-z", "--stdin"}, names...)...)
	if err != nil {
		return err
	}
	// Each answer is a path, a name and a value.
	records := git.Records(out)
	if len(records) != 3*len(names)*len(paths) {
		return git.ErrOutput
	}
	for i, path := range paths {
		value := func(name string) string { return records[3*(i*len(names)+slices.Index(names, name))+2] }
		has := func(name string) bool { return value(name) != "unspecified" && value(name) != "unset" }
		text := value("text")
		if text == "unspecified" {
			text = value("crlf") // The older name.
		}
		file := File{
			Method: s.config.method(value("merge")), Filtered: has("filter"),
			recoded:    has("ident") || has("working-tree-encoding"),
			alwaysText: text == "set" || text == "input" || text == "unspecified" && has("eol"),
		}
		if entry := s.Changes[path].New; entry.Exists() && entry.ID == "" {
			if file, err = s.put(ctx, store, blobs, path, file); err != nil {
				return err
			}
		}
		s.files[path] = file
	}
	return nil
}

// Reread puts a file into a later store than the one that Read had. It may return ErrStale.
func (s *Snapshot) Reread(ctx context.Context, store *git.Store, blobs *git.Blobs, path string) error {
	file, err := s.put(ctx, store, blobs, path, s.files[path])
	if err == nil && file.Entry != s.files[path].Entry {
		return ErrStale
	}
	return err
}

// put stores what git add would store for a path, and returns file with its entry.
func (s *Snapshot) put(ctx context.Context, store *git.Store, blobs *git.Blobs, path string, file File) (File, error) {
	if ctx.Err() != nil {
		return file, context.Cause(ctx)
	}
	file.Entry = s.Changes[path].New
	if file.Mode == git.Gitlink {
		nested, err := s.Submodule(path)
		if err == nil {
			file.ID, err = nested.head(ctx, s.plain)
		}
		if err != nil || len(file.ID) != len(s.Head) {
			file.ID, file.Unread = "", errors.New("it is a nested repository with no commit that could be merged")
		}
		return file, context.Cause(ctx)
	}
	content, mode, err := s.content(path)
	switch {
	case errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		file.Entry = git.Entry{}
		return file, nil
	case file.Filtered && mode != git.Symlink:
		file.Unread = ErrFiltered
	case errors.Is(err, git.ErrTooLarge):
		file.Unread = err
	case err != nil:
		file.Unread = errors.New("it cannot be read")
	}
	if file.Unread != nil {
		return file, nil
	}
	// For a file in the index, git status has worked out the mode.
	if _, tracked := s.staged[path]; !tracked || mode == git.Symlink {
		file.Mode = mode
	}
	if file.Regular() && (file.recoded || s.mayConvertLineEndings(ctx, blobs, path, file, content)) {
		converter := s.scratch.With("GIT_OBJECT_DIRECTORY="+store.Objects(), "GIT_ALTERNATE_OBJECT_DIRECTORIES=")
		id, err := converter.Run(ctx, string(content), "hash-object", "-w", "--stdin", "--path="+path)
		if err != nil {
			file.Unread = err
			return file, context.Cause(ctx)
		}
		if content, err = store.Get(strings.TrimSpace(id)); err != nil {
			return file, err
		}
	}
	file.ID, err = store.Put("blob", content)
	return file, err
}

// mayConvertLineEndings follows a rule that git add has and git hash-object lacks:
// where git only guesses what is text, a file that was added with CRLF keeps it.
func (s *Snapshot) mayConvertLineEndings(ctx context.Context, blobs *git.Blobs, path string, file File, content []byte) bool {
	crlf := []byte("\r\n")
	if !bytes.Contains(content, crlf) {
		return false
	}
	if file.alwaysText || !s.staged[path].Regular() {
		return true
	}
	before, _ := blobs.Read(ctx, s.staged[path].ID) // git too takes what it cannot read to have no CRLF.
	return !bytes.Contains(before, crlf)
}

// content reads a file, or the target of a symbolic link. It never leaves the worktree.
func (s *Snapshot) content(path string) ([]byte, git.Mode, error) {
	root, err := os.OpenRoot(s.Path)
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = root.Close() }()
	if target, err := root.Readlink(path); err == nil {
		return []byte(target), git.Symlink, nil
	}
	content, info, err := readRegular(root.OpenFile, path, git.MaxFile)
	if err == nil && info.Mode()&0o100 != 0 && !s.config.is("core.filemode", false) {
		return content, git.Executable, nil
	}
	return content, git.File, err
}

// Submodule finds the repository that is checked out at a path.
func (s *Snapshot) Submodule(path string) (Place, error) {
	root := cmp.Or(resolve("/", s.Path), s.Path)
	if resolve(root, path) != filepath.Join(root, path) {
		return Place{}, errors.New("it is not a folder of the worktree")
	}
	return Locate(filepath.Join(root, path))
}
