package directory

import (
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// IsPerson reports whether x is the person's mailbox, here or on another machine.
func (x *Session) IsPerson() bool { return x != nil && x.Kind == envelope.PersonKind }

// MeansPerson reports whether the address is that of the person, on whichever machine it names.
func (a Address) MeansPerson() bool { return identity.Fold(a.Local) == envelope.User }

// Person returns this machine's mailbox for the person. Nobody can call as it, it is in no list, and it is never forgotten.
func (d *Directory) Person() *Session {
	if x := d.KnownPerson(); x != nil {
		return x
	}
	return d.Put(record.Session{
		ID: d.step.Marks().Session + 1, Name: envelope.User, Kind: envelope.PersonKind, Chosen: true,
		Inbound: protocol.InboundAccept, Reach: protocol.ReachAll,
	})
}

// KnownPerson is Person, or nil if nobody has had a use for that mailbox yet.
func (d *Directory) KnownPerson() *Session { return d.person }
