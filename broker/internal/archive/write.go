package archive

import (
	"bytes"
	"errors"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/relay/relay/broker/internal/record"
)

// write is one transaction on the archive.
type write struct {
	tx         *bolt.Tx
	head       head
	oldest     uint64
	oldestSent int64
	// dropped is set once a row that may hold text has been deleted.
	dropped bool
}

func put[T any](table *bolt.Bucket, key []byte, v *T) error {
	value, err := Seal(key, v)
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
	case e.Helper != nil:
		return rowKey{1, uint64(e.Helper.Session), 1}, true
	case e.Container != nil:
		return rowKey{1, uint64(e.Container.Session), 2}, true
	case e.Turn != nil:
		return rowKey{1, uint64(e.Turn.Session), 3}, true
	case e.Seeker != nil:
		return rowKey{1, uint64(e.Seeker.Session), 4}, true
	case e.Warnings != nil:
		return rowKey{1, uint64(e.Warnings.Session), 5}, true
	case e.Contacts != nil: // It belongs to no session, and none has the id 0.
		return rowKey{1, 0, 0}, true
	case e.Key != nil:
		return rowKey{2, uint64(e.Key.From), e.Key.Serial % record.KeysPerSender}, true
	case e.Part != nil:
		return rowKey{3, uint64(e.Part.ID), 2 * uint64(e.Part.Index)}, true
	case e.Text != nil:
		return rowKey{3, uint64(e.Text.ID), 2*uint64(e.Text.Index) + 1}, true
	case e.Task != nil:
		return rowKey{4, uint64(e.Task.ID), 0}, true
	case e.Item != nil:
		return rowKey{5, e.Item.Serial, 0}, true
	case e.Machine != nil:
		return rowKey{6, e.Machine.ID, 0}, true
	case e.Alert != nil:
		return rowKey{7, e.Alert.Serial, 0}, true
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
		case e.DropAlert != 0:
			err = w.drop(tableAlerts, keyOf(e.DropAlert, 0))
		case e.Item != nil && e.Item.Empty():
			err = w.drop(tableItems, keyOf(e.Item.Serial, 0))
		case ok && last[key] == i:
			if e.Part != nil {
				err = w.index(e.Part)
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
	w.dropped = w.dropped || !bytes.Equal(name, tableKeys) && !bytes.Equal(name, tableAlerts)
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
