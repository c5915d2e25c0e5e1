package store

import (
	"maps"

	"github.com/relay/relay/broker/internal/archive"
	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
)

// Query picks messages from history.
type Query = archive.Query

// Message returns the latest stored row of a message, with its text. The row
// is nil if there is none.
func (s *Store) Message(id envelope.ID) (e record.Entry, err error) {
	s.mu.Lock()
	for _, b := range []*backlog{s.writing, s.backlog} {
		if b != nil {
			e = b.entry(id, e)
		}
	}
	s.mu.Unlock()
	e, err = s.archive.Message(id, e)
	return e, s.noted(err)
}

// History returns the newest page of what q picks, oldest first. If the page
// filled up before q.Last was reached, next is the q.Before of the page before.
func (s *Store) History(q Query) (page []record.Entry, next envelope.ID, err error) {
	page, next, err = s.archive.History(q, s.unarchived(q))
	return page, next, s.noted(err)
}

// unarchived returns the messages of q's range that have changed since the last
// checkpoint. It holds up no writer, since a backlog's events are only ever added to.
func (s *Store) unarchived(q Query) map[envelope.ID]record.Entry {
	var runs [2][]record.Event
	s.mu.Lock()
	if runs[1] = s.backlog.events; s.writing != nil {
		runs[0] = s.writing.events
	}
	s.mu.Unlock()
	var all backlog
	all.index(runs[0])
	all.index(runs[1])
	maps.DeleteFunc(all.entries, func(id envelope.ID, e record.Entry) bool {
		return id <= q.After || q.Before != 0 && id >= q.Before || e.Message == nil ||
			q.Chain != 0 && e.Root() != q.Chain || q.Chain == 0 && q.Session != 0 && e.From.ID != q.Session && e.To.ID != q.Session
	})
	return all.entries
}

// Verify checks that the store's files are in place, makes a checkpoint, and then reads every row back.
func (s *Store) Verify() error {
	if err := s.watch(); err != nil {
		return err
	}
	if err := s.Checkpoint(); err != nil {
		return err
	}
	return s.noted(s.archive.Verify())
}
