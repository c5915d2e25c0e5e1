package send

import (
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// Route is how sends get to one kind of recipient: a session here, one on another machine, or the person.
type Route interface {
	// Needs returns the facts, other than surveys, that Find lacks.
	Needs(*call.Call, directory.Address) call.Needs
	// Find returns the session that an address means to a sender.
	Find(call.Caller, directory.Address) (*directory.Session, error)
	// Check refuses a send that this route cannot carry.
	Check(*Send) error
	// Carry is told of each part that has been stored for the route.
	Carry(Accepted)
	// Outlook says what will happen to a queued message for a session.
	Outlook(*directory.Session) (protocol.Outlook, string)
}

// Accepted is a send that has been stored as the last part of a message.
type Accepted struct {
	*Send
	Message *mail.Message
	// RepliesTo is the part of Parent that it is about, or nil.
	RepliesTo *record.Part
}

func (s *Sender) route(to *directory.Session) Route {
	switch {
	case to.Remote():
		return s.Remote
	case to.IsPerson():
		return s.Inbox
	}
	return s.local
}

func (s *Sender) routeTo(a directory.Address) Route {
	switch {
	case a.Machine != "":
		return s.Remote
	case a.MeansPerson():
		return s.Inbox
	}
	return s.local
}

// local is the route to this machine's sessions, for which storing a part is all there is to do.
type local struct {
	dir         *directory.Directory
	gateSetting func(protocol.Host) string
}

func (local) Needs(*call.Call, directory.Address) call.Needs { return call.Needs{} }
func (local) Check(*Send) error                              { return nil }
func (local) Carry(Accepted)                                 {}

func (l local) Find(who call.Caller, a directory.Address) (*directory.Session, error) {
	return l.dir.Mailbox(&who.Call.Look, who.Viewpoint, a)
}

func (l local) Outlook(x *directory.Session) (protocol.Outlook, string) {
	switch {
	case x.HasReader():
		return protocol.OutlookReading, "a reader is waiting"
	case x.State() == protocol.Listening:
		return protocol.OutlookReading, "its reader is at work on earlier mail"
	case x.Unclaimed:
		return protocol.OutlookNobody, "that worktree has no session yet, so it waits for the first agent or reader there"
	case !x.Live():
		return protocol.OutlookNobody, "nobody is there (" + string(x.State()) + "), so it waits to be read"
	case x.Agent.OneShot:
		return protocol.OutlookNobody, "it is a one-shot run, which is not rung, and sees the message only if it reads its mail"
	case x.Agent.HoldsRings:
		return protocol.OutlookGated, "its host holds the doorbell until its user sets " + l.gateSetting(x.Agent.Host) + " to accept"
	case x.Agent.Inbox == "":
		return protocol.OutlookNextTurn, "it cannot be woken, and will see the message on its next turn"
	case x.RingFailed():
		return protocol.OutlookNextTurn, "its last doorbell failed, so it may see the message only on its next turn"
	case x.State() == protocol.NeedsInput:
		return protocol.OutlookNextTurn, "it is waiting for its user, and will see the message once they have answered"
	}
	return protocol.OutlookWaking, "it is being woken"
}

func (s *Sender) findRecipient(p *Send) (err error) {
	if p.Request.ReplyTo != 0 {
		return s.findParent(p)
	}
	if forAll(p.Request.To) {
		return nil
	}
	a := s.dir.Parse(p.Request.To)
	if s.dir.Reach(p.Session) == protocol.ReachSelf && s.routeTo(a) != s.Inbox {
		return s.dir.OutOfReach(p.Session)
	}
	p.To, err = s.routeTo(a).Find(p.Caller, a)
	return err
}

// findParent finds the message that p is a reply to, and with it the recipient.
func (s *Sender) findParent(p *Send) error {
	from := p.Session
	m, err := s.mail.History().Visible(from, p.Request.ReplyTo)
	if err != nil {
		return err
	}
	switch parent := m.First(); {
	case parent.FromKind == envelope.Relay:
		return protocol.Errorf(protocol.Usage, "%s is a notice from relay itself, and takes no answer", m.ID)
	case parent.From.ID == from.ID:
		return protocol.Errorf(protocol.SelfMessage, "%s is your own message, so a reply would go to you", m.ID).
			Hintf("to add to it, send another message to %s", parent.To.Name)
	case s.forPerson(m): // Any of the owner's shells may answer for the person, under its own name.
	case parent.To.ID != from.ID:
		return protocol.Errorf(protocol.Forbidden, "%s was sent to %s, and you are %s", m.ID, parent.To.Name, from.Name).
			Hintf("reply from that session, or use send")
	case !m.Parts.Involves(from.ID):
		return errNotReceived(m)
	}
	to, err := s.authorOf(p, m)
	if err != nil {
		return err
	}
	named, _ := s.dir.Matches(p.Place, s.dir.Parse(p.Request.To))
	if len(named) == 1 && named[0] != to && identity.Fold(p.Request.To) != identity.Fold(to.Name) {
		return protocol.Errorf(protocol.Usage, "%s came from %s, not from %s", m.ID, to.Name, named[0].Name).Hintf("give either to or reply_to")
	}
	p.To, p.Parent = to, m
	return nil
}

func (s *Sender) authorOf(p *Send, m *mail.Message) (*directory.Session, error) {
	author := m.First().From
	x := s.dir.Get(author.ID)
	// What stands here for a session elsewhere is forgotten when unused, though that session may live on.
	if a := s.dir.Parse(author.Name); x == nil && a.Machine != "" {
		return s.Remote.Find(p.Caller, a)
	}
	if x == nil || !x.Listed() {
		return nil, protocol.Errorf(protocol.UnknownSession, "%s, which sent %s, no longer exists", author.Name, m.ID).Advise(advice.ListSessions)
	}
	return x, nil
}

func errNotReceived(m *mail.Message) error {
	if m.First().Kept {
		return protocol.Errorf(protocol.UnknownMessage, "%s was stopped by a limit, so it takes no reply yet", m.ID).
			Hintf("approve it first, and reply to the message that it becomes")
	}
	return protocol.Errorf(protocol.UnknownMessage, "%s is %s, so you have not received it", m.ID, m.Parts.State()).Hintf("use send")
}
