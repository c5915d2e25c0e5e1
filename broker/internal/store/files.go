package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/relay/relay/internal/home"
)

// ErrReplaced means that the files being written are no longer those that the next broker would open.
var ErrReplaced = errors.New("removed or replaced")

// Files are a store's folders, held open and locked. Everything is written
// through them, so nothing that later takes their place is touched.
type Files struct {
	// dir leads to folder, wherever that now is.
	dir             Dir
	folder, journal *home.Folder
	// archiveName is where the next broker would look for the archive.
	archiveName string
	// journalSpent is set if the store was closed clean, with an archive that counts on no journal.
	journalSpent bool
}

// Lock makes the store's folder at path if need be, and locks it. The name is
// its path as the user and the next broker know it.
func Lock(path, name string) (*Files, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	folder, err := home.OpenFolder(path, name)
	if err != nil {
		return nil, err
	}
	// A broker that has lost the home's lock may have the store for a few seconds more.
	// A file system that cannot lock a folder leaves it to the archive's own lock.
	for late := time.Now().Add(10 * time.Second); errors.Is(folder.TryLock(), syscall.EWOULDBLOCK); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(late) {
			return nil, errors.Join(fmt.Errorf("another process is using %s", name), folder.Close())
		}
	}
	return &Files{dir: Dir(folder.Path()), folder: folder, archiveName: Dir(name).archive()}, nil
}

func (f *Files) openJournal() (err error) {
	if err := os.MkdirAll(f.dir.Journal(), 0o700); err != nil {
		return err
	}
	f.journal, err = home.OpenFolder(f.dir.Journal(), Dir(f.folder.Name()).Journal())
	return err
}

// Dir returns a path that leads to the open folder.
func (f *Files) Dir() Dir { return f.dir }

// Explain rewrites the paths in a message as the user knows them.
func (f *Files) Explain(text string) string {
	if f.journal != nil {
		text = f.journal.Explain(text)
	}
	return f.folder.Explain(text)
}

// Close removes a journal that is spent, and unlocks the folder. JetStream must have stopped.
func (f *Files) Close() (err error) {
	if f.journal != nil {
		if f.journalSpent && f.journal.IsAt(f.dir.Journal()) {
			err = os.RemoveAll(f.dir.Journal())
		}
		err = errors.Join(err, f.journal.Close())
	}
	return errors.Join(err, f.folder.Close())
}

// inPlace checks that the next broker would find the archive and the end of the journal
// that this one writes. It takes two calls of stat. The caller holds s.appending.
func (s *Store) inPlace(appended bool) error {
	what := ""
	if s.archive.Unchanged(s.files.archiveName) != nil {
		what = "the store's archive"
	} else if !s.journalInPlace(appended) {
		what = "the store's journal"
	} else {
		return s.journalDown
	}
	if !s.files.folder.IsAt(s.files.folder.Name()) {
		what = "the store"
	}
	return fmt.Errorf("%s was %w while the broker ran", what, ErrReplaced)
}

func (s *Store) journalInPlace(appended bool) bool {
	if s.journaling.Load() {
		return s.journal.block.inPlace(appended)
	}
	return s.files.journal.IsAt(s.files.journal.Name())
}

// watch fails the store unless its files are in place.
func (s *Store) watch() error {
	s.appending.Lock()
	defer s.appending.Unlock()
	err := s.inPlace(false)
	if err != nil {
		s.fail(err)
	}
	return err
}

// JetStream's files, within the journal's folder.
const (
	streamFolder = "jetstream/broker/streams/" + streamName
	// blocksFolder has the records, in files named 1.blk, 2.blk and so on.
	blocksFolder = streamFolder + "/msgs"
	// blocksIndex is a summary of those files, which JetStream can make again from them.
	blocksIndex = blocksFolder + "/index.db"
	// purgedFolder is what blocksFolder is renamed to when every record is dropped.
	purgedFolder = streamFolder + "/__msgs__"
)

// block is the file that has the journal's latest record.
type block struct {
	folder *home.Folder
	number int
	name   string
	// file is held open, so that no other file can get its inode number.
	file *os.File
	info fs.FileInfo
}

// find opens the file with the highest number.
func (b *block) find() error {
	entries, err := os.ReadDir(filepath.Join(b.folder.Path(), blocksFolder))
	if err != nil {
		return err
	}
	b.number = 0
	for _, entry := range entries {
		if number, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".blk")); err == nil {
			b.number = max(b.number, number)
		}
	}
	b.close()
	path := fmt.Sprintf("/%s/%d.blk", blocksFolder, b.number)
	b.name = b.folder.Name() + path
	file, err := os.Open(b.folder.Path() + path)
	info, unknown := file.Stat()
	b.file, b.info = file, info
	return cmp.Or(err, unknown)
}

// inPlace reports whether the file is still under its name, and has grown if a
// record was appended. If it has not grown, JetStream must have begun the next file.
func (b *block) inPlace(appended bool) bool {
	now, err := os.Stat(b.name)
	same := err == nil && os.SameFile(now, b.info) && now.Size() >= b.info.Size()
	if same && (!appended || now.Size() > b.info.Size()) {
		b.info = now
		return true
	}
	previous := b.number
	return same && b.find() == nil && b.number > previous
}

// untouched reports whether the file that find opened is still the last, and as long as it was.
func (b *block) untouched() bool {
	before := b.info
	return before != nil && b.find() == nil && os.SameFile(before, b.info) && before.Size() == b.info.Size()
}

func (b *block) close() {
	_ = b.file.Close() // It was only read, and may be nil.
}
