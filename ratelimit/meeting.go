package ratelimit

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

// The actions.
const (
	// Take makes it a message of its own, which has the slot from now on.
	Take Action = iota
	// Pass makes it a message of its own that leaves the slot as it is.
	Pass
	// Join adds it to the message in the slot, and Evict puts it in that one's place.
	Join
	Evict
	// Linger waits out the Grace, and Block waits for the slot.
	Linger
	Block
	Refuse
)

// Meeting is a send as it meets its pair's slot.
type Meeting struct {
	Choice protocol.IfPending
	// Answers is set for the first reply to a question, and AskerWaits if a caller is blocked on that.
	Answers, AskerWaits bool
	// Continues is set for one agent's question to another, which is the next turn after any answer that is unread.
	Continues  bool
	CannotWait bool

	// The rest is about the message in the slot.
	Slot Slot
	// Fits is set if the two texts together are within the limit.
	Fits bool
	// PartlyRead is set if some of it has been read, and HoldsAnswer if it has an answer that its asker has yet to see.
	PartlyRead, HoldsAnswer bool
	// Quiet is set if it wakes nobody. It may then wait for hours, so it must not block the pair.
	Quiet bool
	// Closed is set if the send is to follow it, and not to join it.
	Closed bool
}

// Decide applies the rule of one message in flight.
func (m Meeting) Decide() Action {
	choice := m.Choice
	if m.Answers || choice == protocol.Replace && m.HoldsAnswer { // An answer is never refused, and never lost.
		choice = protocol.Append
	}
	if m.Continues && m.HoldsAnswer && choice != protocol.Wait {
		choice = protocol.Append
	}
	if m.Quiet && choice != protocol.Replace {
		choice = protocol.Append
	}
	beingRead := m.Slot == Leased || m.Slot == Overdue
	switch {
	case m.Slot == Free:
		return Take
	case m.AskerWaits:
		return Pass
	case (m.Answers || m.Quiet && choice == protocol.Append) && !m.Fits:
		return Take
	case choice == protocol.Wait:
		return Block
	case m.Slot == Leased && !m.CannotWait:
		return Linger
	case choice == protocol.Append && (beingRead || m.PartlyRead || m.Closed): // Text cannot join what a reader has had.
		return Take
	case choice == protocol.Append:
		return Join
	case choice == protocol.Replace && !beingRead:
		return Evict
	case choice == protocol.Replace && m.CannotWait:
		return Take
	}
	return Refuse
}
