package state

import (
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// changes counts what has happened in this run, and keeps the latest message
// rows. They bring up to date a row that was read from history a moment ago.
type changes struct {
	run      int64
	sessions uint64
	messages uint64
	recent   [2048]change
}

type change struct {
	*record.Message
	// joined is set when this is the row that text joined.
	joined bool
}

func (c *changes) note(row change) {
	c.recent[c.messages%uint64(len(c.recent))] = row
	c.messages++
}

// each visits the rows noted after asOf, newest first, until visit returns
// false. It reports whether none of them had been forgotten.
func (c *changes) each(asOf uint64, visit func(change) bool) bool {
	size := uint64(len(c.recent))
	for n := c.messages; n > asOf; n-- {
		if c.messages-n >= size {
			return false
		}
		if !visit(c.recent[(n-1)%size]) {
			break
		}
	}
	return true
}

// since returns the newest row of a message after asOf. If there is none,
// known says whether that is certain.
func (c *changes) since(asOf uint64, id envelope.ID) (row *record.Message, known bool) {
	known = c.each(asOf, func(m change) bool {
		if m.ID == id {
			row = m.Message
		}
		return row == nil
	})
	return row, known
}

func (c *changes) version() protocol.Version {
	return protocol.Version{Run: c.run, Sessions: c.sessions, Messages: c.messages}
}

// Version returns a number that rises with every change.
func (s *State) Version() uint64 { return s.changes.sessions + s.changes.messages }

// Changes returns the number of message rows written in this run.
func (s *State) Changes() uint64 { return s.changes.messages }

// farLook is how long a watcher goes without a reason to look at the other machines, which send no events.
const farLook = 2 * time.Second

type watcher struct {
	wait
	viewer *session
	since  protocol.Version
	done   func(protocol.Change, error)
}

// Watch answers once anything differs from the version that the caller has.
func (s *State) Watch(c *Call, req protocol.WatchRequest, done func(protocol.Change, error)) {
	x, err := s.inspector(c)
	if err != nil {
		done(protocol.Change{}, err)
		return
	}
	w := &watcher{viewer: x, since: req.Version, done: done}
	w.wait = wait{
		call:   c,
		unlink: func() { s.watchers = without(s.watchers, w) },
		fail:   func(err error) { done(protocol.Change{}, err) },
	}
	s.park(&w.wait)
	s.watchers = append(s.watchers, w)
	if s.machine != "" {
		w.timer = s.after(farLook, func() { s.changes.sessions++ })
	}
}

func (s *State) wakeWatchers() {
	now := s.changes.version()
	for i := len(s.watchers) - 1; i >= 0; i-- {
		w := s.watchers[i]
		if w.since == now {
			continue
		}
		news := protocol.Change{Version: now, Latest: s.marks.Message}
		if w.since.Run != now.Run {
			w.since.Messages = now.Messages
		}
		s.changes.each(w.since.Messages, func(m change) bool {
			if m.joined && (w.viewer == nil || !w.viewer.agent() || m.Involves(w.viewer.ID)) {
				news.Appended = append(news.Appended, m.ID)
			}
			return true
		})
		slices.Sort(news.Appended)
		news.Appended = slices.Compact(news.Appended)
		s.unpark(&w.wait)
		w.done(news, nil)
	}
}
