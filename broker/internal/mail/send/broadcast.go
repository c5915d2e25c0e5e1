package send

import (
	"cmp"

	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
)

// Broadcaster takes the sends to envelope.All, which have no one recipient and so no slot.
type Broadcaster interface {
	// Check refuses a send that it cannot take.
	Check(*Send) error
	// Publish stores a send that has passed the guards.
	Publish(*Send, record.Part) *mail.Message
}

func forAll(address string) bool { return identity.Fold(address) == envelope.All }

// broadcast decides a send to envelope.All.
func (s *Sender) broadcast(p *Send) {
	p.Request.To = envelope.All
	err := cmp.Or(s.All.Check(p), s.mail.CheckRoom(len(p.Request.Text)))
	if err == nil && !p.attended() {
		err = s.guards.Check(p.Session, p.Position.Depth)
	}
	if err != nil {
		s.refuse(p, err)
		return
	}
	if !p.attended() {
		s.guards.Charge(p.Session)
	}
	m := s.All.Publish(p, s.draft(p, s.termsOf(p)))
	key := record.Key{Message: m.ID}
	s.keys.remember(p, key)
	s.acknowledge(p, m, key)
}
