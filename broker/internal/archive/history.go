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

	"github.com/relay/relay/broker/internal/record"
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
	// Since keeps the messages that have a part from that time or later.
	Since int64
	Grep  *regexp.Regexp
	Allow func(record.Message) bool
	// Last is how many to return at most, the newest that match.
	Last int
	// TextBytes keeps only that much of each text.
	TextBytes int
}

// Message returns a message with its texts, or nil. The events in fresh are newer than the archive.
func (a *Archive) Message(id envelope.ID, fresh []record.Event) (m record.Message, err error) {
	err = a.scan(func(tx *bolt.Tx) (err error) {
		m, err = latest(tx, id, fresh)
		return err
	})
	return m, err
}

func latest(tx *bolt.Tx, id envelope.ID, fresh []record.Event) (record.Message, error) {
	m, err := readExactly(tx, id)
	for _, e := range fresh {
		m = m.With(e)
	}
	return withText(m), err
}

// withText drops the parts that have no text. Such a row was written after its message had been trimmed.
func withText(m record.Message) record.Message {
	return slices.DeleteFunc(m, func(e record.Entry) bool { return e.Text == "" })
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

// History returns the newest page of what q picks, oldest first. If the page
// filled up before q.Last was reached, next is the q.Before of the page before.
// The events in fresh are newer than the archive.
func (a *Archive) History(q Query, fresh map[envelope.ID][]record.Event) (page []record.Message, next envelope.ID, err error) {
	size := 0
	err = a.scan(func(tx *bolt.Tx) error {
		for m, err := range candidates(tx, q, fresh) {
			if err != nil {
				return err
			}
			if !q.picks(m) {
				continue
			}
			size += 1024 + q.shorten(m)
			page = append(page, m)
			if len(page) == q.Last {
				break
			}
			if size >= pageBytes {
				next = m.First().ID
				break
			}
		}
		return nil
	})
	slices.Reverse(page)
	return page, next, err
}

func (q Query) picks(m record.Message) bool {
	first, recent := m.First(), m.Only(func(p *record.Part) bool { return p.SentAt >= q.Since })
	switch {
	case recent == nil, !q.Spans(first.ID), q.Chain != 0 && first.Root() != q.Chain:
		return false
	case q.Chain == 0 && q.Session != 0 && first.From.ID != q.Session && first.To.ID != q.Session:
		return false
	}
	return (q.Allow == nil || q.Allow(m)) && (q.Grep == nil || q.Grep.MatchString(recent.Current().Text()))
}

// Spans reports whether an id is within q's bounds.
func (q Query) Spans(id envelope.ID) bool { return id > q.After && (q.Before == 0 || id < q.Before) }

// shorten cuts m's texts to q.TextBytes, and returns about how much of them a page will carry.
func (q Query) shorten(m record.Message) int {
	if q.TextBytes == 0 {
		return m.Bytes()
	}
	for i := range m {
		m[i].Text = envelope.Prefix(m[i].Text, q.TextBytes)
	}
	return min(m.Bytes(), q.TextBytes)
}

// candidates yields the messages that q may pick, newest first. Ids rise with time, so
// after the first message that began before q.Since, only those that text has joined since are left.
func candidates(tx *bolt.Tx, q Query, fresh map[envelope.ID][]record.Event) iter.Seq2[record.Message, error] {
	return func(yield func(record.Message, error) bool) {
		freshIDs := slices.Sorted(maps.Keys(fresh))
		slices.Reverse(freshIDs)
		var tooOld envelope.ID
		for id := range merged(newestFirst(tx, q), freshIDs) {
			m, err := latest(tx, id, fresh[id])
			if (err != nil || len(m) > 0) && !yield(m, err) {
				return
			}
			if len(m) > 0 && m.First().SentAt < q.Since {
				tooOld = id
				break
			}
		}
		if tooOld == 0 {
			return
		}
		ids := append(joinedSince(tx, q.Since), freshIDs...)
		slices.Sort(ids)
		for _, id := range slices.Backward(slices.Compact(ids)) {
			if id >= tooOld {
				continue
			}
			if m, err := latest(tx, id, fresh[id]); (err != nil || len(m) > 0) && !yield(m, err) {
				return
			}
		}
	}
}

func joinedSince(tx *bolt.Tx, since int64) (ids []envelope.ID) {
	c := tx.Bucket(indexJoined).Cursor()
	for key, _ := c.Seek(keyOf(uint64(since))); key != nil; key, _ = c.Next() {
		ids = append(ids, envelope.ID(part(key, 1)))
	}
	return ids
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
		for _, table := range [][]byte{tableSessions, tableGuards, tableKeys, tableTasks, tableItems, tableMachines, tableAlerts} {
			if err := a.eachRow(tx, table, decoded(visit)); err != nil {
				return err
			}
		}
		live, last, messages := 0, uint64(0), a.reader(tx, tableMessages)
		err := a.reader(tx, indexLive).each(nil, func(key, _ []byte) error {
			if part(key, 0) == last {
				return nil
			}
			last = part(key, 0)
			var m record.Message
			err := messages.each(keyOf(last), decoded(func(e record.Event) { m = m.With(e) }))
			for _, e := range withText(m) {
				if e.Live() {
					live++
				}
				visit(record.Event{Part: e.Part})
				visit(record.Event{Text: &record.Text{ID: e.ID, Index: e.Index, Text: e.Text}})
			}
			return err
		})
		if err == nil && live != a.head.Live {
			err = fmt.Errorf("%w: %d of %d unread messages were found", ErrDamaged, live, a.head.Live)
		}
		return err
	})
}

// decoded returns what gives visit the event of a row.
func decoded(visit func(record.Event)) func(key, value []byte) error {
	return func(key, value []byte) error {
		e, err := Unseal[record.Event](key, value)
		if err == nil {
			visit(e)
		}
		return err
	}
}

// eachRow visits a table's rows, and fails unless they are as many as were written.
func (a *Archive) eachRow(tx *bolt.Tx, name []byte, visit func(key, value []byte) error) error {
	h, err := Unseal[head](tableHead, tx.Bucket(tableHead).Get(tableHead))
	if err != nil || tableNumber(name) >= len(h.Rows) { // An archive of an older format lacks the later tables.
		return err
	}
	found, written := 0, h.Rows[tableNumber(name)]
	err = a.reader(tx, name).each(nil, func(key, value []byte) error {
		if found++; found > written {
			return fmt.Errorf("%w: its %s have more than the %d rows written", ErrDamaged, name, written)
		}
		return visit(key, value)
	})
	if err == nil && found < written {
		return fmt.Errorf("%w: %d of the %d rows of its %s were found", ErrDamaged, found, written, name)
	}
	return err
}

// Verify reads every row back, and checks it against its checksum.
func (a *Archive) Verify() error {
	return a.scan(func(tx *bolt.Tx) error {
		for _, table := range eventTables {
			if err := a.eachRow(tx, table, checkSeal); err != nil {
				return err
			}
		}
		return nil
	})
}
