package archive

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"math"
	"regexp"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
)

// pageBytes bounds the text of one page of history.
const pageBytes = 512 << 10

// Query picks messages from history. A zero field does not restrict.
type Query struct {
	// Session keeps its messages, and Chain those of the chain that begins there.
	Session record.SessionID
	Chain   envelope.ID
	// Before and After bound the ids, and exclude themselves.
	Before, After envelope.ID
	Since         int64
	Grep          *regexp.Regexp
	Allow         func(*record.Message) bool
	// Last is how many to return at most, the newest that match.
	Last int
	// TextBytes keeps only that much of each text.
	TextBytes int
}

// Message returns a message with its text. Whatever fresh has of it is newer than the archive's.
func (a *Archive) Message(id envelope.ID, fresh record.Entry) (e record.Entry, err error) {
	a.readers.RLock()
	defer a.readers.RUnlock()
	err = view(a.db, func(tx *bolt.Tx) (err error) {
		e, err = completed(tx, id, fresh)
		return err
	})
	return e, err
}

// completed returns what the backlog has of a message, with the rest from the archive.
func completed(tx *bolt.Tx, id envelope.ID, fresh record.Entry) (record.Entry, error) {
	if fresh.Message != nil && fresh.Text != "" {
		return fresh, nil
	}
	old, err := readEntry(tx.Bucket(tableMessages), uint64(id))
	if fresh.Message != nil && old.Message != nil {
		old.Message = fresh.Message
	}
	return old, err
}

// merged yields two falling runs of ids as one.
func merged(archived iter.Seq[uint64], fresh []envelope.ID) iter.Seq[envelope.ID] {
	return func(yield func(envelope.ID) bool) {
		for n := range archived {
			for ; len(fresh) > 0 && uint64(fresh[0]) >= n; fresh = fresh[1:] {
				if uint64(fresh[0]) > n && !yield(fresh[0]) {
					return
				}
			}
			if !yield(envelope.ID(n)) {
				return
			}
		}
		slices.Values(fresh)(yield)
	}
}

func readRow(messages *bolt.Bucket, id, row uint64) (record.Event, error) {
	key := keyOf(id, row)
	value := messages.Get(key)
	if value == nil {
		return record.Event{}, nil
	}
	return Unseal[record.Event](key, value)
}

func readEntry(messages *bolt.Bucket, id uint64) (record.Entry, error) {
	meta, err := readRow(messages, id, rowMeta)
	if err != nil {
		return record.Entry{}, err
	}
	text, err := readRow(messages, id, rowText)
	if text.Text == nil {
		return record.Entry{Message: meta.Message}, err
	}
	return record.Entry{Message: meta.Message, Text: text.Text.Text}, err
}

// History returns the newest page of what q picks, oldest first. If the page
// filled up before q.Last was reached, next is the q.Before of the page before.
// The entries in fresh are newer than the archive's.
func (a *Archive) History(q Query, fresh map[envelope.ID]record.Entry) (page []record.Entry, next envelope.ID, err error) {
	size := 0
	ids := slices.Sorted(maps.Keys(fresh))
	slices.Reverse(ids)
	err = a.scan(func(tx *bolt.Tx) error {
		for id := range merged(newestFirst(tx, q), ids) {
			e, err := completed(tx, id, fresh[id])
			switch {
			case err != nil:
				return err
			case e.Message == nil:
				continue
			case e.SentAt < q.Since:
				return nil
			case q.Allow != nil && !q.Allow(e.Message), q.Grep != nil && !q.Grep.MatchString(e.Text):
				continue
			}
			if q.TextBytes > 0 {
				e.Text = envelope.Prefix(e.Text, q.TextBytes)
			}
			page, size = append(page, e), size+len(e.Text)+1024
			if len(page) == q.Last {
				return nil
			}
			if size >= pageBytes {
				next = e.ID
				return nil
			}
		}
		return nil
	})
	slices.Reverse(page)
	return page, next, err
}

// newestFirst yields the ids within q's bounds, from the narrowest index.
func newestFirst(tx *bolt.Tx, q Query) iter.Seq[uint64] {
	table, prefix := tableMessages, []byte{}
	switch {
	case q.Chain != 0:
		table, prefix = indexChain, keyOf(uint64(q.Chain))
	case q.Session != 0:
		table, prefix = indexSession, keyOf(uint64(q.Session))
	}
	before := uint64(q.Before)
	if before == 0 {
		before = math.MaxUint64
	}
	return func(yield func(uint64) bool) {
		c := tx.Bucket(table).Cursor()
		key, _ := c.Seek(slices.Concat(prefix, keyOf(before)))
		if key == nil {
			key, _ = c.Last()
		} else {
			key, _ = c.Prev()
		}
		for ; key != nil && bytes.HasPrefix(key, prefix); key, _ = c.Prev() {
			id := part(key, len(prefix)/8)
			if id <= uint64(q.After) || id != before && !yield(id) {
				return
			}
			before = id
		}
		if q.Chain > q.After && uint64(q.Chain) < before {
			yield(uint64(q.Chain))
		}
	}
}

// Load visits the events that rebuild the live state, sessions first.
func (a *Archive) Load(visit func(record.Event)) error {
	marks := a.head.Marks
	visit(record.Event{Marks: &marks})
	return a.scan(func(tx *bolt.Tx) error {
		for _, table := range [][]byte{tableSessions, tableGuards, tableKeys, tableTasks, tableItems, tableMachines} {
			if err := eachEvent(tx, table, visit); err != nil {
				return err
			}
		}
		live := 0
		err := tx.Bucket(indexLive).ForEach(func(key, _ []byte) error {
			e, err := readEntry(tx.Bucket(tableMessages), part(key, 0))
			if err == nil && e.Message != nil && e.Live() && e.Text != "" {
				live++
				visit(record.Event{Message: e.Message})
				visit(record.Event{Text: &record.Text{ID: e.ID, Text: e.Text}})
			}
			return err
		})
		if err == nil && live != a.head.Live {
			err = fmt.Errorf("%w: %d of %d unread messages were found", ErrDamaged, live, a.head.Live)
		}
		return err
	})
}

// eachEvent visits a table's rows, and fails unless they are as many as were written.
func eachEvent(tx *bolt.Tx, name []byte, visit func(record.Event)) error {
	h, err := Unseal[head](tableHead, tx.Bucket(tableHead).Get(tableHead))
	if err != nil {
		return err
	}
	found, written := 0, h.Rows[tableNumber(name)]
	err = tx.Bucket(name).ForEach(func(key, value []byte) error {
		e, err := Unseal[record.Event](key, value)
		if found++; err == nil && found <= written {
			visit(e)
		} else if err == nil {
			err = fmt.Errorf("%w: its %s have more than the %d rows written", ErrDamaged, name, written)
		}
		return err
	})
	if err == nil && found < written {
		return fmt.Errorf("%w: %d of the %d rows of its %s were found", ErrDamaged, found, written, name)
	}
	return err
}

// Verify reads every row back.
func (a *Archive) Verify() error {
	return a.scan(func(tx *bolt.Tx) error {
		for _, table := range eventTables {
			if err := eachEvent(tx, table, func(record.Event) {}); err != nil {
				return err
			}
		}
		return nil
	})
}
