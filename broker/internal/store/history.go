package store

import (
	"github.com/relay/relay/broker/internal/archive"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
)

// Query picks messages from history.
type Query = archive.Query

// Message returns a message as it was last stored, with its texts. It has no parts if there is none.
func (s *Store) Message(id envelope.ID) (record.Message, error) {
	fresh := s.unarchived(func(other envelope.ID) bool { return other == id })[id]
	m, err := s.archive.Message(id, fresh)
	return m, s.noted(err)
}

// History returns the newest page of what q picks, oldest first. If the page
// filled up before q.Last was reached, next is the q.Before of the page before.
func (s *Store) History(q Query) (page []record.Message, next envelope.ID, err error) {
	page, next, err = s.archive.History(q, s.unarchived(q.Spans))
	return page, next, s.noted(err)
}

// unarchived returns the events of each wanted message's parts and texts since the last
// checkpoint. It holds up no writer, since a backlog's events are only ever added to.
func (s *Store) unarchived(wanted func(envelope.ID) bool) map[envelope.ID][]record.Event {
	var runs [2][]record.Event
	s.mu.Lock()
	runs[1] = s.backlog.events
	if s.writing != nil {
		runs[0] = s.writing.events
	}
	s.mu.Unlock()
	messages := map[envelope.ID][]record.Event{}
	for _, run := range runs {
		for _, e := range run {
			if e.Part != nil && wanted(e.Part.ID) {
				messages[e.Part.ID] = append(messages[e.Part.ID], e)
			} else if e.Text != nil && wanted(e.Text.ID) {
				messages[e.Text.ID] = append(messages[e.Text.ID], e)
			}
		}
	}
	return messages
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
