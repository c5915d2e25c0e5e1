package state

import (
	"slices"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Conn is a client's connection, with the leases and waits that end with it.
type Conn struct {
	// Ancestry is the peer's process and then its ancestors.
	Ancestry []identity.Process
	// Box is set instead for a connection to a session's own socket.
	Box record.SessionID

	closed bool
	leases map[envelope.ID]*message
	waits  []*wait
	// follows holds the senders whose outcome has not been collected, by Call.Token.
	follows map[uint64]*follower
	// abandoned holds the latest tokens given up, since that news can overtake its call.
	abandoned []uint64
}

// Call is one request, with the facts from outside that deciding it takes.
type Call struct {
	Conn  *Conn
	Token uint64
	protocol.Caller
	// Place is where Dir is. It is zero without a Dir.
	Place identity.Place
	// Serial rises from call to call. It is drawn after Place was found and
	// before any survey is made, which orders the two among racing calls.
	Serial  uint64
	Surveys []Survey
	// Recalled is what history said of the messages that the call concerns.
	Recalled []Recalled
	// renew is set if the caller undertakes to renew the leases that the call takes.
	renew bool
	// Verdict is what the call's gate said, and Checked is set once its helper or machine has been looked into.
	Verdict *Verdict
	Checked bool
	// Absent is the refusal of a machine that the hub does not know.
	Absent error
	// Agent is set once the caller has been found to be one.
	Agent bool
}

// Survey is a fresh list of a group's worktrees.
type Survey struct {
	*identity.Survey
	// Thorough is set when it also looked at the places given in a Need.
	Thorough bool
}

// Recalled is a message as history had it when Changes was AsOf or more. Its
// Message is nil if history has none.
type Recalled struct {
	record.Entry
	Wanted envelope.ID
	AsOf   uint64
}

// Need is the error of a call that lacks a fact. Add the fact, and call again.
type Need struct {
	// Survey lists the known places of a group that has to be surveyed.
	Survey  []identity.Place
	Message envelope.ID
	Gate    *Gate
	Helper  *record.Helper
	// Machine has to be looked up at the hub.
	Machine string
}

func (*Need) Error() string { return "the call needs more facts" }

// errAbandoned ends a call that nobody is waiting for.
var errAbandoned = protocol.Errorf(protocol.Cancelled, "the request was abandoned")

func (c *Call) dead() bool {
	return c.Conn.closed || c.Token != 0 && slices.Contains(c.Conn.abandoned, c.Token)
}

// A wait is a call that has not been answered yet.
type wait struct {
	call    *Call
	session *session
	// on is the session whose action the caller is blocked on, if any.
	on *session
	// question is what an asker waits to have answered.
	question envelope.ID
	timer    *timer
	// unlink takes the wait out of whatever it is queued for.
	unlink func()
	fail   func(error)
}

// checkWaits refuses a call that may block, if its session has its fill of those.
func checkWaits(x *session) error {
	if len(x.waits) >= MaxWaits {
		return protocol.Errorf(protocol.Limit, "%s already has %d calls waiting", x.Name, MaxWaits).Hintf("wait for some to end")
	}
	return nil
}

func (s *State) park(w *wait) {
	w.call.Conn.waits = append(w.call.Conn.waits, w)
	if w.session != nil {
		w.session.waits = append(w.session.waits, w)
	}
}

// limit ends w with the error that late makes, once timeout has passed.
func (s *State) limit(w *wait, timeout protocol.Millis, late func() error) {
	if timeout > 0 {
		w.timer = s.after(timeout.Duration(), func() { s.failWait(w, late()) })
	}
}

func (s *State) unpark(w *wait) {
	w.call.Conn.waits = without(w.call.Conn.waits, w)
	if w.session != nil {
		w.session.waits = without(w.session.waits, w)
	}
	s.block(w, nil)
	s.timers.stop(w.timer)
	w.unlink()
}

func (s *State) block(w *wait, on *session) {
	if w.on != nil {
		w.on.awaited--
		s.blocked--
	}
	if on != nil {
		on.awaited++
		s.blocked++
	}
	if w.on != on {
		w.on = on
		s.changes.sessions++
	}
}

func (s *State) failWait(w *wait, err error) {
	s.unpark(w)
	w.fail(err)
}

// Disconnect ends the connection's waits and leases.
func (s *State) Disconnect(conn *Conn) {
	conn.closed = true
	s.letGo(conn, func(*Call) bool { return true })
	conn.follows = nil
	s.leaveBox(conn)
}

// Abandon ends the wait and the leases of the calls that have c's token.
func (s *State) Abandon(c *Call, _ protocol.None) (protocol.None, error) {
	s.letGo(c.Conn, func(other *Call) bool { return other.Token == c.Token })
	delete(c.Conn.follows, c.Token)
	c.Conn.abandoned = append(c.Conn.abandoned[max(0, len(c.Conn.abandoned)+1-MaxWaits):], c.Token)
	return protocol.None{}, nil
}

func (s *State) letGo(conn *Conn, match func(*Call) bool) {
	for _, w := range slices.Clone(conn.waits) {
		if match(w.call) {
			s.failWait(w, errAbandoned)
		}
	}
	var ids []envelope.ID
	for id, m := range conn.leases {
		if match(m.lease.call) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	for _, id := range ids {
		s.release(conn.leases[id])
	}
}

// lookup returns the latest row of a message, or nil if there is none.
func (s *State) lookup(c *Call, id envelope.ID) (*record.Message, error) {
	if m := s.message(id); m != nil {
		return m.Message, nil
	}
	if id == 0 || id > s.marks.Message {
		return nil, nil
	}
	if r := c.recalled(id); r != nil {
		if row, known := s.changes.since(r.AsOf, id); row != nil {
			return row, nil
		} else if known {
			return r.Message, nil
		}
	}
	return nil, &Need{Message: id}
}

// textOf returns the text that goes with a row from lookup.
func (s *State) textOf(c *Call, row *record.Message) (string, error) {
	if row.State.Pending() {
		return s.message(row.ID).text, nil
	}
	if r := c.recalled(row.ID); r != nil && (r.Message == nil || r.Appends == row.Appends) {
		return r.Text, nil
	}
	return "", &Need{Message: row.ID}
}

func (c *Call) recalled(id envelope.ID) *Recalled {
	for i := range slices.Backward(c.Recalled) {
		if c.Recalled[i].Wanted == id {
			return &c.Recalled[i]
		}
	}
	return nil
}

// visible is lookup for a caller. The owner sees every message, and an agent its own.
func (s *State) visible(c *Call, x *session, id envelope.ID) (*record.Message, error) {
	if id == 0 {
		return nil, protocol.Errorf(protocol.Usage, "the request names no message").Hintf(`give its id, as in "m42"`)
	}
	row, err := s.lookup(c, id)
	if err != nil {
		return nil, err
	}
	if row == nil || x != nil && x.agent() && !row.Involves(x.ID) {
		return nil, protocol.Errorf(protocol.UnknownMessage, "there is no message %s that you can see", id).
			Hintf("check the id; old messages leave the history")
	}
	return row, nil
}
