package home

import (
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// A Folder is an open folder. It has a path that keeps leading to it after it is
// moved, and leads nowhere after it is removed. That path can be given to a library
// that opens files by name, which then cannot touch a folder that takes this one's place.
type Folder struct {
	file       *os.File
	info       fs.FileInfo
	path, name string
}

// OpenFolder opens the folder at path. The name is its path as the user knows it.
func OpenFolder(path, name string) (*Folder, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &Folder{file: file, name: name}
	if f.info, err = file.Stat(); err != nil {
		_ = file.Close()
		return nil, err
	}
	f.path = fixedPath(file, f.info)
	if !f.IsAt(f.path + "/.") {
		f.path = path // This system has no such paths.
	}
	return f, nil
}

// Open prepares the home, and opens it.
func (h Home) Open() (*Folder, error) {
	if err := h.Prepare(); err != nil {
		return nil, err
	}
	return OpenFolder(string(h), string(h))
}

// Path returns the path that keeps leading to the folder. It works only in this process, until Close.
func (f *Folder) Path() string { return f.path }

// Name returns the path by which the user knew the folder when it was opened.
func (f *Folder) Name() string { return f.name }

// IsAt reports whether path leads to the folder.
func (f *Folder) IsAt(path string) bool {
	now, err := os.Stat(path)
	return err == nil && os.SameFile(now, f.info)
}

// Explain replaces Path with Name in a message.
func (f *Folder) Explain(text string) string {
	return strings.NewReplacer(f.path+"/", f.name+"/", f.path+":", f.name+":", f.path+" ", f.name+" ").Replace(text)
}

// TryLock locks the folder until Close. It fails with EWOULDBLOCK if another has the lock.
func (f *Folder) TryLock() error {
	return syscall.Flock(int(f.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
}

// Close unlocks and closes the folder.
func (f *Folder) Close() error {
	_ = syscall.Flock(int(f.file.Fd()), syscall.LOCK_UN) // A child that is being started shares the descriptor for a moment.
	return f.file.Close()
}
