package record

import "github.com/relay/relay/envelope"

// Alert is something of which the person has yet to be notified. Its names are addresses as they were at the time.
type Alert struct {
	Serial  uint64 `cbor:"1,keyasint"`
	Event   string `cbor:"2,keyasint"`
	Session string `cbor:"3,keyasint"`
	At      int64  `cbor:"4,keyasint"`
	// Message is zero, and so are From and To, if the alert is about the session alone.
	Message  envelope.ID `cbor:"5,keyasint,omitempty"`
	From     string      `cbor:"6,keyasint,omitempty"`
	To       string      `cbor:"7,keyasint,omitempty"`
	Question bool        `cbor:"8,keyasint,omitempty"`
	Reserved bool        `cbor:"9,keyasint,omitempty"`
}
