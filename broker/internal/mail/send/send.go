// Package send decides whether a message gets in: who it is for, the guards,
// and the pair's slot. It keeps each refusal in the history.
//
// It changes messages through package mail, and stores the Key rows that make a retry safe.
package send

import (
	"cmp"
	"time"

	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/deliver"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/view"
	"github.com/relay/relay/broker/internal/wait"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// Sender decides sends.
type Sender struct {
	// Remote is the route to sessions on other machines, and Inbox the one to the person here.
	Remote, Inbox Route
	All           Broadcaster
	// Shown reports whether the person may have seen a message. A reply to that must not answer a question which came later.
	Shown step.Query[*mail.Message, bool]

	step      *step.Runner
	settings  *config.Settings
	dir       *directory.Directory
	callers   *call.Callers
	guards    *guard.Guards
	waits     *wait.Table
	mail      *mail.Mail
	readers   *deliver.Readers
	followers *deliver.Followers
	views     *view.Views
	alerts    *alert.Alerts

	local    Route
	keys     *keys
	refusals *refusals
	// parked are the sends that wait for their pair's slot, and stale the pairs that are yet to be looked at.
	parked *wait.Queue[mail.Pair, *Send, protocol.Receipt]
	stale  map[mail.Pair]bool
}

// Deps are what a Sender works with.
type Deps struct {
	Step      *step.Runner
	Settings  *config.Settings
	Directory *directory.Directory
	Callers   *call.Callers
	Guards    *guard.Guards
	Waits     *wait.Table
	Mail      *mail.Mail
	Readers   *deliver.Readers
	Followers *deliver.Followers
	Views     *view.Views
	Alerts    *alert.Alerts
	// GateSetting names the setting with which a host's user lets doorbells in.
	GateSetting func(protocol.Host) string
}

// Send is one send on its way to a verdict. Its text is clean.
type Send struct {
	call.Caller
	Request protocol.SendRequest
	// To is nil until the recipient has been found, and stays so in a send to envelope.All.
	To *directory.Session
	// Position is where in its chain the sender stood when the send arrived.
	Position guard.Position
	// Parent is the message that it is a reply to, if any.
	Parent *mail.Message
	// Forwarded is set if another broker has accepted the send first.
	Forwarded *Forwarded
	// Approved is set if a limit had stopped the text, and the person has let it through.
	Approved bool

	// stopped is the refusal of its question, if it goes on as only an answer.
	stopped *protocol.Error
	// noWait is the refusal of its wait, if it goes on without that.
	noWait error
	done   func(protocol.Receipt, error)
	// parked is set while it waits for the slot.
	parked *wait.Waiter[mail.Pair, *Send, protocol.Receipt]
	// met is the lease whose grace it is waiting out, and overdue is set once that is over.
	met     *record.Lease
	grace   *step.Timer
	overdue bool
}

// Forwarded is what the first broker said of a send. Such a send cannot wait, and has paid its allowance there.
type Forwarded struct {
	Folder, Via string
	Origin      record.Origin
	// ReplyPart is the part of Parent that it is a reply to.
	ReplyPart *record.Part
	// Progress is set if it reports on an open question, or asks back.
	Progress bool
	// At is when it counts against its sender's rate.
	At time.Time
}

func (p *Send) pair() mail.Pair { return mail.Pair{From: p.Session.ID, To: p.To.ID} }

// New returns a sender. Set Remote, Inbox and All before its first use.
func New(d Deps) *Sender {
	s := &Sender{
		step: d.Step, settings: d.Settings, dir: d.Directory, callers: d.Callers, guards: d.Guards, waits: d.Waits, mail: d.Mail,
		readers: d.Readers, followers: d.Followers, views: d.Views, alerts: d.Alerts,
		local: local{d.Directory, d.GateSetting}, keys: newKeys(d.Step), refusals: newRefusals(d),
		parked: wait.NewQueue[mail.Pair, *Send, protocol.Receipt](d.Waits), stale: map[mail.Pair]bool{},
	}
	s.parked.Left = func(w *wait.Waiter[mail.Pair, *Send, protocol.Receipt]) { s.unparked(w.Request) }
	d.Mail.Changed.On(func(c mail.Change) { s.recheck(c.Message.Pair()) })
	d.Mail.Passed.On(s.follow)
	return s
}

// Sweep drops the retry keys and the counts of refusals that have outlived their use.
func (s *Sender) Sweep() {
	s.keys.sweep()
	s.refusals.sweep()
}

// Needs returns what Send lacks.
func (s *Sender) Needs(c *call.Call, req protocol.SendRequest) call.Needs {
	who, _ := s.callers.Inspector(c) // A refusal comes with the decision.
	for _, k := range append(s.keys.used(who.Session, req.Key), s.keys.used(s.dir.KnownPerson(), req.Key)...) {
		if needs := s.followers.Needs(c, k.Message); !needs.None() {
			return needs
		}
	}
	if req.ReplyTo != 0 {
		if missing := s.mail.History().Load(c, req.ReplyTo); missing != nil {
			return call.Needs{History: missing}
		}
		if parent := s.mail.Get(req.ReplyTo); parent != nil {
			return call.Needs{Surveys: s.dir.Worktrees().Unconfirmed(&c.Look, s.dir.Get(parent.First().From.ID))}
		}
		return call.Needs{}
	}
	if forAll(req.To) {
		return call.Needs{}
	}
	a := s.dir.Parse(req.To)
	if wanted := s.dir.Unsurveyed(&c.Look, who.Place, a); wanted != nil {
		return call.Needs{Surveys: wanted}
	}
	return s.routeTo(a).Needs(c, a)
}

// Send decides a send, now or once the pair's slot allows. The text is clean.
func (s *Sender) Send(c *call.Call, req protocol.SendRequest, done func(protocol.Receipt, error)) {
	p := &Send{Request: req, done: done}
	err := checkRequest(c, req)
	if err == nil {
		p.Caller, err = s.sender(c, req)
	}
	if err == nil && p.Label() != "" {
		err = identity.CheckName(p.Label())
	}
	if err != nil {
		done(protocol.Receipt{}, err)
		return
	}
	if s.answerRetry(p) {
		return
	}
	if err := cmp.Or(s.findRecipient(p), s.admit(p)); err != nil {
		s.refuse(p, err)
		return
	}
	s.attempt(p)
}

// sender returns whom a send is from: the person, if it was typed and is no reply to a shell's own mail.
func (s *Sender) sender(c *call.Call, req protocol.SendRequest) (call.Caller, error) {
	if !req.Typed {
		return s.callers.Actor(c)
	}
	who, err := s.callers.Inspector(c)
	if err == nil && who.Typing() && (req.ReplyTo == 0 || s.forPerson(s.mail.Get(req.ReplyTo))) {
		return call.As(c, s.dir.Person()), nil
	}
	return s.callers.Actor(c)
}

// forPerson reports whether m, which may be nil, was sent to the person here.
func (s *Sender) forPerson(m *mail.Message) bool {
	person := s.dir.KnownPerson()
	return m != nil && person != nil && m.First().To.ID == person.ID
}

// Submit decides a send whose sender and recipient are known already. If err is set, it is refused with that.
func (s *Sender) Submit(p *Send, err error, done func(error)) {
	p.done = func(_ protocol.Receipt, err error) { done(err) }
	if err != nil {
		s.refuse(p, err)
		return
	}
	s.attempt(p)
}

func checkRequest(c *call.Call, req protocol.SendRequest) error {
	switch {
	case req.To == "" && req.ReplyTo == 0:
		return protocol.Errorf(protocol.Usage, "the message has no recipient").Hintf("give to, or reply_to")
	case forAll(req.To) && (req.Ask || req.ReplyTo != 0 || req.Until != ""):
		return protocol.Errorf(protocol.Usage, "an announcement cannot ask, reply, or be waited on").Hintf("write to one session for that")
	case !req.IfPending.Valid():
		return protocol.Errorf(protocol.Usage, "%q is not a choice for a pending message", req.IfPending).Hintf("use fail, wait, append or replace")
	case req.Ask && req.Quiet:
		return protocol.Errorf(protocol.Usage, "a question has to wake its reader, or no answer would come")
	case len(req.Key) > protocol.MaxKeyBytes:
		return protocol.Errorf(protocol.Usage, "a key has at most %d bytes", protocol.MaxKeyBytes)
	case req.TTL < 0 || req.Timeout < 0:
		return protocol.Errorf(protocol.Usage, "a time limit cannot be negative")
	case req.Until != "" && (c.Token == 0 || req.Until != protocol.UntilRead && (req.Until != protocol.UntilAnswered || !req.Ask)):
		return protocol.Errorf(protocol.Usage, `until is "read", or with ask "answered", and needs a call number`)
	}
	return nil
}

// admit finds the sender's place in its chain, and checks that there is room for any wait.
func (s *Sender) admit(p *Send) (err error) {
	req := p.Request
	p.Position, err = s.guards.Position(p.Session, req.NewChain)
	if req.Until != "" {
		err = cmp.Or(s.followers.CheckRoom(p.Call.Conn), err)
	}
	if req.Until != "" || req.IfPending == protocol.Wait {
		err = cmp.Or(s.waits.CheckRoom(p.Session), err)
	}
	return err
}

// finish answers p.
func (s *Sender) finish(p *Send, receipt protocol.Receipt, err error) {
	if p.parked != nil {
		p.parked.End()
	}
	p.done(receipt, err)
}

func (s *Sender) refuse(p *Send, err error) { s.finish(p, protocol.Receipt{}, s.logged(p, err)) }

// logged puts a refused send into the history, and returns its error with the id of that entry.
func (s *Sender) logged(p *Send, err error) *protocol.Error {
	e := *protocol.AsError(err)
	e.Logged = s.refusals.log(p, s.draft(p, s.termsOf(p)), e.Code)
	if e.Code.Stops() && e.Logged != 0 {
		e.Kept = s.mail.IsKept(e.Logged)
		s.noteInstead(p, record.Instead{ID: e.Logged, Stopped: e.Code})
	}
	if p.To != nil {
		e.UnreadFrom = s.mail.CountFree(p.pair().Back())
	}
	return &e
}
