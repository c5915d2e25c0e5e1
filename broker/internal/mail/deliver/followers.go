package deliver

import (
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/view"
	"github.com/relay/relay/broker/internal/wait"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// Followers serves the senders who stay for their message to be read or answered.
type Followers struct {
	// GivenUp is raised for each question whose asker is told not to count on an answer.
	GivenUp step.Signal[Unanswered]

	dir     *directory.Directory
	callers *call.Callers
	waits   *wait.Table
	mail    *mail.Mail
	readers *Readers
	views   *view.Views

	// waiting is by the message followed: the one sent, and then its answer.
	waiting *wait.Queue[*mail.Message, *follow, envelope.Message]
	// reserved has the waits that a send began and no await has collected, by the token of their call.
	reserved map[*call.Conn]map[uint64]*follow
	// stale has the messages whose followers are yet to be looked at.
	stale map[*mail.Message]bool
	step  *step.Runner
}

// Unanswered is a question, and why it has no answer.
type Unanswered struct {
	Part *record.Part
	Code protocol.Code
}

// Follow says what a sender stays for.
type Follow struct {
	Until protocol.Until
	// Part is the index of the part that it sent.
	Part int
	// Renew is as in a RecvRequest, for the lease on the answer.
	Renew bool
}

type follow struct {
	Follow
	sent envelope.ID
	// question is set once the wait has moved on to its answer, and Part is then the answer's.
	question *record.Part
	waiter   *follower
	// done is nil until an await collects. Meanwhile outcome keeps the result.
	done    func(envelope.Message, error)
	outcome func()
}

type follower = wait.Waiter[*mail.Message, *follow, envelope.Message]

// NewFollowers returns the followers of the messages that rs hands out.
func NewFollowers(dir *directory.Directory, rs *Readers) *Followers {
	fs := &Followers{
		step: rs.step, dir: dir, callers: rs.callers, waits: rs.waits, mail: rs.mail, readers: rs, views: rs.views,
		waiting:  wait.NewQueue[*mail.Message, *follow, envelope.Message](rs.waits),
		reserved: map[*call.Conn]map[uint64]*follow{}, stale: map[*mail.Message]bool{},
	}
	fs.waiting.Left = func(w *follower) { fs.mail.Unpin(w.Key) }
	fs.mail.Changed.On(func(c mail.Change) { fs.recheck(c.Message) })
	fs.mail.Passed.On(func(m *mail.Message) {
		for _, w := range fs.waiting.At(m) {
			w.BlockOn(dir.Get(m.First().To.ID))
		}
	})
	fs.callers.Ended.On(func(e call.Ending) {
		if e.Closed {
			delete(fs.reserved, e.Conn)
		}
		delete(fs.reserved[e.Conn], e.Token)
	})
	return fs
}

// CheckRoom refuses another wait on a connection that has its fill.
func (fs *Followers) CheckRoom(conn *call.Conn) error {
	if len(fs.reserved[conn]) >= call.MaxOpen {
		return protocol.Errorf(protocol.Limit, "this connection already waits on %d messages", call.MaxOpen)
	}
	return nil
}

// Reserve starts a sender's wait in the step that accepts its message, so that
// neither a quick answer nor a question coming the other way can miss it.
func (fs *Followers) Reserve(who call.Caller, m *mail.Message, what Follow) {
	c := who.Call
	if old := fs.reserved[c.Conn][c.Token]; old != nil && old.outcome == nil {
		old.waiter.Fail(call.ErrAbandoned)
	}
	if fs.reserved[c.Conn] == nil {
		fs.reserved[c.Conn] = map[uint64]*follow{}
	}
	fs.reserved[c.Conn][c.Token] = fs.follow(who, m, what)
}

func (fs *Followers) follow(who call.Caller, m *mail.Message, what Follow) *follow {
	f := &follow{Follow: what, sent: m.ID}
	f.waiter = fs.waiting.Add(m, who, f, func(outcome envelope.Message, err error) {
		f.outcome = func() { f.done(outcome, err) }
		if f.done != nil {
			f.outcome()
		}
	})
	f.waiter.BlockOn(fs.dir.Get(m.First().To.ID))
	fs.mail.Pin(m)
	fs.recheck(m)
	return f
}

// Needs returns what it takes to follow a message: that message, and its answers.
func (fs *Followers) Needs(c *call.Call, id envelope.ID) call.Needs {
	history := fs.mail.History()
	missing := history.Load(c, id)
	if m := fs.mail.Get(id); m != nil {
		for _, e := range m.Parts {
			missing = append(missing, history.Load(c, e.Answer)...)
		}
	}
	return call.Needs{History: missing}
}

// AwaitNeeds returns what Await lacks.
func (fs *Followers) AwaitNeeds(c *call.Call, req protocol.AwaitRequest) call.Needs {
	if fs.reservation(c, req.ID) != nil {
		return call.Needs{}
	}
	return fs.Needs(c, req.ID)
}

func (fs *Followers) reservation(c *call.Call, id envelope.ID) *follow {
	if f := fs.reserved[c.Conn][c.Token]; f != nil && f.sent == id {
		return f
	}
	return nil
}

// Await collects a wait that a send began, or begins one afresh, as after a restart.
func (fs *Followers) Await(c *call.Call, req protocol.AwaitRequest, done func(envelope.Message, error)) {
	f := fs.reservation(c, req.ID)
	if f != nil {
		delete(fs.reserved[c.Conn], c.Token)
	} else {
		var err error
		if f, err = fs.followAgain(c, req); err != nil {
			done(envelope.Message{}, err)
			return
		}
	}
	f.done = done
	if f.outcome != nil {
		f.outcome()
		return
	}
	f.waiter.Limit(req.Timeout, func() error {
		e := protocol.Errorf(protocol.Timeout, "%s was not %s in time", req.ID, f.Until).About(req.ID)
		if f.Until == protocol.UntilAnswered {
			return e.Hintf("the question stands, and a late answer arrives as an ordinary message")
		}
		return e.Advise(advice.StillQueued)
	})
}

func (fs *Followers) followAgain(c *call.Call, req protocol.AwaitRequest) (*follow, error) {
	who, err := fs.callers.Actor(c)
	if err != nil {
		return nil, err
	}
	m, err := fs.mail.History().Visible(who.Session, req.ID)
	switch {
	case err != nil:
		return nil, err
	case req.Until != protocol.UntilRead && req.Until != protocol.UntilAnswered:
		return nil, protocol.Errorf(protocol.Usage, `until is "read" or "answered"`)
	case !who.Is(m.First().From.ID):
		return nil, protocol.Errorf(protocol.Forbidden, "%s is not your message", m.ID)
	}
	part := awaitedPart(m, req)
	err = fs.waits.CheckRoom(who.Session)
	blocks := part.State.Pending() || req.Until == protocol.UntilAnswered && part.Answer == 0
	if to := fs.dir.Get(part.To.ID); err == nil && to != nil && blocks {
		err = fs.waits.CheckDeadlock(who.Session, to)
	}
	if err != nil {
		return nil, err
	}
	fs.readers.leases.releaseUnseen(who)
	return fs.follow(who, m, Follow{Until: req.Until, Part: part.Index, Renew: req.Renew}), nil
}

// awaitedPart returns the first part from the one that the request names. For an answer, it is the first question.
func awaitedPart(m *mail.Message, req protocol.AwaitRequest) *record.Part {
	parts := m.Parts.Only(func(p *record.Part) bool {
		return p.Mark() >= req.Appends && (p.Question || req.Until == protocol.UntilRead)
	})
	if parts == nil {
		return m.Parts.Last()
	}
	return parts.First()
}

// Followed reports whether a sender stays for a part.
func (fs *Followers) Followed(m *mail.Message, part *record.Part) bool {
	return fs.waiting.First(m, func(w *follower) bool { return w.Request.Part == part.Index }) != nil
}

// AskerWaits reports whether a caller waits for the answer to a part.
func (fs *Followers) AskerWaits(m *mail.Message, part *record.Part) bool {
	return fs.waiting.First(m, func(w *follower) bool { return asks(w, part) }) != nil
}

func asks(w *follower, part *record.Part) bool {
	f := w.Request
	return f.Until == protocol.UntilAnswered && f.question == nil && f.Part == part.Index
}
