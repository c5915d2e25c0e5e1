package archive

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"

	"github.com/relay/relay/broker/internal/disk"
)

// Space returns how many of the file's bytes hold rows, and how many are in free pages.
func (a *Archive) Space() (used, free int64) {
	_ = a.scan(func(tx *bolt.Tx) error { // A file that cannot be read has nothing to give back.
		stats := a.db.Stats()
		free = int64(stats.FreePageN+stats.PendingPageN) * int64(a.db.Info().PageSize)
		used = tx.Size() - free
		return nil
	})
	return used, free
}

// Erase overwrites with zeros every page that is not in use. bbolt never changes
// a page in place, so those pages are where deleted rows and old versions of rows remain.
// It needs no room on the disk, and a crash part of the way through harms nothing.
func (a *Archive) Erase() error {
	// A read that began before the last commit may still be using a page that is now free.
	a.readers.Lock()
	size := int64(a.db.Info().PageSize)
	a.readers.Unlock()
	// The commit syncs the zeros, and replaces the older root page, which led to some of those pages.
	return a.update(func(w *write) error {
		ids, err := freePages(a.file, size, w.tx.ID()-1)
		if err != nil {
			return err
		}
		page, zeros := make([]byte, size), make([]byte, size)
		for _, id := range ids {
			if _, err := a.file.ReadAt(page, id*size); err == nil && bytes.Equal(page, zeros) {
				continue
			}
			if info, _ := w.tx.Page(int(id)); id < rootPages || info == nil || info.Type != "free" {
				return fmt.Errorf("%w: its list of free pages has the page %d, which is not free", ErrDamaged, id)
			}
			if _, err := a.file.WriteAt(zeros, id*size); err != nil {
				return err
			}
		}
		return a.file.Truncate(w.tx.Size()) // A commit that a crash cut short may have written past the end.
	})
}

// rootPages is how many pages at the start of the file take turns to describe the last commit.
const rootPages = 2

// freePages reads the list of free pages that a commit wrote. bbolt has no call
// for it, and asking about each page in turn would read the whole file.
func freePages(file *os.File, pageSize int64, commit int) ([]int64, error) {
	const (
		listAt    = 48     // In a root page, the number of the list's page.
		countAt   = 10     // In the list's page, the number of entries.
		entriesAt = 16     // In the list's page, the entries.
		longList  = 0xffff // This count means that the first entry has the real one.
	)
	info, err := file.Stat()
	read := func(at int64, into any) {
		err = cmp.Or(err, binary.Read(io.NewSectionReader(file, at, 1<<40), binary.NativeEndian, into))
	}
	var list int64
	var short uint16
	read(int64(commit%rootPages)*pageSize+listAt, &list)
	read(list*pageSize+countAt, &short)
	count, at := int64(short), list*pageSize+entriesAt
	if short == longList {
		read(at, &count)
		at += 8
	}
	if err != nil {
		return nil, fmt.Errorf("%w: its list of free pages: %w", ErrDamaged, err)
	}
	if count < 0 || count > info.Size()/pageSize {
		return nil, fmt.Errorf("%w: it lists %d free pages", ErrDamaged, count)
	}
	ids := make([]int64, count)
	read(at, ids)
	return ids, err
}

var errGaveUp = errors.New("the copy was given up")

// Compact replaces the file with a copy that has no free pages. If the copy
// cannot be written, or giveUp returns true meanwhile, it leaves the file as it
// was and reports false. After an error the archive has to be opened again.
func (a *Archive) Compact(giveUp func() bool) (done bool, err error) {
	const roomForSends = 4 << 20
	if used, _ := a.Space(); disk.Free(a.path) < used+used/4+roomForSends {
		return false, nil
	}
	defer func() { _ = os.Remove(draftOf(a.path)) }()
	draft, err := openDraft(a.path)
	if err != nil {
		return false, nil
	}
	defer func() { _ = draft.Close() }()
	err = a.scan(func(tx *bolt.Tx) error { return copyTables(tx, draft.db, giveUp) })
	if errors.Is(err, ErrDamaged) {
		return false, err
	} else if err != nil {
		return false, nil
	}
	if err := a.swap(draft); err != nil {
		return false, err
	}
	return true, disk.SyncDir(filepath.Dir(a.path))
}

// swap puts the draft's file in the archive's place, and leaves the draft with the old file to close.
func (a *Archive) swap(draft *Archive) error {
	a.readers.Lock()
	defer a.readers.Unlock()
	if err := a.Unchanged(a.path); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	info, err := draft.file.Stat()
	if err == nil {
		err = os.Rename(draft.path, a.path)
	}
	if err == nil {
		a.db, draft.db = draft.db, a.db
		a.file, a.written = draft.file, info
	}
	return err
}

// copyTables copies every row as it is, checksum included, a few megabytes to a commit.
func copyTables(from *bolt.Tx, to *bolt.DB, giveUp func() bool) error {
	const commitBytes = 4 << 20
	return from.ForEach(func(name []byte, source *bolt.Bucket) error {
		rows := source.Cursor()
		key, value := rows.First()
		for more := true; more; more = key != nil {
			if giveUp() {
				return errGaveUp
			}
			err := to.Update(func(tx *bolt.Tx) error {
				table, err := tx.CreateBucketIfNotExists(name)
				for size := 0; key != nil && size < commitBytes && err == nil; key, value = rows.Next() {
					table.FillPercent = 0.9
					size += len(key) + len(value) + 64 // A row takes more in memory than in the file.
					err = table.Put(key, value)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}
