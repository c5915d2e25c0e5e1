package archive

import (
	"errors"

	bolt "go.etcd.io/bbolt"

	"github.com/relay/relay/broker/internal/record"
)

// Salvage replaces a damaged archive with one made of its readable rows.
func Salvage(path string, journalExists bool) error {
	return create(path, func(fresh *Archive) error {
		// Without its head, the archive takes whatever journal there is from the start.
		found := head{Journal: journalExists}
		if old, err := openFile(path, true); err == nil {
			defer func() { _ = old.Close() }()
			if h, err := readHead(old.db); err == nil {
				found = head{Position: h.Position, Marks: h.Marks, Journal: h.Journal, Direct: h.Direct}
			}
			if err := copyReadable(old.db, fresh); err != nil {
				return err
			}
		}
		return fresh.update(func(w *write) error {
			w.head.Position, w.head.Journal, w.head.Direct = found.Position, found.Journal, found.Direct
			w.head.Marks.Raise(record.Event{Marks: &found.Marks})
			return nil
		})
	})
}

func copyReadable(old *bolt.DB, fresh *Archive) (err error) {
	const batchRows = 10000
	var batch []record.Event
	flush := func() {
		err = errors.Join(err, fresh.update(func(w *write) error { return w.apply(batch) }))
		batch = nil
	}
	// A part is worth keeping only together with its text, which follows it.
	var meta record.Event
	for _, table := range eventTables {
		readAround(old, table, func(e record.Event) {
			switch {
			case e.Part != nil:
				meta = e
			case e.Text == nil:
				batch = append(batch, e)
			case meta.Part != nil && meta.Part.ID == e.Text.ID && meta.Part.Index == e.Text.Index:
				batch = append(batch, meta, e)
			}
			if len(batch) >= batchRows && err == nil {
				flush()
			}
		})
	}
	flush()
	return err
}

// readAround visits a table's readable rows. At a broken page it tries ever
// longer leaps forward until it is past it.
func readAround(db *bolt.DB, table []byte, visit func(record.Event)) {
	var from uint64
	for leap := uint64(1); leap < 1<<48; {
		err := view(db, func(tx *bolt.Tx) error {
			c := tx.Bucket(table).Cursor()
			for key, value := c.Seek(keyOf(from)); key != nil; key, value = c.Next() {
				if e, err := Unseal[record.Event](key, value); err == nil {
					if id := part(key, 0); id > from {
						from, leap = id, 1
					}
					visit(e)
				}
			}
			return nil
		})
		if err == nil {
			return
		}
		from, leap = from+leap, leap+1+leap/8
	}
}
