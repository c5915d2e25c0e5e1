package link

import (
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/linking"
)

// Broker is all that a link knows of the broker. Its methods are called from
// several goroutines. Each returns once whatever it changed or reports is on
// disk, and fails if the broker is stopping or its store has failed.
type Broker interface {
	// SetMachine says what this machine is called on its hub, or with "" that it is not linked.
	SetMachine(name string) error

	// Receive stores the items of one packet from another machine. The same packet may come again.
	Receive(machine string, items []*record.Item) error
	// NextPacket forgets the items that are done, and returns the oldest of those that still wait for a machine.
	NextPacket(machine string, done []*record.Item) ([]*record.Item, error)
	// Refuse ends the mail in an item that cannot be sent, as if the other machine
	// had refused it. The item stays until NextPacket is told that it is done.
	Refuse(machine string, item *record.Item, reason protocol.Code) error
	// Unsent returns the machines for which items wait, and how many items there are in all.
	Unsent() (machines []string, items int, err error)
	// HasUnreadRemoteMail reports whether any unread message is from or for another machine.
	HasUnreadRemoteMail() (bool, error)

	// Published returns the sessions and queues that other machines are shown.
	Published() (linking.Machine, error)
	// Version changes whenever Published may have. It does not wait.
	Version() uint64
	// ValidAddress reports whether another machine could have given a session this address.
	ValidAddress(address string) bool
}
