// Package archive keeps the latest row of everything that the broker stores, and
// the history, in a B+tree. One transaction is one checkpoint, so it counts only when complete.
package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/relay/relay/broker/internal/disk"
	"github.com/relay/relay/broker/internal/record"
)

// The archive's tables. The first eight hold sealed events, and the next four
// are indexes whose keys say it all.
var (
	tableSessions = []byte("sessions")   // session
	tableGuards   = []byte("guards")     // session, then which of its other rows
	tableKeys     = []byte("keys")       // session, place in its ring
	tableMessages = []byte("messages")   // message, then twice the index for a part, and one more for its text
	tableTasks    = []byte("tasks")      // task
	tableItems    = []byte("outbox")     // serial
	tableMachines = []byte("machines")   // machine
	tableAlerts   = []byte("alerts")     // serial
	indexLive     = []byte("live")       // message, and for a later part its index
	indexJoined   = []byte("joined")     // time, message: for each part that joined one
	indexSession  = []byte("by-session") // session, message
	indexChain    = []byte("by-chain")   // first message, message
	tableHead     = []byte("head")       // one row, under the table's own name

	eventTables = [][]byte{tableSessions, tableGuards, tableKeys, tableMessages, tableTasks, tableItems, tableMachines, tableAlerts}
	allTables   = slices.Concat(eventTables, [][]byte{indexLive, indexJoined, indexSession, indexChain, tableHead})
)

// head says how far the archive has got.
type head struct {
	// Position is the last record of the journal that the archive includes.
	Position uint64       `cbor:"1,keyasint"`
	Marks    record.Marks `cbor:"2,keyasint"`
	// Journal is set while a journal may hold more than the archive does.
	Journal      bool  `cbor:"3,keyasint"`
	HistoryBytes int64 `cbor:"4,keyasint"`
	// Live counts the live parts, so that losing one cannot go unnoticed.
	Live int `cbor:"5,keyasint"`
	// Rows counts those of each of the eventTables, likewise. No checksum covers the pages that lead to a row.
	Rows []int `cbor:"6,keyasint"`
	// Direct counts the batches that were stored with no journal.
	Direct uint64 `cbor:"7,keyasint,omitempty"`
}

// Archive is an open archive. Any goroutine may call Message, History, Verify
// and Unchanged. The caller runs the other methods one at a time.
type Archive struct {
	path string
	// readers is held for reading during each read. Compact holds it to replace db.
	readers sync.RWMutex
	db      *bolt.DB
	file    *os.File
	head    head
	// oldest is a message id below which there is nothing to trim.
	oldest uint64
	// oldestSent is when the next message to be trimmed was sent, or 0 if there is none.
	oldestSent int64
	walked     bool

	// mu guards the fields below it.
	mu sync.Mutex
	// written describes the file as the last write left it.
	written fs.FileInfo
	writing bool
}

// ErrChanged means that another program removed, replaced or wrote to the archive's file.
var ErrChanged = errors.New("the archive was removed or replaced")

func openFile(path string, readOnly bool) (*Archive, error) {
	a := &Archive{path: path}
	err := guarded(func() (err error) {
		a.db, err = bolt.Open(path, 0o600, &bolt.Options{
			ReadOnly: readOnly, Timeout: time.Second, FreelistType: bolt.FreelistMapType,
			OpenFile: func(name string, flag int, mode os.FileMode) (f *os.File, err error) {
				a.file, err = os.OpenFile(name, flag, mode)
				return a.file, err
			},
		})
		return err
	})
	_, system := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil:
		a.endWrite()
		return a, nil
	case errors.Is(err, ErrDamaged):
		// bbolt panicked with the file open, mapped and locked.
		_ = syscall.Flock(int(a.file.Fd()), syscall.LOCK_UN)
		_ = a.file.Close()
	case errors.Is(err, bolterrors.ErrTimeout):
		err = errors.New("another process has the archive open")
	case !system:
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil, err
}

// draftOf returns where a new archive is written before it takes the place of the one at path.
func draftOf(path string) string { return path + ".new" }

func openDraft(path string) (*Archive, error) {
	if err := os.RemoveAll(draftOf(path)); err != nil {
		return nil, err
	}
	return openFile(draftOf(path), false)
}

// Create makes an empty archive.
func Create(path string) error {
	return create(path, func(a *Archive) error {
		// bbolt syncs a file each time that it lengthens it, so the file starts with room for the first rows.
		const room = 16
		// The position is 1 since JetStream makes a stream anew, each time it starts, if that has never got past 0.
		return errors.Join(a.Recover(nil, 1, false), a.file.Truncate(room*int64(a.db.Info().PageSize)))
	})
}

// create makes an archive that fill has written to. It appears at path
// only when whole, so any archive that lacks its head is damaged.
func create(path string, fill func(*Archive) error) error {
	draft, err := openDraft(path)
	if err != nil {
		return err
	}
	// Nothing reads a draft after a crash, so one sync at its end is enough.
	draft.db.NoSync, draft.db.NoGrowSync = true, true
	if err := errors.Join(fill(draft), draft.file.Sync(), draft.Close()); err != nil {
		return err
	}
	return disk.Rename(draft.path, path)
}

// Open opens an archive, and removes any draft that a crash left beside it.
func Open(path string) (*Archive, error) {
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return nil, fmt.Errorf("%w: it is empty or missing", ErrDamaged)
	}
	a, err := openFile(path, false)
	if err != nil {
		return nil, err
	}
	if a.head, err = readHead(a.db); err == nil {
		err = cmp.Or(a.walk(smallBytes), os.RemoveAll(draftOf(path)))
	}
	if err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

