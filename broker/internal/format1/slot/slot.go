package slot

import (
	"time"

	"github.com/relay/relay/protocol"
)

// Grace is how long a send waits for a reader's acknowledgement before it decides.
const Grace = 250 * time.Millisecond

// Slot is the state of the one place that an ordered pair has for a message.
type Slot int

// An Overdue slot has been Leased for longer than a send's Grace.
const (
	Free Slot = iota
	Unread
	Leased
	Overdue
)

// Action is what becomes of a send.
type Action int

// The actions. Linger waits out the Grace, and Block waits for the slot.
const (
	Take Action = iota
	Join
	Evict
	Linger
	Block
	Refuse
)

// Decide returns what a send with this choice does on meeting the slot.
func (s Slot) Decide(choice protocol.IfPending) Action {
	switch {
	case s == Free:
		return Take
	case choice == protocol.Wait:
		return Block
	case s == Leased:
		return Linger
	case choice == protocol.Append && s == Overdue:
		return Take // Text cannot join what a reader has, so it starts the next message.
	case choice == protocol.Append:
		return Join
	case choice == protocol.Replace && s == Unread:
		return Evict
	}
	return Refuse
}
