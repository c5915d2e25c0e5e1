package state

import (
	"errors"
	"strings"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

const (
	// PageSize bounds a list, so that building one holds up no send for long.
	PageSize = 250
	// previewBytes is how much of each text a list of queues carries.
	previewBytes = 160
)

// Join creates the caller's session if need be.
func (s *State) Join(c *Call, _ protocol.None) (protocol.Session, error) {
	x, err := s.actor(c)
	if err != nil {
		return protocol.Session{}, err
	}
	return s.sessionView(where(c, x), x, x), nil
}

// Status sets the caller's status line. The text is clean.
func (s *State) Status(c *Call, req protocol.StatusRequest) (protocol.Session, error) {
	x, err := s.actor(c)
	if err != nil {
		return protocol.Session{}, err
	}
	if row := *x.Session; row.Status != req.Text {
		row.Status = req.Text
		s.putSession(row)
	}
	return s.sessionView(where(c, x), x, x), nil
}

// Sessions lists a page of the sessions that the caller may see.
func (s *State) Sessions(c *Call, req protocol.SessionsRequest) (list protocol.SessionList, err error) {
	viewer, err := s.inspector(c)
	if err != nil {
		return list, err
	}
	from := where(c, viewer)
	list.Linked = s.machine != "" && !req.Peers
	s.sessions.Ascend(record.SessionID(req.After+1), func(id record.SessionID, x *session) bool {
		peer := x != viewer && x.Place.Group() == from.Group() && x.state().Live() && !x.Agent.OneShot
		if x.Gone || x.far() || c.Agent && !s.reaches(viewer, x) || req.Peers && !peer {
			return true
		}
		if list.Sessions = append(list.Sessions, s.sessionView(from, viewer, x)); len(list.Sessions) == PageSize {
			list.Next = uint64(id)
		}
		return list.Next == 0
	})
	return list, nil
}

// Show returns one message. An agent that is shown its unread mail has been handed it.
func (s *State) Show(c *Call, req protocol.IDRequest) (envelope.Message, error) {
	x, err := s.inspector(c)
	if err != nil {
		return envelope.Message{}, err
	}
	m, err := s.visible(c, x, req.ID)
	if err != nil {
		return envelope.Message{}, err
	}
	text, err := s.textOf(c, m)
	if err != nil {
		return envelope.Message{}, err
	}
	if x != nil && m.To.ID == x.ID && m.State == envelope.Queued {
		s.hand(c, x, []*message{s.message(m.ID)}, false)
	}
	return s.shown(c, x, m, text), nil
}

// Queues lists a page of the pending messages that the caller may see.
func (s *State) Queues(c *Call, req protocol.QueuesRequest) (list protocol.MessageList, err error) {
	scope, err := s.Scope(c, req.Name)
	if err != nil {
		return list, err
	}
	var entries []record.Entry
	s.messages.Ascend(req.After+1, func(id envelope.ID, m *message) bool {
		if m.State.Pending() && scope.Allows(m.Message) && (scope.Session == 0 || m.To.ID == scope.Session) {
			if entries = append(entries, record.Entry{Message: m.Message, Text: envelope.Prefix(m.text, previewBytes)}); len(entries) == PageSize {
				list.Next = id
			}
		}
		return list.Next == 0
	})
	return s.Present(c, entries, list.Next)
}

// Scope is the part of the messages that a caller asked for and may see.
type Scope struct {
	// Viewer is the agent that asks, and zero for the owner.
	Viewer record.SessionID
	// Session is the one that was named, or zero.
	Session record.SessionID
}

// Allows reports whether the caller may see m.
func (sc Scope) Allows(m *record.Message) bool { return sc.Viewer == 0 || m.Involves(sc.Viewer) }

// Scope identifies the caller, and the session with the given address unless that is empty.
func (s *State) Scope(c *Call, address string) (scope Scope, err error) {
	viewer, err := s.inspector(c)
	if err != nil {
		return scope, err
	}
	if viewer != nil && viewer.agent() {
		scope.Viewer = viewer.ID
	}
	if address != "" {
		x, err := s.named(c, viewer, address)
		if err != nil {
			return scope, err
		}
		scope.Session = x.ID
	}
	return scope, nil
}

// named is resolve for a command that is about a session, not a send to it. An
// exact name means that session even when it is offline.
func (s *State) named(c *Call, caller *session, address string) (*session, error) {
	x, err := s.resolve(c, caller, address)
	if err != nil {
		return nil, err
	}
	name := address[strings.LastIndexByte(address, '/')+1:]
	if exact := s.holder(record.Session{Place: x.Place}, name); exact != nil && exact.Place.ID == x.Place.ID {
		return exact, nil
	}
	return x, nil
}

// local is named for a command that works only on this machine.
func (s *State) local(c *Call, caller *session, address string) (*session, error) {
	x, err := s.named(c, caller, address)
	if _, machine := protocol.SplitAddress(address); err == nil && x.far() || errors.Is(err, protocol.UnknownSession) && machine != "" && machine != s.machine {
		return nil, protocol.Errorf(protocol.Usage, "%s is on another machine, and this works only for a session here", address)
	}
	return x, err
}

// Present turns rows into a list for the caller. A list shows an agent none of
// its unread text, which would otherwise reach it without counting as a hop.
func (s *State) Present(c *Call, entries []record.Entry, next envelope.ID) (protocol.MessageList, error) {
	viewer, err := s.inspector(c)
	list := protocol.MessageList{Next: next, Linked: s.machine != ""}
	if err != nil {
		return list, err
	}
	for _, e := range entries {
		if c.Agent && e.To.ID == viewer.ID && e.State.Pending() {
			e.Text = ""
		}
		list.Messages = append(list.Messages, s.inspected(where(c, viewer), e.Message, e.Text))
	}
	return list, nil
}

// Root returns the first message of the chain that a message is in.
func (s *State) Root(c *Call, id envelope.ID) (envelope.ID, error) {
	x, err := s.inspector(c)
	if err != nil {
		return 0, err
	}
	m, err := s.visible(c, x, id)
	if err != nil {
		return 0, err
	}
	return m.Root(), nil
}

// Probe writes an event that changes nothing, so that its answer proves the journal.
func (s *State) Probe(c *Call, _ protocol.None) (protocol.Probe, error) {
	if _, err := s.inspector(c); err != nil {
		return protocol.Probe{}, err
	}
	marks := s.marks
	s.emit(record.Event{Marks: &marks})
	return protocol.Probe{PendingBytes: s.pendingBytes, Sessions: s.sessions.Len()}, nil
}
