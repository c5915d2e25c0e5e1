package state

import (
	"errors"
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Receive takes another machine's items, each once and in order. Whatever they
// say is checked, since only the machine's name is vouched for, by the hub.
func (s *State) Receive(c *Call, machine string, items []*record.Item) (err error) {
	if err := s.TakeSurveys(c); err != nil {
		return err
	}
	row := record.Machine{ID: 1, Name: machine}
	if known := s.machines[machine]; known != nil {
		row = *known
	} else {
		for _, other := range s.machines {
			row.ID = max(row.ID, other.ID+1)
		}
	}
	before := row.Last
	for _, item := range items {
		if item == nil || item.Serial <= row.Last {
			continue
		}
		switch {
		case item.Mail != nil:
			err = s.arrive(c, machine, item.Mail)
		case item.Status != nil:
			err = s.learn(c, machine, *item.Status)
		case item.Cancel != nil:
			s.withdraw(machine, *item.Cancel)
		}
		if err != nil {
			break
		}
		row.Last = item.Serial
		s.settle()
	}
	if row.Last != before {
		s.emit(record.Event{Machine: &row})
	}
	return err
}

// Refuse ends the mail in an item that cannot be sent, as if its machine had refused it.
func (s *State) Refuse(c *Call, machine string, item *record.Item, reason protocol.Code) error {
	return s.learn(c, machine, record.Status{Origin: item.Mail.Origin, State: envelope.Refused, Reason: reason, At: s.now.UnixNano()})
}

// arrive decides a far send as a local one, except that it cannot wait. Its only error is a Need.
func (s *State) arrive(c *Call, machine string, mail *record.Mail) (need error) {
	p := &sending{far: mail}
	p.done = func(_ protocol.Receipt, err error) {
		if _, lacks := errors.AsType[*Need](err); lacks {
			need = err
		} else if errors.Is(err, protocol.Expired) {
			s.postStatus(machine, mail.Origin, envelope.Expired, "")
		} else if err != nil {
			s.postStatus(machine, mail.Origin, envelope.Refused, protocol.AsError(err).Code)
		}
	}
	p.call = c
	if err := s.admitFar(p, machine); err != nil {
		p.done(protocol.Receipt{}, err)
	} else if err := s.findFarRecipient(p); err != nil {
		s.refuse(p, err)
	} else {
		s.attempt(p)
	}
	return need
}

func (s *State) admitFar(p *sending, machine string) (err error) {
	mail := p.far
	switch {
	case !ValidFarName(mail.From), mail.Via != "" && identity.CheckName(mail.Via) != nil, len(mail.Folder) > 255, len(mail.Repo) > 255, len(mail.To) > maxAddressBytes:
		return protocol.Errorf(protocol.BadName, "a name is not valid")
	case mail.FromKind != envelope.Agent && mail.FromKind != envelope.Shell, mail.Hop < 1, !mail.IfPending.Valid(), mail.IfPending == protocol.Wait:
		return protocol.Errorf(protocol.Usage, "the message is not valid")
	case mail.ExpiresAt <= s.now.UnixNano():
		return protocol.Errorf(protocol.Expired, "it came too late")
	}
	p.req = protocol.SendRequest{To: mail.To, Ask: mail.Origin.Question, IfPending: mail.IfPending, TTL: protocol.ToMillis(time.Duration(mail.ExpiresAt - s.now.UnixNano()))}
	p.origin.depth = mail.Hop - 1
	if p.req.Text, err = protocol.CleanText(mail.Text, s.settings.MaxMessageBytes); err != nil {
		return err
	}
	if p.session, err = s.proxy(p.call, mail.From, machine, mail.FromKind); err != nil {
		return err
	}
	if row := *p.session.Session; row.Kind != mail.FromKind {
		row.Kind = mail.FromKind
		s.putSession(row)
	}
	p.session.activeAt = s.now.UnixNano()
	// A backlog comes all at once, so its rate is judged by when each was sent.
	p.session.sentAt = min(max(p.session.sentAt, mail.At), s.now.UnixNano())
	return nil
}

// sent returns this machine's message that another machine speaks of, or nil.
func (s *State) sent(c *Call, machine string, o record.Origin) (*record.Message, error) {
	row, err := s.lookup(c, o.ID)
	if row == nil || row.SentAt != o.SentAt || row.To.ID == 0 || machineOf(row.To) != machine {
		return nil, err
	}
	return row, nil
}

func (s *State) findFarRecipient(p *sending) error {
	c, from := p.call, p.session
	parent, err := s.sent(c, from.Machine, p.far.ReplyTo)
	if err != nil {
		return err
	}
	if parent != nil {
		if p.to = s.session(parent.From.ID); p.to != nil {
			p.req.ReplyTo = parent.ID
			return s.vouch(c, p.to)
		}
	} else {
		near := p.far.Repo + "/" + p.far.To
		to, err := s.resolve(c, from, near)
		if f := s.search(identity.Place{}, near); errors.Is(err, protocol.UnknownSession) && !f.over() || errors.Is(err, protocol.BadName) {
			to, err = s.resolve(c, from, p.far.To)
		}
		if err != nil || !to.far() { // Nothing is passed on to a third machine.
			p.to = to
			return err
		}
	}
	return protocol.Errorf(protocol.UnknownSession, "there is no such session")
}

// askedOf reports whether x has an open question to any session of a machine.
func (s *State) askedOf(x *session, machine string) bool {
	return slices.ContainsFunc(s.proxies[machine], func(proxy *session) bool {
		p := s.pairs[pairKey{x.ID, proxy.ID}]
		return p != nil && p.open != nil
	})
}

// withdraw cancels a far message, unless it is being read or shares its text with another.
func (s *State) withdraw(machine string, o record.Origin) {
	for _, m := range s.messages.Values() {
		if len(m.Origins) > 0 && !slices.ContainsFunc(m.Origins, func(other record.Origin) bool { return !other.Same(o) }) && machineOf(m.From) == machine && m.State.Pending() && m.lease == nil {
			s.end(m, envelope.Cancelled)
		}
	}
}
