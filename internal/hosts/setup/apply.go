package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// ReadOnly reports whether the change is to a file that may not be written, or in a folder that may not.
func (c Change) ReadOnly() bool {
	switch {
	case c.Action == Remove && !c.edited:
		return !writable(filepath.Dir(c.Path))
	case c.existed:
		return !writable(c.Path)
	}
	dir := filepath.Dir(c.Path)
	for _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist); _, err = os.Stat(dir) {
		dir = filepath.Dir(dir)
	}
	return !writable(dir)
}

// writable goes by the mode too, so that root leaves alone what the user has made read-only.
func writable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Perm()&0o222 != 0 && unix.Access(path, unix.W_OK) == nil
}

// Apply makes all of the changes or none: after a failure it takes back those that it has made.
// It returns the folders that it had to make.
func Apply(changes []Change) (folders []string, err error) {
	folders = missingFolders(changes)
	if err = applyAll(changes); err == nil {
		return folders, nil
	}
	for _, dir := range slices.Backward(folders) {
		RemoveIfEmpty(dir)
	}
	return nil, err
}

// missingFolders returns the folders that the changes need and that do not exist, each after its parent.
func missingFolders(changes []Change) (folders []string) {
	for _, c := range changes {
		dir := filepath.Dir(c.Path)
		for _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist); _, err = os.Lstat(dir) {
			folders, dir = append(folders, dir), filepath.Dir(dir)
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// RemoveIfEmpty removes an empty folder, but never a link to one, and reports whether it did.
func RemoveIfEmpty(dir string) bool { return unix.Rmdir(dir) == nil }

func applyAll(changes []Change) error {
	for i, c := range changes {
		err := c.apply()
		if err == nil {
			continue
		}
		err = fmt.Errorf("cannot %s %s: %w", c.Action, c.Path, err)
		c.dropBackup()
		for _, made := range slices.Backward(changes[:i]) {
			if undoErr := made.inverse().apply(); undoErr != nil {
				err = fmt.Errorf("%w; and %s stays changed: %w", err, made.Path, undoErr)
				continue
			}
			made.dropBackup()
		}
		return err
	}
	return nil
}

// dropBackup removes the backup that a change has made, if the file is as it was.
func (c Change) dropBackup() {
	if now, err := os.ReadFile(c.Path); c.Backup != "" && err == nil && string(now) == c.Before {
		_ = os.Remove(c.Backup) // One that stays does no harm.
	}
}

func (c Change) inverse() Change {
	back := Change{Path: c.Path, Action: Update, Before: c.After, After: c.Before}
	if _, err := os.Stat(c.Path); err != nil {
		back.Before = ""
	}
	if !c.existed {
		back.Action = Remove
	}
	return back
}

// apply makes the change, unless the file is no longer as it was when that was planned.
func (c Change) apply() error {
	if now, _ := os.ReadFile(c.Path); string(now) != c.Before {
		return errors.New("another program changed it meanwhile")
	}
	if c.Action == Remove {
		// A host's file that cannot be removed, such as a mounted one, is emptied of relay's entries.
		if err := os.Remove(c.Path); err == nil || !c.edited {
			return err
		}
	}
	if c.Backup != "" {
		if err := write(c.Backup, "", c.Before); err != nil {
			return err
		}
	}
	return write(c.Path, c.Before, c.After)
}

// write replaces a file in one step where it can. A link stays one, and a file keeps its mode, its owner and its other names.
func write(path, before, after string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	var file unix.Stat_t
	if unix.Stat(path, &file) == nil && (file.Nlink > 1 || int(file.Uid) != os.Geteuid() || !writable(dir)) {
		return overwrite(path, before, after)
	}
	err := renameio.WriteFile(path, []byte(after), 0o600, renameio.WithTempDir(dir))
	if errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.EXDEV) { // The file is a mount of its own.
		return overwrite(path, before, after)
	}
	return err
}

// overwrite writes into the file itself, and puts the old content back if that fails.
// It never empties the file first, so the old content always has room.
func overwrite(path, before, after string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	put := func(content string) error {
		if _, err := f.WriteAt([]byte(content), 0); err != nil {
			return err
		}
		return errors.Join(f.Truncate(int64(len(content))), f.Sync())
	}
	if err = put(after); err != nil {
		err = errors.Join(err, put(before))
	}
	return errors.Join(err, f.Close())
}
