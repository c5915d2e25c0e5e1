package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

const (
	// deliveryBytes bounds a delivery, so that it fits in one answer however JSON spells it.
	deliveryBytes = 512 << 10
	recentKept    = 3
	// firstBackoff doubles with each try.
	firstBackoff = 500 * time.Millisecond
)

type reader struct {
	wait
	req  protocol.RecvRequest
	done func(protocol.Delivery, error)
}

// Recv hands the caller its unread messages, now or when some come.
func (s *State) Recv(c *Call, req protocol.RecvRequest, done func(protocol.Delivery, error)) {
	x, err := s.reader(c)
	if err == nil && (req.Timeout < 0 || req.Limit < 0 || req.MaxBytes < 0) {
		err = protocol.Errorf(protocol.Usage, "a limit cannot be negative")
	}
	if err != nil {
		done(protocol.Delivery{}, err)
		return
	}
	s.ack(x, req.Ack)
	c.renew = req.Renew
	s.releaseUnseen(c, x)
	r := &reader{req: req, done: done}
	r.wait = wait{
		call: c, session: x,
		unlink: func() {
			x.readers, x.activeAt = without(x.readers, r), s.now.UnixNano()
			s.changes.sessions++
		},
		fail: func(err error) { done(protocol.Delivery{}, err) },
	}
	if d := s.deliver(r); len(d.Messages) > 0 || !req.Wait {
		for i := 0; len(d.Messages) == 0 && i < len(x.recent); i++ {
			d.Recent = append(d.Recent, s.view(x.Place, x.recent[i], ""))
		}
		done(d, nil)
		return
	}
	if err := checkWaits(x); err != nil {
		r.fail(err)
		return
	}
	s.park(&r.wait)
	x.readers = append(x.readers, r)
	s.changes.sessions++
	s.limit(&r.wait, req.Timeout, func() error { return protocol.Errorf(protocol.Timeout, "no message came in time") })
}

// serveReaders offers x's mail to its waiting readers, longest waiting first.
func (s *State) serveReaders(x *session) {
	for i := 0; i < len(x.readers) && slices.ContainsFunc(x.inbox, (*message).free); {
		r := x.readers[i]
		if d := s.deliver(r); len(d.Messages) > 0 {
			s.unpark(&r.wait)
			r.done(d, nil)
		} else {
			i++
		}
	}
}

func (m *message) free() bool { return m.State == envelope.Queued && m.lease == nil }

func (s *State) onOffer(m *message) bool { return m.free() && m.RetryAt <= s.now.UnixNano() }

func (s *State) deliver(r *reader) protocol.Delivery {
	x := r.session
	var d protocol.Delivery
	room, full := min(cmp.Or(r.req.MaxBytes, deliveryBytes), deliveryBytes), false
	var batch []*message
	for _, m := range x.inbox {
		if !m.free() || r.req.Patient && !s.onOffer(m) || m.ID <= r.req.After {
			continue
		}
		room -= m.Bytes + protocol.HeaderBytes
		counted := r.req.Limit > 0 && len(batch) >= r.req.Limit
		if full = full || !counted && room < 0 && len(batch) > 0; full || counted {
			d.More++
			continue
		}
		batch = append(batch, m)
		d.Messages = append(d.Messages, s.view(where(r.call, x), m.Message, m.text))
	}
	s.hand(r.call, x, batch, !r.req.Peek)
	x.cutShort = full
	return d
}

// hand records that x is being given the text of unread messages. The depth
// moves now, since the reader may act on the text and never acknowledge it.
func (s *State) hand(c *Call, x *session, batch []*message, lease bool) {
	if !lease && !x.agent() {
		return
	}
	var deepest *message
	weight := func(m *message) int {
		if m.Prompts != x.guard.Prompts {
			return 0
		}
		return m.Weight
	}
	for _, m := range batch {
		if m.Weight > 0 && (deepest == nil || weight(m) >= weight(deepest)) {
			deepest = m
		}
		if lease {
			s.lease(c, m)
			x.bell = bell{dropped: x.bell.dropped}
			x.turn.reading = x.Agent.Hooks
		}
	}
	// The rest of a delivery that was cut short belongs to the same delivery.
	if deepest != nil && (!x.cutShort || weight(deepest) >= s.depth(x)) {
		g := x.guard
		g.Depth, g.DepthAt, g.Cause, g.Chain = weight(deepest), s.now.UnixNano(), deepest.ID, deepest.Root()
		s.putGuard(g)
	}
}

// Ack marks messages as delivered.
func (s *State) Ack(c *Call, req protocol.AckRequest) (protocol.None, error) {
	x, err := s.actor(c)
	if err == nil {
		s.ack(x, req.Ack)
	}
	return protocol.None{}, err
}

// ack needs no lease, so that a reader can still acknowledge after a restart
// of the broker. Acknowledging twice does nothing.
func (s *State) ack(x *session, marks []protocol.Mark) {
	for _, mark := range marks {
		m := s.message(mark.ID)
		if m == nil || m.To.ID != x.ID || m.State != envelope.Queued || m.Appends != mark.Appends {
			continue
		}
		row := *m.Message
		row.State, row.DeliveredAt = envelope.Delivered, s.now.UnixNano()
		if row.Answer != 0 {
			row.State = envelope.Answered
		}
		if stored := s.putMessage(row); x.agent() {
			x.recent, x.bell.dropped = append(x.recent[max(0, len(x.recent)+1-recentKept):], stored), 0
		}
	}
}

// schedule sets m's timer for its next offer or its expiry, whichever is first.
func (s *State) schedule(m *message) {
	s.timers.stop(m.timer)
	if !m.State.Pending() {
		return
	}
	if m.lease != nil {
		return // It cannot expire under its reader, and the end of the lease looks at it again.
	}
	at := m.ExpiresAt
	if m.RetryAt > s.now.UnixNano() {
		at = min(at, m.RetryAt)
	}
	m.timer = s.timers.start(at, func() { s.reoffer(m) })
}

// reoffer puts an unleased message on offer again, unless its time is up.
func (s *State) reoffer(m *message) {
	if m.ExpiresAt <= s.now.UnixNano() {
		end := envelope.Expired
		if s.requestedBy(m.Message) != nil {
			end = envelope.Denied
		}
		s.notice(NoticeExpired, s.session(m.To.ID), s.end(m, end))
		return
	}
	s.schedule(m)
	s.stir(m.Message)
}
