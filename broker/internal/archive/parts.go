package archive

import (
	"bytes"
	"errors"

	bolt "go.etcd.io/bbolt"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
)

func partKey(p *record.Part) []byte { return keyOf(uint64(p.ID), 2*uint64(p.Index)) }
func textKey(p *record.Part) []byte { return keyOf(uint64(p.ID), 2*uint64(p.Index)+1) }

// liveKey leaves out an index of zero, as format 1 did.
func liveKey(p *record.Part) []byte {
	if p.Index == 0 {
		return keyOf(uint64(p.ID))
	}
	return keyOf(uint64(p.ID), uint64(p.Index))
}

type indexEntry struct{ index, key []byte }

func entriesOf(p *record.Part) []indexEntry {
	id := uint64(p.ID)
	if p.Index > 0 {
		return []indexEntry{{indexJoined, keyOf(uint64(p.SentAt), id)}}
	}
	entries := []indexEntry{{indexSession, keyOf(uint64(p.From.ID), id)}, {indexSession, keyOf(uint64(p.To.ID), id)}}
	if p.FirstTo != 0 {
		entries = append(entries, indexEntry{indexSession, keyOf(uint64(p.FirstTo), id)})
	}
	if p.Chain != 0 {
		entries = append(entries, indexEntry{indexChain, keyOf(uint64(p.Chain), id)})
	}
	return entries
}

// weightOf is what a part counts toward history_bytes: its text, and about what its row and index entries take.
func weightOf(p *record.Part) int64 { return int64(p.Bytes) + 400 }

// index updates the indexes and the sums for a part that is about to be written.
func (w *write) index(p *record.Part) error {
	live := w.tx.Bucket(indexLive)
	known := w.tx.Bucket(tableMessages).Get(partKey(p)) != nil
	wasLive := known && live.Get(liveKey(p)) != nil
	if !known || p.FirstTo != 0 {
		for _, e := range entriesOf(p) {
			if err := w.tx.Bucket(e.index).Put(e.key, []byte{}); err != nil {
				return err
			}
		}
	}
	if !p.Live() && (wasLive || !known) {
		w.head.HistoryBytes += weightOf(p)
		w.oldest = min(w.oldest, uint64(p.ID))
	}
	switch {
	case p.Live() && !wasLive:
		w.head.Live++
		return live.Put(liveKey(p), []byte{1})
	case !p.Live() && wasLive:
		w.head.Live--
		return live.Delete(liveKey(p))
	}
	return nil
}

// reading says whether the texts of a message are wanted.
type reading bool

const withTexts, withoutTexts reading = true, false

// readMessage returns the parts of the first message that has an id or a higher one. There may be none.
func readMessage(tx *bolt.Tx, from uint64, texts reading) (m record.Message, err error) {
	c := tx.Bucket(tableMessages).Cursor()
	key, value := c.Seek(keyOf(from))
	for first := key; key != nil && part(key, 0) == part(first, 0); key, value = c.Next() {
		if isText := part(key, 1)%2 == 1; isText && texts == withoutTexts {
			continue
		}
		e, err := Unseal[record.Event](key, value)
		if err != nil {
			return nil, err
		}
		m = m.With(e)
	}
	return m, nil
}

// readExactly returns the message with an id, or nil.
func readExactly(tx *bolt.Tx, id envelope.ID) (record.Message, error) {
	if key, _ := tx.Bucket(tableMessages).Cursor().Seek(keyOf(uint64(id))); !bytes.HasPrefix(key, keyOf(uint64(id))) {
		return nil, nil
	}
	return readMessage(tx, uint64(id), withTexts)
}

// trim drops the oldest history while there is too much of it or it is older
// than before. It passes over live messages, and reports whether it is done.
func (w *write) trim(maxBytes, before int64) (done bool, err error) {
	const most = 20000 // It bounds a transaction's memory.
	var old record.Message
	w.oldestSent = 0
	live := w.tx.Bucket(indexLive).Cursor()
	for next := w.oldest; len(old) < most; next = w.oldest + 1 {
		// The index tells without touching the pages that have the message's text.
		if key, _ := live.Seek(keyOf(next)); bytes.HasPrefix(key, keyOf(next)) {
			w.oldest = next
			continue
		}
		m, err := readMessage(w.tx, next, withoutTexts)
		if err != nil {
			return false, err
		}
		if len(m) == 0 {
			break
		}
		w.oldest = uint64(m.First().ID)
		if m.Any((*record.Part).Live) {
			continue
		}
		if w.head.HistoryBytes <= maxBytes && m.First().SentAt >= before {
			w.oldestSent = m.First().SentAt
			break
		}
		for _, e := range m {
			w.head.HistoryBytes -= weightOf(e.Part)
		}
		old = append(old, m...)
	}
	for _, p := range old {
		err = errors.Join(err, w.drop(tableMessages, partKey(p.Part)), w.drop(tableMessages, textKey(p.Part)))
		for _, e := range entriesOf(p.Part) {
			err = errors.Join(err, w.tx.Bucket(e.index).Delete(e.key))
		}
	}
	return len(old) < most, err
}
