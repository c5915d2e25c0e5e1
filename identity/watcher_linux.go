package identity

import (
	"errors"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// A watcher uses inotify to tell, with one system call, that no watched file has
// changed. The kernel queues the event before the call that made the change returns,
// so the answer is never stale. Without it, each request would stat several files
// of every worktree, which slows a send by a fifth in a repository with 20.
type watcher struct {
	mu      sync.Mutex
	fd      int
	changes uint64
}

// version returns a number that is the same for as long as nothing watched changes.
func (w *watcher) version() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changes == 0 {
		w.fd, _ = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC) // Without it, no watch succeeds.
		w.changes++
	}
	for {
		if queued, err := unix.IoctlGetInt(w.fd, unix.TIOCINQ); err != nil || queued == 0 {
			return w.changes
		}
		w.changes++
		_, _ = unix.Read(w.fd, make([]byte, 16<<10))
	}
}

// watch watches the files and every folder above them, and reports whether it could.
// It cannot if a path has a symbolic link, or is on a file system that another machine may write to.
func (w *watcher) watch(files []stampedFile) bool {
	const entries = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_ONLYDIR
	done := map[string]bool{}
	for _, file := range files {
		mask := uint32(entries)
		if file.stamp.regular {
			mask = unix.IN_MODIFY
		}
		for path := file.path; !done[path]; path, mask = filepath.Dir(path), entries {
			done[path] = true
			var st unix.Stat_t
			if err := unix.Lstat(path, &st); errors.Is(err, unix.ENOENT) {
				continue
			}
			if _, err := unix.InotifyAddWatch(w.fd, path, mask); err != nil || st.Mode&unix.S_IFMT == unix.S_IFLNK || !local(path) {
				return false
			}
		}
	}
	return true
}

// local reports whether path is on a kind of file system for which inotify sees every change.
func local(path string) bool {
	const zfs = 0x2fc12fc1
	var fs unix.Statfs_t
	_ = unix.Statfs(path, &fs)
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfs:
		return true
	}
	return false
}
