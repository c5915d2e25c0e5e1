package identity

import (
	"encoding/binary"
	"hash/fnv"
	"os"

	"golang.org/x/sys/unix"
)

// maxGitFile bounds the one-line files that are read from a git directory.
const maxGitFile = 8 << 10

// A gitReader reads git's files and keeps a stamp of each, so that a few stat
// calls can later tell whether any of them has changed.
type gitReader struct {
	files []stampedFile
}

type stampedFile struct {
	path  string
	stamp stamp
}

// A stamp is what stat says of a file. It differs once the file has changed.
type stamp struct {
	exists, dir, regular bool
	inode                uint64
	size, changed        int64
}

func stampOf(path string) stamp {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return stamp{}
	}
	kind := st.Mode & unix.S_IFMT
	return stamp{true, kind == unix.S_IFDIR, kind == unix.S_IFREG, st.Ino, st.Size, st.Ctim.Nano()}
}

// stat returns the stamp of path, and keeps it.
func (g *gitReader) stat(path string) stamp {
	if last := len(g.files) - 1; last >= 0 && g.files[last].path == path {
		return g.files[last].stamp
	}
	m := stampOf(path)
	g.files = append(g.files, stampedFile{path, m})
	return m
}

func (g *gitReader) read(path string) []byte {
	if m := g.stat(path); !m.regular || m.size > maxGitFile {
		return nil
	}
	data, _ := os.ReadFile(path) // An unreadable file counts as a missing one.
	return data
}

// unchanged reports whether every file still has the stamp that it was read with.
func (g *gitReader) unchanged() bool {
	for _, s := range g.files {
		if stampOf(s.path) != s.stamp {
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
