package archive

import (
	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// unmapPages takes the archive's pages out of this process's resident set,
// which would otherwise grow with the history. The page cache keeps them.
func unmapPages(tx *bolt.Tx) {
	const worthwhile = 1 << 20
	if size := tx.Size(); size > worthwhile {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, tx.DB().Info().Data, uintptr(size), unix.MADV_DONTNEED)
	}
}
