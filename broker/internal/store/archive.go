package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/relay/relay/broker/internal/record"
)

// The archive's tables. The first seven hold sealed events, and the next three
// are indexes whose keys say it all.
var (
	tableSessions = []byte("sessions")   // session
	tableGuards   = []byte("guards")     // session
	tableKeys     = []byte("keys")       // session, place in its ring
	tableMessages = []byte("messages")   // message, then rowMeta or rowText
	tableTasks    = []byte("tasks")      // task
	tableItems    = []byte("outbox")     // serial
	tableMachines = []byte("machines")   // machine
	indexLive     = []byte("live")       // message
	indexSession  = []byte("by-session") // session, message
	indexChain    = []byte("by-chain")   // first message, message
	tableHead     = []byte("head")       // one row, under the table's own name

	eventTables = [][]byte{tableSessions, tableGuards, tableKeys, tableMessages, tableTasks, tableItems, tableMachines}
	allTables   = slices.Concat(eventTables, [][]byte{indexLive, indexSession, indexChain, tableHead})
)

const (
	rowMeta = iota
	rowText
)

// head says how far the archive has got.
type head struct {
	// Position is the last record of the journal that the archive includes.
	Position uint64       `cbor:"1,keyasint"`
	Marks    record.Marks `cbor:"2,keyasint"`
	// Journal is set while a journal may hold more than the archive does.
	Journal      bool  `cbor:"3,keyasint"`
	HistoryBytes int64 `cbor:"4,keyasint"`
	// Live counts the live messages, so that losing one cannot go unnoticed.
	Live int `cbor:"5,keyasint"`
	// Rows counts those of each of the eventTables, likewise. No checksum covers the pages that lead to a row.
	Rows []int `cbor:"6,keyasint"`
}

// archive is the checkpoint and the history: the latest row of everything, in
// a B+tree. One transaction is one checkpoint, so it counts only when complete.
type archive struct {
	db   *bolt.DB
	head head
	// oldest is a message id below which there is nothing to trim.
	oldest uint64
	walked bool
}

