package state

import (
	"maps"
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// silenceTick is the step in which a reader's silence is counted. A machine
// that slept fires an overdue timer once, so its sleep counts as one step.
const silenceTick = time.Second

// A lease is the part of a record.Lease that lasts only for this run of the broker.
type lease struct {
	// call is nil from a restart until the reader comes back.
	call    *Call
	silence time.Duration
	timer   *timer
}

func (c *Conn) process() identity.Process {
	if len(c.Ancestry) == 0 {
		return identity.Process{}
	}
	return c.Ancestry[0]
}

// lease gives m to the caller.
func (s *State) lease(c *Call, m *message) {
	row := *m.Message
	row.Lease = &record.Lease{Reader: c.Conn.process(), Call: c.Token, Renew: c.renew}
	s.putMessage(row)
	s.attach(c, m)
}

// applyLease brings m's lease into line with its row.
func (s *State) applyLease(m *message) {
	if (m.Lease != nil) == (m.lease != nil) {
		return
	}
	change := 1
	if m.Lease != nil {
		m.lease, s.detached[m.ID] = &lease{}, m
	} else {
		if c := m.lease.call; c != nil {
			delete(c.Conn.leases, m.ID)
		}
		delete(s.detached, m.ID)
		s.timers.stop(m.lease.timer)
		m.lease, change = nil, -1
	}
	if x := s.session(m.To.ID); x != nil {
		x.leased += change
	}
	s.changes.sessions++
}

// attach ties m's lease to the caller's connection, so that it ends with that.
func (s *State) attach(c *Call, m *message) {
	if c.Conn.leases == nil {
		c.Conn.leases = map[envelope.ID]*message{}
	}
	m.lease.call, c.Conn.leases[m.ID] = c, m
	delete(s.detached, m.ID)
	s.watchLease(m)
}

// watchLease starts to count the silence of m's reader afresh. A reader that
// does not renew is left alone, unless nothing else would tell of its death.
func (s *State) watchLease(m *message) {
	l := m.lease
	s.timers.stop(l.timer)
	unseen := l.call == nil && m.Lease.Reader == identity.Process{}
	if !m.Lease.Renew && !unseen {
		return
	}
	var tick func()
	tick = func() {
		l.silence += silenceTick
		if l.silence >= protocol.LeaseLife {
			s.release(m)
		} else {
			l.timer = s.after(silenceTick, tick)
		}
	}
	l.silence, l.timer = 0, s.after(silenceTick, tick)
}

// holds reports whether the caller has m's lease, from before a restart too.
func (c *Call) holds(m *message) bool {
	switch {
	case m == nil || m.lease == nil:
		return false
	case m.lease.call != nil:
		return m.lease.call.Conn == c.Conn
	}
	return m.Lease.Reader == c.Conn.process() && (c.Conn.Box == 0 || c.Conn.Box == m.To.ID)
}

// releaseUnseen ends the leases from before a restart that the caller does not
// know it has: the answer was lost, and it asks again. A reader that does not
// renew cannot say what it has, so any request for mail counts as that.
func (s *State) releaseUnseen(c *Call, x *session) {
	for _, m := range s.detachedLeases() {
		if m.To.ID == x.ID && c.holds(m) && (m.Lease.Call == c.Token || !m.Lease.Renew) {
			s.release(m)
		}
	}
}

func (s *State) detachedLeases() (messages []*message) {
	for _, id := range slices.Sorted(maps.Keys(s.detached)) {
		messages = append(messages, s.detached[id])
	}
	return messages
}

// DetachedReaders returns the processes that had leases before a restart and have not come back.
func (s *State) DetachedReaders() (readers []identity.Process) {
	for _, m := range s.detached {
		if m.Lease.Reader != (identity.Process{}) {
			readers = append(readers, m.Lease.Reader)
		}
	}
	return readers
}

// ReaderDied ends the leases of one of the DetachedReaders.
func (s *State) ReaderDied(reader identity.Process) {
	for _, m := range s.detachedLeases() {
		if m.Lease.Reader == reader {
			s.release(m)
		}
	}
}

// Renew keeps the caller's leases. One that has lapsed is taken again, if nobody else has had the message meanwhile.
func (s *State) Renew(c *Call, req protocol.RenewRequest) (renewal protocol.Renewal, err error) {
	x, err := s.actor(c)
	if err != nil {
		return renewal, err
	}
	c.renew = true
	for _, mark := range req.Marks {
		switch m := s.message(mark.ID); {
		case c.holds(m):
			s.attach(c, m)
		case m != nil && m.To.ID == x.ID && m.free() && m.Appends == mark.Appends:
			s.lease(c, m)
		default:
			renewal.Lost = append(renewal.Lost, mark.ID)
		}
	}
	return renewal, nil
}

// Release gives up leases that the caller holds.
func (s *State) Release(c *Call, req protocol.ReleaseRequest) (protocol.None, error) {
	for _, id := range req.IDs {
		m := s.message(id)
		if !c.holds(m) {
			continue
		}
		if !req.Failed {
			s.release(m)
			continue
		}
		row := *m.Message
		row.Tries, row.RetryAt = row.Tries+1, s.now.Add(firstBackoff<<row.Tries).UnixNano()
		s.putMessage(row)
		if req.Final || row.Tries >= protocol.MaxTries {
			s.notice(NoticeFailed, s.session(row.To.ID), s.end(m, envelope.Failed))
		} else {
			s.release(m)
		}
	}
	return protocol.None{}, nil
}

func (s *State) release(m *message) {
	row := *m.Message
	row.Lease = nil
	s.putMessage(row)
	if x := s.session(m.To.ID); x != nil && x.Agent.State == protocol.Idle && x.bell.dropped < maxRings-1 {
		x.bell.dropped++
		x.bell.rested = true // It went idle in the middle of a long message.
	}
	s.reoffer(m)
}
