package state

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

const (
	// boxGrace is how long a box's agent stays live with nothing inside to vouch for it, as after a restart.
	boxGrace = 5 * time.Second
	// ringerInbox stands for the inbox of an agent that a ringer rings. It is no path.
	ringerInbox = "ringer"
)

// box is what is known of the inside of a container, whose processes the broker cannot see.
type box struct {
	// keepers are the connections that last for as long as its agent does.
	keepers []*Conn
	// ringer is the keeper that rings, which began at since. It may be waiting for a ring.
	ringer  *Conn
	since   int64
	waiting *bellWait
	// rings are not yet reported on, oldest first.
	rings []*Ring
	grace *timer
}

type bellWait struct {
	wait
	done func(protocol.Bell, error)
}

// CheckBox returns the session that a socket is to be for, or nil if it is a new one.
func (s *State) CheckBox(c *Call, req protocol.SocketRequest) (*record.Session, error) {
	_, err := s.owner(c, "socket", !req.Remove)
	if err = cmp.Or(err, identity.CheckName(req.Name)); err != nil {
		return nil, err
	}
	switch x := s.holder(record.Session{Chosen: true, Place: c.Place}, req.Name); {
	case req.Remove && (x == nil || x.Socket == ""):
		return nil, protocol.Errorf(protocol.UnknownSession, "there is no socket for %q", req.Name).Hintf("relayctl socket lists them")
	case x == nil:
		return nil, nil
	case !x.Boxed:
		return nil, protocol.Errorf(protocol.BadName, "%s is the name of another session, whose mail a box must not get", x.Name).
			Hintf("choose another name, or run: relayctl forget %s", x.Name)
	default:
		return x.Session, nil
	}
}

// SetBox records a session's socket, or that it has none any more.
func (s *State) SetBox(c *Call, req protocol.SocketRequest) (*record.Session, error) {
	old, err := s.CheckBox(c, req)
	switch {
	case err != nil:
		return nil, err
	case old == nil:
		x, err := s.create(c, record.Session{
			Name: req.Name, Chosen: true, Kind: envelope.Agent, Place: c.Place, Boxed: true, Socket: req.Path, Reach: s.boxReach(),
			Agent: record.Agent{Host: protocol.Other, State: protocol.Offline},
		})
		if err != nil {
			return nil, err
		}
		return x.Session, nil
	}
	row := *old
	if row.Socket == "" {
		row.Reach = cmp.Or(row.Reach, s.boxReach())
	}
	if row.Socket = req.Path; req.Remove {
		row.Socket = ""
	}
	x := s.putSession(row)
	if req.Remove {
		for _, w := range slices.Clone(x.waits) {
			s.failWait(w, errRevoked)
		}
		s.exit(x)
	}
	return x.Session, nil
}

// boxReach is the reach of a new socket: its repository, unless the settings allow even less.
func (s *State) boxReach() protocol.Reach {
	if s.settings.Reach == protocol.ReachAll {
		return protocol.ReachRepo
	}
	return ""
}

// View returns a session as the owner sees it from where the call was made.
func (s *State) View(c *Call, id record.SessionID) (protocol.Session, error) {
	x := s.session(id)
	if x == nil {
		return protocol.Session{}, protocol.Errorf(protocol.Gone, "the session was forgotten")
	}
	return s.sessionView(c.Place, nil, x), nil
}

// Boxes returns the sessions that have a socket.
func (s *State) Boxes() (rows []*record.Session) {
	for _, x := range s.sessions.Values() {
		if x.Socket != "" {
			rows = append(rows, x.Session)
		}
	}
	return rows
}

var errRevoked = protocol.Errorf(protocol.Unidentified, "this socket has been revoked")

// boxOf returns the session of the socket that a call came through.
func (s *State) boxOf(c *Call) (*session, error) {
	x := s.session(c.Conn.Box)
	if x == nil || x.Socket == "" {
		return nil, errRevoked
	}
	c.Agent = true
	return x, nil
}

// boxReport applies an event from inside a box, which names no process and no path.
func (s *State) boxReport(c *Call, r Report) (*session, error) {
	x, err := s.boxOf(c)
	switch {
	case err != nil:
	case r.Event == protocol.AgentEnd:
		s.exit(x)
	default:
		s.wakeBox(x, r.Host)
		s.update(c, x, r)
	}
	return x, err
}

