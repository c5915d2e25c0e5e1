package record

import (
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// Machine is another broker from which something has arrived.
type Machine struct {
	ID   uint64 `cbor:"1,keyasint"`
	Name string `cbor:"2,keyasint"`
	// Last is the Serial of its latest Item that was taken. A lower one is a repeat.
	Last uint64 `cbor:"3,keyasint"`
}

// Transit is what a part has if it crosses from one machine to another.
type Transit struct {
	// Origins names the part on the machine that sent it. A row of format 1 may have several.
	Origins []Origin `cbor:"34,keyasint,omitempty"`
	// A part for another machine may be held there, asked to be withdrawn, or given up as a question.
	HeldThere  bool `cbor:"35,keyasint,omitempty"`
	Cancelling bool `cbor:"36,keyasint,omitempty"`
	GivenUp    bool `cbor:"37,keyasint,omitempty"`
}

// Item is news for another machine. It is stored until the hub has it, and
// travels in the same form, so the format's rules also hold between releases on two machines.
type Item struct {
	// Serial rises from item to item, and follows the clock, so that it also rises past a lost store.
	Serial  uint64 `cbor:"1,keyasint"`
	Machine string `cbor:"2,keyasint"`
	// Exactly one of these is set, except in the event that drops the item.
	Mail   *Mail   `cbor:"3,keyasint,omitempty"`
	Cancel *Origin `cbor:"4,keyasint,omitempty"`
	Status *Status `cbor:"5,keyasint,omitempty"`
}

// Empty reports whether the item has no news.
func (i *Item) Empty() bool { return i.Mail == nil && i.Cancel == nil && i.Status == nil }

// Size returns a little more than the bytes that the item takes.
func (i *Item) Size() int {
	const overhead = 256
	if m := i.Mail; m != nil {
		return overhead + len(m.Text) + len(m.From) + len(m.To) + len(m.Folder) + len(m.Repo) + len(m.Via)
	}
	return overhead
}

// Origin names parts of a message on the machine that sent it.
type Origin struct {
	ID envelope.ID `cbor:"1,keyasint"`
	// SentAt tells it from a message with the same id in an earlier store.
	SentAt int64 `cbor:"2,keyasint"`
	// The parts meant are those whose text ends after From, up to and including To.
	From     int  `cbor:"5,keyasint,omitempty"`
	To       int  `cbor:"3,keyasint,omitempty"`
	Question bool `cbor:"4,keyasint,omitempty"`
}

// Same reports whether both name one message.
func (o Origin) Same(other Origin) bool { return o.ID == other.ID && o.SentAt == other.SentAt }

// Covers reports whether p is among the parts that are meant.
func (o Origin) Covers(p *Part) bool {
	end := p.Offset + p.Bytes
	return o.From < end && end <= o.To
}

// Mail is one accepted send: a new message, or text that joins one.
type Mail struct {
	Origin Origin `cbor:"1,keyasint"`
	// From is the sender's address on its own machine, and Repo its repository's name, in which To is tried first.
	From      string             `cbor:"2,keyasint"`
	FromKind  envelope.Kind      `cbor:"3,keyasint"`
	Folder    string             `cbor:"4,keyasint,omitempty"`
	Via       string             `cbor:"5,keyasint,omitempty"`
	Repo      string             `cbor:"6,keyasint,omitempty"`
	To        string             `cbor:"7,keyasint"`
	Text      string             `cbor:"8,keyasint"`
	Hop       int                `cbor:"9,keyasint"`
	IfPending protocol.IfPending `cbor:"10,keyasint,omitempty"`
	// ReplyTo is a message of the receiving machine's. Progress says that the text is to leave its reader's depth alone.
	ReplyTo   Origin `cbor:"11,keyasint,omitzero"`
	Progress  bool   `cbor:"12,keyasint,omitempty"`
	At        int64  `cbor:"13,keyasint"`
	ExpiresAt int64  `cbor:"14,keyasint"`
	// Typed is set if the person wrote it. FromKind is then Shell, which every release knows.
	Typed bool `cbor:"15,keyasint,omitempty"`
	// Quiet is unknown to 0.1.0, which wakes the reader.
	Quiet bool `cbor:"16,keyasint,omitempty"`
}

// Status tells a sender's machine what has become of its message.
type Status struct {
	Origin Origin         `cbor:"1,keyasint"`
	State  envelope.State `cbor:"2,keyasint,omitempty"`
	// Reason goes with a refusal. With no State, it is why an answer is not to be counted on.
	Reason protocol.Code `cbor:"3,keyasint,omitempty"`
	At     int64         `cbor:"4,keyasint"`
}
