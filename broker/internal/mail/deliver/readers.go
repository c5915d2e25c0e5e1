// Package deliver hands mail out: to readers under a lease, and to senders who
// wait for an answer. It also raises a reader's depth, which is how hops add up.
//
// It changes messages through package mail, and stores no rows of its own.
package deliver

import (
	"cmp"
	"slices"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/view"
	"github.com/relay/relay/broker/internal/wait"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

const (
	// MaxBytes bounds a delivery, so that it fits in one answer however JSON spells it.
	MaxBytes = 512 << 10
	// recentKept is how many of its latest deliveries an agent is reminded of.
	recentKept = 3
)

// Readers serves the calls that read a mailbox.
type Readers struct {
	// Took is raised when a session takes a lease, and Acknowledged when it has written a message out.
	Took, Acknowledged step.Signal[*directory.Session]
	// Asking is raised when a session asks for its mail, and Waiting when it then begins to wait for some.
	Asking, Waiting step.Signal[*directory.Session]

	step    *step.Runner
	callers *call.Callers
	guards  *guard.Guards
	waits   *wait.Table
	mail    *mail.Mail
	leases  *Leases
	views   *view.Views

	waiting *wait.Queue[*directory.Session, protocol.RecvRequest, protocol.Delivery]
	// cutShort has the sessions whose last delivery left mail behind for lack of room.
	cutShort map[record.SessionID]bool
	// recent has each agent's latest deliveries, without their texts.
	recent map[record.SessionID][]record.Message
}

type reader = wait.Waiter[*directory.Session, protocol.RecvRequest, protocol.Delivery]

// NewReaders returns the readers of ml.
func NewReaders(s *step.Runner, callers *call.Callers, guards *guard.Guards, waits *wait.Table, ml *mail.Mail, leases *Leases, views *view.Views) *Readers {
	rs := &Readers{
		step: s, callers: callers, guards: guards, waits: waits, mail: ml, leases: leases, views: views,
		waiting:  wait.NewQueue[*directory.Session, protocol.RecvRequest, protocol.Delivery](waits),
		cutShort: map[record.SessionID]bool{}, recent: map[record.SessionID][]record.Message{},
	}
	rs.waiting.Left = func(r *reader) {
		r.Session.CountReaders(-1)
		r.Session.MarkActive(s.Nanos())
		s.Touch()
	}
	ml.Rechecked.On(rs.serve)
	guards.Refreshed.On(func(x *directory.Session) { delete(rs.cutShort, x.ID) })
	s.Applied.On(func(e record.Event) {
		if e.Forget != 0 {
			delete(rs.cutShort, e.Forget)
			delete(rs.recent, e.Forget)
		}
	})
	return rs
}

// Recv hands the caller its unread messages, now or when some come.
func (rs *Readers) Recv(c *call.Call, req protocol.RecvRequest, done func(protocol.Delivery, error)) {
	who, err := rs.admit(c, req)
	if err != nil {
		done(protocol.Delivery{}, err)
		return
	}
	x := who.Session
	rs.acknowledge(x, req.Ack)
	rs.leases.releaseUnseen(who)
	rs.Asking.Raise(x)
	d := rs.deliver(who, req)
	if len(d.Messages) == 0 && !req.Wait {
		for _, parts := range rs.recent[x.ID] {
			d.Recent = append(d.Recent, rs.views.Header(x.Place, parts, parts))
		}
	}
	if len(d.Messages) > 0 || !req.Wait {
		done(d, nil)
		return
	}
	if err := rs.waits.CheckRoom(x); err != nil {
		done(protocol.Delivery{}, err)
		return
	}
	x.CountReaders(1)
	rs.step.Touch()
	rs.waiting.Add(x, who, req, done).Limit(req.Timeout, func() error { return protocol.Errorf(protocol.Timeout, "no message came in time") })
	rs.Waiting.Raise(x)
}

func (rs *Readers) admit(c *call.Call, req protocol.RecvRequest) (call.Caller, error) {
	who, err := rs.callers.Actor(c)
	switch {
	case err != nil:
	case who.Label() != "":
		err = protocol.Errorf(protocol.Forbidden, "this command runs under the agent %s, which cannot read as %q", who.Session.Name, c.As).Advise(advice.DropName)
	case req.Timeout < 0 || req.Limit < 0 || req.MaxBytes < 0:
		err = protocol.Errorf(protocol.Usage, "a limit cannot be negative")
	}
	return who, err
}

// serve offers x's mail to its waiting readers, longest waiting first.
func (rs *Readers) serve(x *directory.Session) {
	if !x.HasReader() {
		return
	}
	for _, r := range rs.waiting.At(x) {
		if !slices.ContainsFunc(rs.mail.Inbox(x), (*mail.Message).Free) {
			return
		}
		if d := rs.deliver(r.Caller, r.Request); len(d.Messages) > 0 {
			r.Answer(d, nil)
		}
	}
}

// firstJob returns the parts that a worker takes together: one question alone, or the texts before the next.
func firstJob(parts record.Message) record.Message {
	question := slices.IndexFunc(parts, func(e record.Entry) bool { return e.Question })
	if question < 0 {
		return parts
	}
	return parts[:max(question, 1)]
}

func (rs *Readers) deliver(who call.Caller, req protocol.RecvRequest) (d protocol.Delivery) {
	x := who.Session
	if req.SkipQuiet && !slices.ContainsFunc(rs.mail.Inbox(x), func(m *mail.Message) bool { return m.Free() && m.Wakes() }) {
		return d
	}
	room, full := min(cmp.Or(req.MaxBytes, MaxBytes), MaxBytes), false
	var batch []record.Message
	for _, m := range rs.mail.Inbox(x) {
		if !m.Free() || req.Patient && !rs.mail.OnOffer(m) || m.ID <= req.After {
			continue
		}
		queued := m.Parts.In(envelope.Queued)
		parts := queued
		if req.OneJob {
			parts = firstJob(queued)
		}
		room -= parts.Bytes() + protocol.HeaderBytes
		enough := req.Limit > 0 && len(batch) >= req.Limit
		full = full || !enough && room < 0 && len(batch) > 0
		if full || enough || len(parts) < len(queued) {
			d.More++
		}
		if !full && !enough {
			batch = append(batch, parts)
			d.Messages = append(d.Messages, rs.views.Message(who.Place, m.Parts, parts))
		}
	}
	if req.Peek {
		rs.Show(x, batch...)
	} else {
		rs.lease(who, req.Renew, batch...)
	}
	if full {
		rs.cutShort[x.ID] = true
	} else {
		delete(rs.cutShort, x.ID)
	}
	return d
}

// lease gives the caller parts of its messages.
func (rs *Readers) lease(who call.Caller, renew bool, batch ...record.Message) {
	for _, parts := range batch {
		rs.leases.take(who.Call, rs.mail.Get(parts.First().ID), parts.Last().Mark(), renew)
		rs.Took.Raise(who.Session)
	}
	rs.raiseDepth(who.Session, batch)
}

// Show notes that x has seen unread text without taking it. For an agent that counts as a hop.
func (rs *Readers) Show(x *directory.Session, batch ...record.Message) {
	if x.IsAgent() {
		rs.raiseDepth(x, batch)
	}
}

// raiseDepth sets x's depth to the highest hop that it is being given. It does
// so now, since the reader may act on the text and never acknowledge it.
func (rs *Readers) raiseDepth(x *directory.Session, batch []record.Message) {
	var deepest guard.Position
	prompts := rs.guards.Prompts(x)
	for _, p := range slices.Concat(batch...) {
		depth := p.Weight
		if p.Prompts != prompts {
			depth = 0
		}
		if p.Weight > 0 && depth >= deepest.Depth {
			deepest = guard.Position{Depth: depth, Cause: p.ID, Chain: rs.mail.Get(p.ID).First().Root()}
			if p.Question && p.FromKind == envelope.Agent {
				deepest.Asker = p.From.ID
			}
		}
	}
	// The rest of a delivery that was cut short belongs to the same delivery, so it lowers nothing.
	if deepest.Cause != 0 && (!rs.cutShort[x.ID] || deepest.Depth >= rs.guards.Depth(x)) {
		rs.guards.MoveTo(x, deepest)
	}
}

// Ack marks messages as delivered.
func (rs *Readers) Ack(c *call.Call, req protocol.AckRequest) (protocol.None, error) {
	who, err := rs.callers.Actor(c)
	if err == nil {
		rs.acknowledge(who.Session, req.Ack)
	}
	return protocol.None{}, err
}

// acknowledge needs no lease, so that a reader whose lease has lapsed can still say what
// it wrote out. It then does nothing if text has joined since, and the whole comes again.
func (rs *Readers) acknowledge(x *directory.Session, marks []protocol.Mark) {
	for _, mark := range marks {
		m := rs.mail.Get(mark.ID)
		if m == nil || m.First().To.ID != x.ID || !m.Queued() {
			continue
		}
		lease := m.First().Lease
		if lease != nil && lease.Through == mark.Appends || m.Parts.In(envelope.Queued).Last().Mark() == mark.Appends {
			rs.MarkRead(x, m, func(p *record.Part) bool { return p.Mark() <= mark.Appends })
		}
	}
}

// MarkRead makes those of m's queued parts that are wanted delivered to x.
func (rs *Readers) MarkRead(x *directory.Session, m *mail.Message, wanted func(*record.Part) bool) {
	rs.mail.Conclude(m, envelope.Delivered, func(p *record.Part) bool { return p.State == envelope.Queued && wanted(p) })
	rs.leases.startNextJob(m)
	rs.Acknowledged.Raise(x)
	if x.IsAgent() {
		recent := rs.recent[x.ID]
		read := m.Parts.Only(func(p *record.Part) bool { return p.State.Read() })
		rs.recent[x.ID] = append(recent[max(0, len(recent)+1-recentKept):], record.Message{{Part: read.Last()}})
	}
}
