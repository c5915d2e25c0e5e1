package git

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"iter"
	"strings"
)

// A Mode is the type of a tree's entry, as git prints it.
type Mode string

// The modes.
const (
	File       Mode = "100644"
	Executable Mode = "100755"
	Symlink    Mode = "120000"
	Gitlink    Mode = "160000"
	tree       Mode = "40000"
)

// An Entry is what a version of the repository has at a path. The zero Entry is nothing.
type Entry struct {
	Mode Mode
	// ID is empty for a worktree's file that has not been read.
	ID string
}

// NewEntry takes a mode and an ID from git's output, where zeros stand for nothing.
func NewEntry(mode, id string) Entry {
	if mode == "000000" {
		return Entry{}
	}
	return Entry{Mode(mode), id}
}

// Exists reports whether there is anything at the path.
func (e Entry) Exists() bool { return e.Mode != "" }

// Regular reports whether the entry is an ordinary file.
func (e Entry) Regular() bool { return e.Mode == File || e.Mode == Executable }

// Empty reports whether the entry is a file with no content.
func (e Entry) Empty() bool { return e.ID == hashObject([]byte("blob 0\x00"), isSHA256(e.ID)) }

// A Change is what two versions have at one path.
type Change struct{ Old, New Entry }

// Changes are the differences between two versions, by path.
type Changes map[string]Change

// Folders yields the folders that a path is in, innermost first, without the root.
func Folders(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := strings.LastIndexByte(path, '/'); end > 0; end = strings.LastIndexByte(path[:end], '/') {
			if !yield(path[:end]) {
				return
			}
		}
	}
}

func isSHA256(id string) bool { return len(id) == 2*sha256.Size }

func hashObject(object []byte, useSHA256 bool) string {
	if useSHA256 {
		return fmt.Sprintf("%x", sha256.Sum256(object))
	}
	return fmt.Sprintf("%x", sha1.Sum(object))
}
