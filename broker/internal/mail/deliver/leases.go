package deliver

import (
	"time"

	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

const (
	// silenceTick is the step in which a reader's silence is counted. A machine
	// that slept fires an overdue timer once, so its sleep counts as one step.
	silenceTick = time.Second
	// firstBackoff is the pause after a reader's first failure. It doubles with each try.
	firstBackoff = 500 * time.Millisecond
)

// Leases knows who is reading each message. The lease itself is stored with the
// message. Kept here is its connection, which lasts only for this run of the broker.
type Leases struct {
	// Released is raised for the recipient of a message that its reader gave back.
	Released step.Signal[*directory.Session]

	step    *step.Runner
	dir     *directory.Directory
	callers *call.Callers
	mail    *mail.Mail

	holders map[*mail.Message]*holder
	// byConn has under nil the leases from before a restart whose readers have not come back.
	byConn index.Lists[*call.Conn, *mail.Message]
}

type holder struct {
	// call is nil from a restart until the reader comes back.
	call  *call.Call
	timer *step.Timer
}

func (h *holder) conn() *call.Conn {
	if h.call == nil {
		return nil
	}
	return h.call.Conn
}

// NewLeases returns the leases on the messages of ml.
func NewLeases(s *step.Runner, dir *directory.Directory, callers *call.Callers, ml *mail.Mail) *Leases {
	l := &Leases{step: s, dir: dir, callers: callers, mail: ml, holders: map[*mail.Message]*holder{}, byConn: index.Lists[*call.Conn, *mail.Message]{}}
	s.Started.On(func(struct{}) {
		for m := range ml.PendingAfter(0) {
			if m.Leased() {
				l.attach(nil, m)
			}
		}
	})
	ml.Changed.On(func(c mail.Change) {
		if !c.Message.Leased() {
			l.detach(c.Message)
		}
	})
	callers.Ended.On(func(e call.Ending) {
		l.releaseAll(e.Conn, func(m *mail.Message) bool { return e.Covers(l.holders[m].call) })
	})
	return l
}

// take leases m to the caller, up to the part with the mark through.
func (l *Leases) take(c *call.Call, m *mail.Message, through int, renew bool) {
	l.mail.UpdatePart(m, m.First().Index, func(p *record.Part) {
		p.Lease = &record.Lease{Reader: c.Conn.Process(), Call: c.Token, Renew: renew, Through: through}
	})
	l.attach(c, m)
}

// attach ties m's lease to a call's connection, and counts its reader's silence afresh.
func (l *Leases) attach(c *call.Call, m *mail.Message) {
	l.detach(m)
	h, lease := &holder{call: c}, m.First().Lease
	l.holders[m] = h
	l.byConn.Add(h.conn(), m)
	l.count(m, 1)
	// A reader that does not renew is left alone, unless nothing else would tell of its death.
	if lease.Renew || c == nil && lease.Reader == (identity.Process{}) {
		l.countSilence(m, h, 0)
	}
}

func (l *Leases) countSilence(m *mail.Message, h *holder, silence time.Duration) {
	if silence >= protocol.LeaseLife {
		l.release(m)
		return
	}
	h.timer = l.step.After(silenceTick, func() { l.countSilence(m, h, silence+silenceTick) })
}

func (l *Leases) detach(m *mail.Message) {
	if h := l.holders[m]; h != nil {
		h.timer.Stop()
		delete(l.holders, m)
		l.byConn.Remove(h.conn(), m)
		l.count(m, -1)
	}
}

func (l *Leases) count(m *mail.Message, change int) {
	if x := l.dir.Get(m.First().To.ID); x != nil {
		x.CountLeases(change)
	}
	l.step.Touch()
}

// holds reports whether the caller has m's lease, from before a restart too. m may be nil.
func (l *Leases) holds(c *call.Call, m *mail.Message) bool {
	switch h := l.holders[m]; {
	case h == nil:
		return false
	case h.call != nil:
		return h.call.Conn == c.Conn
	}
	return m.First().Lease.Reader == c.Conn.Process() && (c.Conn.Fixed == 0 || c.Conn.Fixed == m.First().To.ID)
}

func (l *Leases) release(m *mail.Message) {
	l.mail.UpdatePart(m, m.First().Index, func(p *record.Part) { p.Lease = nil })
	if x := l.dir.Get(m.First().To.ID); x != nil {
		l.Released.Raise(x)
	}
	l.mail.Reoffer(m)
}

func (l *Leases) releaseAll(conn *call.Conn, wanted func(*mail.Message) bool) {
	for _, m := range index.Filter(l.byConn[conn], wanted) {
		l.release(m)
	}
}

// releaseUnseen ends the leases from before a restart that the caller does not
// know it has: the answer was lost, and it asks again. A reader that does not
// renew cannot say what it has, so any request for mail counts as that.
func (l *Leases) releaseUnseen(who call.Caller) {
	l.releaseAll(nil, func(m *mail.Message) bool {
		lease := m.First().Lease
		return who.Is(m.First().To.ID) && l.holds(who.Call, m) && (lease.Call == who.Call.Token || !lease.Renew)
	})
}

// AbsentReaders returns the processes that had leases before a restart and have not come back.
func (l *Leases) AbsentReaders() (readers []identity.Process) {
	for _, m := range l.byConn[nil] {
		if reader := m.First().Lease.Reader; reader != (identity.Process{}) {
			readers = append(readers, reader)
		}
	}
	return readers
}

// ReaderDied ends the leases of one of the AbsentReaders.
func (l *Leases) ReaderDied(reader identity.Process) {
	l.releaseAll(nil, func(m *mail.Message) bool { return m.First().Lease.Reader == reader })
}

// Renew keeps the caller's leases. One that has lapsed is taken again, if nobody else has had the message meanwhile.
func (l *Leases) Renew(c *call.Call, req protocol.RenewRequest) (renewal protocol.Renewal, err error) {
	who, err := l.callers.Actor(c)
	if err != nil {
		return renewal, err
	}
	for _, mark := range req.Marks {
		switch m := l.mail.Get(mark.ID); {
		case l.holds(c, m):
			l.attach(c, m)
		case m != nil && who.Is(m.First().To.ID) && m.Free() && endsDelivery(m, mark):
			l.take(c, m, mark.Appends, true)
		default:
			renewal.Lost = append(renewal.Lost, mark.ID)
		}
	}
	return renewal, nil
}

// endsDelivery reports whether a reader that took m now could be given the same parts as those with the mark.
func endsDelivery(m *mail.Message, mark protocol.Mark) bool {
	queued := m.Parts.In(envelope.Queued)
	return queued.Last().Mark() == mark.Appends || firstJob(queued).Last().Mark() == mark.Appends
}

// Release gives up leases that the caller holds.
func (l *Leases) Release(c *call.Call, req protocol.ReleaseRequest) (protocol.None, error) {
	for _, id := range req.IDs {
		switch m := l.mail.Get(id); {
		case !l.holds(c, m):
		case req.Failed:
			l.fail(m, req.Final)
		default:
			l.release(m)
		}
	}
	return protocol.None{}, nil
}

// fail counts a try against m. After the last, what its reader was given ends as failed.
func (l *Leases) fail(m *mail.Message, final bool) {
	l.mail.UpdatePart(m, m.First().Index, func(p *record.Part) {
		p.RetryAt = l.step.Now().Add(firstBackoff << p.Tries).UnixNano()
		p.Tries++
	})
	if !final && m.First().Tries < protocol.MaxTries {
		l.release(m)
		return
	}
	l.mail.EndAndAlert(m, envelope.Failed, alert.Failed, m.Handed)
	l.startNextJob(m)
}

// startNextJob gives what is left of m, if anything, tries of its own.
func (l *Leases) startNextJob(m *mail.Message) {
	if m.Pending() && m.First().Tries > 0 {
		l.mail.UpdatePart(m, m.First().Index, func(p *record.Part) { p.Tries, p.RetryAt = 0, 0 })
	}
}
