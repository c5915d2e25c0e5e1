package trash

import (
	"context"
	"encoding/json/v2"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
)

// A stage is how far an entry has got. They follow each other in this order.
type stage string

const (
	moving    stage = "moving"    // The folders are being moved into the trash.
	moved     stage = "moved"     // They are there, and the branch is being deleted.
	removed   stage = "removed"   // The removal is complete.
	restoring stage = "restoring" // Everything is being put back.
	restored  stage = "restored"  // Only the entry is left, to answer a repeated request.
)

// Label is what the caller stores with a removal, to find it again and to decide who may undo it.
type Label struct {
	Name   string   `json:"name"`
	Owners []uint64 `json:"owners,omitzero"`
	// Key identifies the request. A second removal with the same key returns the first one's entry.
	Key string `json:"key,omitzero"`
}

// Entry is one removed worktree.
type Entry struct {
	Label Label     `json:"label"`
	Stage stage     `json:"stage"`
	At    time.Time `json:"at"`
	Until time.Time `json:"until"`
	// Path and Mode are the folder's. Link is the content of its .git file, and Admin the name of its admin folder.
	Path  string      `json:"path"`
	Mode  fs.FileMode `json:"mode"`
	Link  string      `json:"link"`
	Admin string      `json:"admin"`
	// Unsaved says why the worktree would have stayed, had the removal not been forced.
	Unsaved string `json:"unsaved,omitzero"`
	// Branch is the branch that goes with the worktree, and Head the one that it had checked out, if any.
	Branch Branch `json:"branch"`
	Head   Branch `json:"head,omitzero"`
	// BranchStays says why Branch was not deleted.
	BranchStays string `json:"branch_stays,omitzero"`
	// Detached is set if the worktree was restored with a detached HEAD, because Head had moved.
	Detached bool `json:"detached,omitzero"`
	// RestoreKey identifies the request that restored it.
	RestoreKey string `json:"restore_key,omitzero"`

	repo repo
	id   string
}

// Common returns the git directory of the entry's repository.
func (e *Entry) Common() string { return e.repo.common }

// Restored reports whether the worktree has been put back.
func (e *Entry) Restored() bool { return e.Stage == restored }

func (e *Entry) unfinished() bool {
	return e.Stage == moving || e.Stage == moved || e.Stage == restoring
}

func (e *Entry) expired(now time.Time) bool {
	return (e.Stage == removed || e.Stage == restored) && now.After(e.Until)
}

func (e *Entry) dir() string        { return filepath.Join(e.repo.trash(), e.id) }
func (e *Entry) keptReflog() string { return filepath.Join(e.dir(), "reflog") }
func (e *Entry) keptAdmin() string  { return e.dir() + ".admin" }
func (e *Entry) liveAdmin() string  { return filepath.Join(e.repo.common, "worktrees", e.Admin) }

// beside returns the folder that takes the files if they cannot be renamed into the git directory.
func (e *Entry) beside() string { return filepath.Join(filepath.Dir(e.Path), ".relay-trash-"+e.id) }

// keptFiles returns where the worktree's folder is in the trash, or "" if it is not.
func (e *Entry) keptFiles() string {
	for _, dir := range []string{e.dir(), e.beside()} {
		if files := filepath.Join(dir, "files"); exists(files) {
			return files
		}
	}
	return ""
}

// entries returns the repository's entries. One that cannot be read is left alone, and so is never deleted.
func (r repo) entries() (entries []*Entry) {
	dirs, _ := os.ReadDir(r.trash())
	for _, dir := range dirs {
		if e, err := r.load(dir.Name()); err == nil {
			entries = append(entries, e)
		}
	}
	return entries
}

func (r repo) load(id string) (*Entry, error) {
	e := &Entry{repo: r, id: id}
	data, err := os.ReadFile(filepath.Join(e.dir(), "entry.json"))
	if err != nil {
		return nil, err
	}
	return e, json.Unmarshal(data, e)
}

func (e *Entry) save(s stage) error {
	e.repo.step()
	defer e.repo.step()
	e.Stage = s
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(filepath.Join(e.dir(), "entry.json"), data, 0o600, renameio.WithTempDir(e.dir())); err != nil {
		return err
	}
	syncDirs(e.dir(), e.repo.trash())
	return nil
}

// release deletes everything that the entry keeps, but not the entry itself.
func (e *Entry) release(ctx context.Context) error {
	for _, path := range []string{filepath.Join(e.dir(), "files"), e.beside(), e.keptAdmin(), e.keptReflog()} {
		if err := deleteAll(path); err != nil {
			return err
		}
	}
	return e.unpin(ctx)
}

// purge deletes the entry last, so that a purge that is cut short is made again.
func (e *Entry) purge(ctx context.Context) error {
	if err := e.release(ctx); err != nil {
		return err
	}
	return os.RemoveAll(e.dir())
}

// deleteAll is os.RemoveAll that also deletes read-only folders, such as Go's module cache.
func deleteAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports whatever is still in the way.
		}
		return nil
	})
	return os.RemoveAll(path)
}

func (e *Entry) rename(from, to string) error {
	defer e.repo.step()
	if err := os.Rename(from, to); err != nil {
		return err
	}
	syncDirs(filepath.Dir(from), filepath.Dir(to))
	return nil
}

// syncDirs makes renames outlast a power loss, on the file systems that can sync a folder.
func syncDirs(dirs ...string) {
	for _, dir := range dirs {
		if f, err := os.Open(dir); err == nil {
			_ = errors.Join(f.Sync(), f.Close())
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