// Close closes the file.
func (a *Archive) Close() error { return a.db.Close() }

// Position returns the last record of the journal that the archive includes.
func (a *Archive) Position() uint64 { return a.head.Position }

// HasJournal reports whether a journal may hold more than the archive does.
func (a *Archive) HasJournal() bool { return a.head.Journal }

// SetJournal stores what HasJournal is to report.
func (a *Archive) SetJournal(inUse bool) error {
	return a.update(func(w *write) error { w.head.Journal = inUse; return nil })
}

// Direct returns how many batches FoldDirect has stored in the archive's life.
func (a *Archive) Direct() uint64 { return a.head.Direct }

// HistoryBytes returns what counts toward Limits.Bytes.
func (a *Archive) HistoryBytes() int64 { return a.head.HistoryBytes }

// Limits bound the history.
type Limits struct {
	Bytes int64
	Age   time.Duration
}

// Expired reports whether the oldest history that the last Fold kept has since become too old.
func (a *Archive) Expired(limits Limits) bool {
	return a.oldestSent != 0 && time.Since(time.Unix(0, a.oldestSent)) > limits.Age
}

// Recover stores the events that a journal had up to position. Unless it has more, that journal is then not needed.
func (a *Archive) Recover(events []record.Event, position uint64, more bool) error {
	return a.update(func(w *write) error {
		w.head.Position, w.head.Journal = position, more
		return w.apply(events)
	})
}

// Rewrite stores events that were in no journal, all or none.
func (a *Archive) Rewrite(events []record.Event) error {
	return a.update(func(w *write) error { return w.apply(events) })
}

// Fold stores the journal's events up to position, and trims the history. It
// reports whether rows were deleted. Their bytes stay in the file until Erase.
func (a *Archive) Fold(events []record.Event, position uint64, limits Limits) (dropped bool, err error) {
	return a.fold(events, max(a.head.Position, position), a.head.Direct, limits)
}

// FoldDirect is Fold for one batch that is in no journal.
func (a *Archive) FoldDirect(events []record.Event, limits Limits) (dropped bool, err error) {
	return a.fold(events, a.head.Position, a.head.Direct+1, limits)
}

func (a *Archive) fold(events []record.Event, position, direct uint64, limits Limits) (dropped bool, err error) {
	err = a.walk(math.MaxInt64)
	for done := false; !done && err == nil; events = nil {
		err = a.update(func(w *write) (err error) {
			news := len(events) > 0 || position != w.head.Position || direct != w.head.Direct
			w.head.Position, w.head.Direct = position, direct
			if err := w.apply(events); err != nil {
				return err
			}
			done, err = w.trim(limits.Bytes, time.Now().Add(-limits.Age).UnixNano())
			if err == nil && !news && !w.dropped {
				return errNothingToWrite
			}
			dropped = dropped || w.dropped
			return err
		})
	}
	return dropped, err
}

// Unchanged returns ErrChanged unless path leads to the open file, and nothing else has written to that.
func (a *Archive) Unchanged(path string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	now, err := os.Stat(path)
	if err != nil || !os.SameFile(now, a.written) || !a.writing && !now.ModTime().Equal(a.written.ModTime()) {
		return ErrChanged
	}
	return nil
}

func (a *Archive) beginWrite() error {
	err := a.Unchanged(a.path)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.writing = err == nil
	return err
}

func (a *Archive) endWrite() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.written, _ = a.file.Stat() // Without it, Unchanged fails.
	a.writing = false
}

func readHead(db *bolt.DB) (h head, err error) {
	err = view(db, func(tx *bolt.Tx) error {
		h, err = Unseal[head](tableHead, tx.Bucket(tableHead).Get(tableHead))
		return err
	})
	return h, err
}

func view(db *bolt.DB, read func(*bolt.Tx) error) error {
	return guarded(func() error { return db.View(read) })
}

// errNothingToWrite ends an update without a commit, which would cost two syncs.
var errNothingToWrite = errors.New("nothing to write")

// update runs change, and stores the head as change leaves it.
func (a *Archive) update(change func(*write) error) error {
	if err := a.beginWrite(); err != nil {
		return err
	}
	defer a.endWrite()
	w := &write{head: a.head, oldest: a.oldest, oldestSent: a.oldestSent}
	w.head.Rows = make([]int, len(eventTables))
	copy(w.head.Rows, a.head.Rows)
	err := guarded(func() error {
		return a.db.Update(func(tx *bolt.Tx) error {
			w.tx = tx
			for _, name := range allTables {
				table, err := tx.CreateBucketIfNotExists(name)
				if err != nil {
					return err
				}
				table.FillPercent = 0.9 // Ids rise, so pages fill from the left.
			}
			if err := change(w); err != nil {
				return err
			}
			return put(tx.Bucket(tableHead), tableHead, &w.head)
		})
	})
	if errors.Is(err, errNothingToWrite) {
		w.head, err = a.head, nil
	}
	if slices.ContainsFunc([]error{bolterrors.ErrIncompatibleValue, bolterrors.ErrBucketExists, bolterrors.ErrKeyRequired}, func(wrong error) bool { return errors.Is(err, wrong) }) {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	} else if err != nil {
		return err
	}
	a.head, a.oldest, a.oldestSent = w.head, w.oldest, w.oldestSent
	return nil
}

// scan runs a read, during which the file is not replaced.
func (a *Archive) scan(read func(*bolt.Tx) error) error {
	a.readers.RLock()
	defer a.readers.RUnlock()
	return view(a.db, read)
}
