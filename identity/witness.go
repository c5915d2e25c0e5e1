package identity

import (
	"encoding/binary"
	"hash/fnv"
	"os"

	"golang.org/x/sys/unix"
)

// maxGitFile bounds the one-line files that are read from a git directory.
const maxGitFile = 8 << 10

// A witness notes every file that an answer was read from, so that a few stat
// calls can later tell whether the answer still holds.
type witness struct {
	seen []sighting
}

type sighting struct {
	path string
	mark mark
}

type mark struct {
	exists, dir, regular bool
	inode                uint64
	size, changed        int64
}

func markOf(path string) mark {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return mark{}
	}
	kind := st.Mode & unix.S_IFMT
	return mark{true, kind == unix.S_IFDIR, kind == unix.S_IFREG, st.Ino, st.Size, st.Ctim.Nano()}
}

func (w *witness) stat(path string) mark {
	for _, s := range w.seen[max(0, len(w.seen)-1):] {
		if s.path == path {
			return s.mark
		}
	}
	m := markOf(path)
	w.seen = append(w.seen, sighting{path, m})
	return m
}

func (w *witness) read(path string) []byte {
	if m := w.stat(path); !m.regular || m.size > maxGitFile {
		return nil
	}
	data, _ := os.ReadFile(path) // An unreadable file counts as a missing one.
	return data
}

func (w *witness) holds() bool {
	for _, s := range w.seen {
		if markOf(s.path) != s.mark {
			return false
		}
	}
	return true
}

// fileID identifies a folder by inode and time of birth: both survive a move,
// and a new folder that reuses the inode is born later. Where the file system
// keeps no time of birth, the path stands in for it.
func fileID(path string) (uint64, error) {
	inode, born, err := birth(path)
	if err != nil {
		return 0, err
	}
	key := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, inode), uint64(born))
	if born == 0 {
		key = append(key, path...)
	}
	h := fnv.New64a()
	_, _ = h.Write(key)
	return h.Sum64() | 1, nil
}
