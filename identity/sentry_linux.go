package identity

import (
	"errors"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// A sentry tells with one system call that nothing it watches has changed. The
// kernel queues an event before the change returns, so the answer is never stale.
type sentry struct {
	mu    sync.Mutex
	fd    int
	epoch uint64
}

// now returns a number that is the same for as long as nothing watched changes.
func (s *sentry) now() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.epoch == 0 {
		s.fd, _ = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC) // Without it, no watch succeeds.
		s.epoch++
	}
	for {
		if queued, err := unix.IoctlGetInt(s.fd, unix.TIOCINQ); err != nil || queued == 0 {
			return s.epoch
		}
		s.epoch++
		_, _ = unix.Read(s.fd, make([]byte, 16<<10))
	}
}

// watch covers the files that a witness saw and every folder above them, and
// reports whether it could. It cannot across a link, or where another machine may write.
func (s *sentry) watch(seen []sighting) bool {
	const entries = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_ONLYDIR
	done := map[string]bool{}
	for _, file := range seen {
		mask := uint32(entries)
		if file.mark.regular {
			mask = unix.IN_MODIFY
		}
		for path := file.path; !done[path]; path, mask = filepath.Dir(path), entries {
			done[path] = true
			var st unix.Stat_t
			if err := unix.Lstat(path, &st); errors.Is(err, unix.ENOENT) {
				continue
			}
			if _, err := unix.InotifyAddWatch(s.fd, path, mask); err != nil || st.Mode&unix.S_IFMT == unix.S_IFLNK || !local(path) {
				return false
			}
		}
	}
	return true
}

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