func (s *State) wakeBox(x *session, host protocol.Host) {
	if row := *x.Session; !x.liveAgent() {
		row.Agent.State, row.Agent.Host, x.bell = protocol.Idle, host, bell{news: true}
		s.putSession(row)
	}
	s.doubtBox(x)
}

// doubtBox takes x offline unless a keeper turns up.
func (s *State) doubtBox(x *session) {
	if s.timers.stop(x.box.grace); len(x.box.keepers) == 0 && x.Boxed && x.liveAgent() {
		x.box.grace = s.after(boxGrace, func() { s.exit(x) })
	}
}

// Bell keeps a box's agent live, and gives its ringer the next ring.
func (s *State) Bell(c *Call, req protocol.BellRequest, done func(protocol.Bell, error)) {
	x, err := s.boxOf(c)
	switch {
	case c.dead():
		err = errAbandoned
	case c.Conn.Box == 0:
		err = protocol.Errorf(protocol.Usage, "only a box has a bell")
	case err == nil && req.Ringer != 0 && x.box.ringer != nil && req.Ringer < x.box.since:
		err = errDisplaced
	}
	if err != nil {
		done(protocol.Bell{}, err)
		return
	}
	b := &x.box
	b.keepers = append(without(b.keepers, c.Conn), c.Conn)
	s.wakeBox(x, req.Host)
	w := &bellWait{done: done}
	w.wait = wait{call: c, unlink: func() {}, fail: func(err error) { done(protocol.Bell{}, err) }}
	if req.Ringer != 0 {
		if b.waiting != nil {
			s.failWait(&b.waiting.wait, errDisplaced)
		}
		b.ringer, b.since, b.waiting = c.Conn, req.Ringer, w
		w.session, w.unlink = x, func() { b.waiting = nil }
		s.setRinger(x, req.CanRing)
	}
	s.park(&w.wait)
	if req.Ringer != 0 && len(b.rings) > 0 && b.rings[0].Serial == req.Rang {
		var failure error
		if req.Failure != "" {
			failure = errors.New("the ringer in its box could not ring") // A box's own words would reach others unframed.
		}
		s.Rang(shift(&b.rings), failure)
	}
	s.serveRinger(x)
}

var errDisplaced = protocol.Errorf(protocol.Replaced, "a newer ringer has taken over")

func (s *State) setRinger(x *session, rings bool) {
	row := *x.Session
	if row.Agent.Inbox = ""; rings {
		row.Agent.Inbox = ringerInbox
	}
	if row.Agent.Inbox != x.Agent.Inbox {
		x.bell = bell{news: true}
		s.agenda.inboxes = append(s.agenda.inboxes, s.putSession(row))
	}
	for !rings && len(x.box.rings) > 0 {
		s.Rang(shift(&x.box.rings), errors.New("its box has no ringer"))
	}
}

// dispatch has a ring rung: by the broker, or for a box by its ringer.
func (s *State) dispatch(x *session, r *Ring) {
	if !x.Boxed {
		s.out.Rings = append(s.out.Rings, r)
		return
	}
	if len(x.box.rings) >= maxRings {
		s.Rang(r, errors.New("the ringer in its box does not answer"))
		return
	}
	x.box.rings = append(x.box.rings, r)
	s.serveRinger(x)
}

func (s *State) serveRinger(x *session) {
	if w := x.box.waiting; w != nil && len(x.box.rings) > 0 {
		s.unpark(&w.wait)
		w.done(protocol.Bell{Unread: x.box.rings[0].Unread, Serial: x.box.rings[0].Serial}, nil)
	}
}

// leaveBox notes the end of a connection. With its last keeper, a box's agent has exited.
func (s *State) leaveBox(conn *Conn) {
	x := s.session(conn.Box)
	if x == nil || !slices.Contains(x.box.keepers, conn) {
		return
	}
	if x.box.keepers = without(x.box.keepers, conn); x.box.ringer == conn {
		x.box.ringer = nil
		s.setRinger(x, false)
	}
	if len(x.box.keepers) == 0 && x.liveAgent() {
		s.exit(x)
	}
}
