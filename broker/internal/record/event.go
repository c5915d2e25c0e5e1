// Package record defines what the broker stores. Every change of state is an
// Event that carries a whole new row, so applying one twice does no harm.
//
// This is the store's format. A field keeps its number and meaning for good,
// and a row is never changed once an event holds it. Times are Unix nanoseconds.
package record

import (
	"math"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// Event has exactly one field set.
type Event struct {
	Session   *Session   `cbor:"1,keyasint,omitempty"`
	Guard     *Guard     `cbor:"2,keyasint,omitempty"`
	Helper    *Helper    `cbor:"13,keyasint,omitempty"`
	Container *Container `cbor:"14,keyasint,omitempty"`
	Turn      *Turn      `cbor:"15,keyasint,omitempty"`
	Seeker    *Seeker    `cbor:"16,keyasint,omitempty"`
	Warnings  *Warnings  `cbor:"17,keyasint,omitempty"`
	Key       *Key       `cbor:"5,keyasint,omitempty"`
	// Forget removes a session with all of the rows above. DropKeys removes only its keys.
	Forget   SessionID `cbor:"6,keyasint,omitempty"`
	DropKeys SessionID `cbor:"7,keyasint,omitempty"`

	Part *Part `cbor:"3,keyasint,omitempty"`
	// Text follows the first event of its part.
	Text *Text `cbor:"4,keyasint,omitempty"`

	Task     *Task           `cbor:"9,keyasint,omitempty"`
	DropTask protocol.TaskID `cbor:"10,keyasint,omitempty"`
	// An Item that is Empty drops the one with its serial.
	Item    *Item    `cbor:"11,keyasint,omitempty"`
	Machine *Machine `cbor:"12,keyasint,omitempty"`
	Marks   *Marks   `cbor:"8,keyasint,omitempty"`

	Alert     *Alert `cbor:"20,keyasint,omitempty"`
	DropAlert uint64 `cbor:"21,keyasint,omitempty"`

	Contacts *Contacts `cbor:"30,keyasint,omitempty"`
}

// Size returns roughly how many bytes the event takes.
func (e Event) Size() int {
	const row = 128
	switch {
	case e.Text != nil:
		return row + len(e.Text.Text)
	case e.Task != nil:
		return row + e.Task.Bytes()
	case e.Item != nil:
		return e.Item.Size()
	}
	return row
}

// Marks are the highest ids given out. They outlive the rows that had them.
type Marks struct {
	Session SessionID       `cbor:"1,keyasint,omitempty"`
	Message envelope.ID     `cbor:"2,keyasint,omitempty"`
	Task    protocol.TaskID `cbor:"3,keyasint,omitempty"`
	Serial  uint64          `cbor:"4,keyasint,omitempty"`
}

// Raise lifts the marks to cover e.
func (m *Marks) Raise(e Event) {
	switch {
	case e.Session != nil:
		m.Session = max(m.Session, e.Session.ID)
	case e.Part != nil:
		m.Message = max(m.Message, e.Part.ID)
	case e.Task != nil:
		m.Task = max(m.Task, e.Task.ID)
	case e.Item != nil:
		m.Serial = max(m.Serial, e.Item.Serial)
	case e.Marks != nil:
		m.Task, m.Serial = max(m.Task, e.Marks.Task), max(m.Serial, e.Marks.Serial)
		m.Session, m.Message = max(m.Session, e.Marks.Session), max(m.Message, e.Marks.Message)
	}
}

// Never is the expiry of a part that has none.
const Never = math.MaxInt64

// Time returns a stored time. Zero and Never give the zero time.
func Time(nanos int64) time.Time {
	if nanos == 0 || nanos == Never {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}