func openDB(path string, readOnly bool) (db *bolt.DB, err error) {
	var file *os.File
	err = guarded(func() (err error) {
		db, err = bolt.Open(path, 0o600, &bolt.Options{
			ReadOnly: readOnly, Timeout: time.Second, FreelistType: bolt.FreelistMapType,
			OpenFile: func(name string, flag int, mode os.FileMode) (f *os.File, err error) {
				file, err = os.OpenFile(name, flag, mode)
				return file, err
			},
		})
		return err
	})
	if err == nil {
		return db, nil
	}
	if errors.Is(err, ErrDamaged) {
		// bbolt panicked with the file open, mapped and locked.
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
		_ = file.Close()
	} else if _, system := errors.AsType[syscall.Errno](err); !system {
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil, err
}

// createArchive makes an archive that fill has written to. It appears at path
// only when whole, so any archive that lacks its head is damaged.
func createArchive(path string, fill func(*archive) error) error {
	draft := path + ".new"
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	db, err := openDB(draft, false)
	if err != nil {
		return err
	}
	a := &archive{db: db}
	if err := errors.Join(fill(a), db.Close()); err != nil {
		return err
	}
	return renameDurably(draft, path)
}

func openArchive(path string) (*archive, error) {
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return nil, fmt.Errorf("%w: it is empty or missing", ErrDamaged)
	}
	db, err := openDB(path, false)
	if err != nil {
		return nil, err
	}
	a := &archive{db: db}
	if a.head, err = readHead(db); err == nil {
		err = a.walk(quickWalkBytes)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return a, nil
}

func readHead(db *bolt.DB) (h head, err error) {
	err = view(db, func(tx *bolt.Tx) error {
		h, err = unseal[head](tableHead, tx.Bucket(tableHead).Get(tableHead))
		return err
	})
	return h, err
}

func view(db *bolt.DB, read func(*bolt.Tx) error) error {
	return guarded(func() error { return db.View(read) })
}

// write is one transaction on the archive.
type write struct {
	tx     *bolt.Tx
	head   head
	oldest uint64
}

// update runs change, and stores the head as change leaves it.
func (a *archive) update(change func(*write) error) error {
	w := &write{head: a.head, oldest: a.oldest}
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
	if slices.ContainsFunc([]error{bolterrors.ErrIncompatibleValue, bolterrors.ErrBucketExists, bolterrors.ErrKeyRequired}, func(wrong error) bool { return errors.Is(err, wrong) }) {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	} else if err != nil {
		return err
	}
	a.head, a.oldest = w.head, w.oldest
	return a.scan(func(*bolt.Tx) error { return nil })
}

// scan is view for a read that may touch many pages.
func (a *archive) scan(read func(*bolt.Tx) error) error {
	return view(a.db, func(tx *bolt.Tx) error {
		defer unmapPages(tx)
		return read(tx)
	})
}

func put[T any](table *bolt.Bucket, key []byte, v *T) error {
	value, err := seal(key, v)
	if err != nil {
		return err
	}
	return table.Put(key, value)
}

// A rowKey is where an event's row goes.
type rowKey struct {
	table int
	a, b  uint64
}

// placeOf returns the row that e writes. Its table is an index into eventTables.
func placeOf(e record.Event) (key rowKey, ok bool) {
	switch {
	case e.Session != nil:
		return rowKey{0, uint64(e.Session.ID), 0}, true
	case e.Guard != nil:
		return rowKey{1, uint64(e.Guard.Session), 0}, true
	case e.Key != nil:
		return rowKey{2, uint64(e.Key.From), e.Key.Serial % record.KeysPerSender}, true
	case e.Message != nil:
		return rowKey{3, uint64(e.Message.ID), rowMeta}, true
	case e.Text != nil:
		return rowKey{3, uint64(e.Text.ID), rowText}, true
	case e.Task != nil:
		return rowKey{4, uint64(e.Task.ID), 0}, true
	case e.Item != nil:
		return rowKey{5, e.Item.Serial, 0}, true
	case e.Machine != nil:
		return rowKey{6, e.Machine.ID, 0}, true
	}
	return key, false
}

// apply writes the events, and of several for one row only the last.
func (w *write) apply(events []record.Event) error {
	last := make(map[rowKey]int, len(events))
	for i, e := range events {
		if key, ok := placeOf(e); ok {
			last[key] = i
		}
	}
	for i, e := range events {
		w.head.Marks.Raise(e)
		key, ok := placeOf(e)
		var err error
		switch {
		case e.Forget != 0:
			err = w.dropSession(e.Forget, tableSessions, tableGuards, tableKeys)
		case e.DropKeys != 0:
			err = w.dropSession(e.DropKeys, tableKeys)
		case e.DropTask != 0:
			err = w.drop(tableTasks, keyOf(uint64(e.DropTask), 0))
		case e.Item != nil && e.Item.Empty():
			err = w.drop(tableItems, keyOf(e.Item.Serial, 0))
		case ok && last[key] == i:
			if e.Message != nil {
				err = w.index(e.Message)
			}
			table, at := w.tx.Bucket(eventTables[key.table]), keyOf(key.a, key.b)
			if table.Get(at) == nil {
				w.head.Rows[key.table]++
			}
			err = errors.Join(err, put(table, at, &e))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func tableNumber(name []byte) int {
	return slices.IndexFunc(eventTables, func(other []byte) bool { return bytes.Equal(name, other) })
}

// drop deletes a row from one of the eventTables, if it is there.
func (w *write) drop(name, key []byte) error {
	table := w.tx.Bucket(name)
	if table.Get(key) == nil {
		return nil
	}
	w.head.Rows[tableNumber(name)]--
	return table.Delete(key)
}

func (w *write) dropSession(id record.SessionID, tables ...[]byte) error {
	prefix := keyOf(uint64(id))
	for _, name := range tables {
		table := w.tx.Bucket(name)
		var keys [][]byte
		c := table.Cursor()
		for key, _ := c.Seek(prefix); bytes.HasPrefix(key, prefix); key, _ = c.Next() {
			keys = append(keys, bytes.Clone(key))
		}
		for _, key := range keys {
			if err := w.drop(name, key); err != nil {
				return err
			}
		}
	}
	return nil
}

type indexEntry struct{ index, key []byte }

func entriesOf(m *record.Message) []indexEntry {
	id := uint64(m.ID)
	entries := []indexEntry{{indexSession, keyOf(uint64(m.From.ID), id)}, {indexSession, keyOf(uint64(m.To.ID), id)}}
	if m.Chain != 0 {
		entries = append(entries, indexEntry{indexChain, keyOf(uint64(m.Chain), id)})
	}
	return entries
}

// weightOf is what a message counts toward history_bytes: its text, and about
// what its row and index entries take.
func weightOf(m *record.Message) int64 { return int64(m.Bytes) + 400 }

// index updates the indexes and the sums for a row that is about to be written.
func (w *write) index(m *record.Message) error {
	id, live := uint64(m.ID), w.tx.Bucket(indexLive)
	known := w.tx.Bucket(tableMessages).Get(keyOf(id, rowMeta)) != nil
	wasLive := known && live.Get(keyOf(id)) != nil
	if !known {
		for _, e := range entriesOf(m) {
			if err := w.tx.Bucket(e.index).Put(e.key, []byte{}); err != nil {
				return err
			}
		}
	}
	if !m.Live() && (wasLive || !known) {
		w.head.HistoryBytes += weightOf(m)
		w.oldest = min(w.oldest, id)
	}
	switch {
	case m.Live() && !wasLive:
		w.head.Live++
		return live.Put(keyOf(id), []byte{1})
	case !m.Live() && wasLive:
		w.head.Live--
		return live.Delete(keyOf(id))
	}
	return nil
}

// trim drops the oldest history while there is too much of it or it is older
// than before. It passes over live messages, and reports whether it is done.
func (w *write) trim(maxBytes, before int64) (done bool, err error) {
	const most = 20000 // It bounds a transaction's memory.
	messages := w.tx.Bucket(tableMessages)
	var old []*record.Message
	c := messages.Cursor()
	for key, value := c.Seek(keyOf(w.oldest)); key != nil && len(old) < most; key, value = c.Next() {
		if part(key, 1) != rowMeta {
			continue
		}
		e, err := unseal[record.Event](key, value)
		if err != nil {
			return false, err
		}
		m := e.Message
		if w.oldest = uint64(m.ID); m.Live() {
			continue
		}
		if w.head.HistoryBytes <= maxBytes && m.SentAt >= before {
			break
		}
		w.head.HistoryBytes -= weightOf(m)
		old = append(old, m)
	}
	for _, m := range old {
		err = errors.Join(err, w.drop(tableMessages, keyOf(uint64(m.ID), rowMeta)), w.drop(tableMessages, keyOf(uint64(m.ID), rowText)))
		for _, e := range entriesOf(m) {
			err = errors.Join(err, w.tx.Bucket(e.index).Delete(e.key))
		}
	}
	return len(old) < most, err
}
