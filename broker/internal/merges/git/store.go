package git

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	// MaxFile is the size of the largest file that is merged.
	MaxFile = 8 << 20
	// maxStore bounds what is put in one Store.
	maxStore = 512 << 20
)

// ErrTooLarge is for a file of more than MaxFile bytes.
var ErrTooLarge = fmt.Errorf("it is larger than %d MiB", MaxFile>>20)

// A Store is a scratch git folder that has only the objects that were put in it.
// It is the only place where file contents are written. It is safe for concurrent use.
type Store struct {
	// Runner runs git in the Store.
	Runner
	folder string
	sha256 bool

	mu   sync.Mutex
	has  map[string]bool
	size int
	zip  *zlib.Writer
}

// NewStore makes a Store in folder, with the hash function of the repository that has the given commit.
func NewStore(r Runner, folder, commit string) (*Store, error) {
	r, err := r.Scratch(folder, commit)
	return &Store{Runner: r.With("GIT_ATTR_NOSYSTEM=1"), folder: folder, sha256: isSHA256(commit), has: map[string]bool{}}, err
}

// Objects is the folder of the Store's objects.
func (s *Store) Objects() string { return filepath.Join(s.folder, "objects") }

func (s *Store) path(id string) string { return filepath.Join(s.Objects(), id[:2], id[2:]) }

// Has reports whether the object was put in the Store.
func (s *Store) Has(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.has[id]
}

// Put stores an object of a kind such as "blob", and returns its ID.
func (s *Store) Put(kind string, content []byte) (string, error) {
	object := append(fmt.Appendf(nil, "%s %d\x00", kind, len(content)), content...)
	id := hashObject(object, s.sha256)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.has[id] {
		return id, nil
	}
	if s.size += len(object); s.size > maxStore {
		return "", fmt.Errorf("the files to merge are larger than %d MiB in all", maxStore>>20)
	}
	// The level is valid and a buffer takes every write, so none of this can fail.
	var zipped bytes.Buffer
	if s.zip == nil {
		s.zip, _ = zlib.NewWriterLevel(nil, zlib.NoCompression)
	}
	s.zip.Reset(&zipped)
	_, _ = s.zip.Write(object)
	_ = s.zip.Close()
	// Merges are running, and must not see half an object.
	draft := filepath.Join(s.folder, "draft")
	if err := os.WriteFile(draft, zipped.Bytes(), 0o600); err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(s.path(id)), 0o700); err != nil {
		return "", err
	}
	if err := os.Rename(draft, s.path(id)); err != nil {
		return "", err
	}
	s.has[id] = true
	return id, nil
}

// Get returns the content of an object that was put in the Store, or that git wrote there.
func (s *Store) Get(id string) ([]byte, error) {
	if len(id) < 2*sha1.Size {
		return nil, ErrOutput
	}
	zipped, err := os.ReadFile(s.path(id))
	if err != nil {
		return nil, err
	}
	reader, err := zlib.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return nil, err
	}
	object, err := io.ReadAll(reader)
	_, content, _ := bytes.Cut(object, []byte{0})
	return content, err
}

// PutTree stores the trees that hold the files, and returns the ID of the root.
func (s *Store) PutTree(files map[string]Entry) (string, error) {
	// git sorts a folder as if its name ended with a slash.
	entries := map[string]Entry{}
	folders := map[string]map[string]Entry{}
	for path, entry := range files {
		name, rest, nested := strings.Cut(path, "/")
		if !nested {
			entries[name] = entry
			continue
		}
		if folders[name] == nil {
			folders[name] = map[string]Entry{}
		}
		folders[name][rest] = entry
	}
	for name, inner := range folders {
		id, err := s.PutTree(inner)
		if err != nil {
			return "", err
		}
		entries[name+"/"] = Entry{tree, id}
	}
	var content []byte
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		id, err := hex.DecodeString(entries[name].ID)
		if err != nil {
			return "", ErrOutput
		}
		content = fmt.Appendf(content, "%s %s\x00%s", entries[name].Mode, strings.TrimSuffix(name, "/"), id)
	}
	return s.Put("tree", content)
}

// GetFile returns the content at a path below a tree.
func (s *Store) GetFile(root, path string) ([]byte, error) {
	content, err := s.Get(root)
	for name := range strings.SplitSeq(path, "/") {
		if err != nil {
			break
		}
		content, err = s.Get(findInTree(content, name, len(root)/2))
	}
	return content, err
}

// findInTree returns the ID that a tree has for a name, or "".
func findInTree(content []byte, name string, idSize int) string {
	for {
		header, rest, _ := bytes.Cut(content, []byte{0})
		if len(header) == 0 || len(rest) < idSize {
			return ""
		}
		if _, found, _ := bytes.Cut(header, []byte{' '}); string(found) == name {
			return hex.EncodeToString(rest[:idSize])
		}
		content = rest[idSize:]
	}
}
