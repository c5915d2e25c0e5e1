package record

import "github.com/relay/relay/protocol"

// Contacts is the one row that says when each host last reached the broker.
type Contacts struct {
	Hosts []Contact `cbor:"1,keyasint,omitempty"`
}

// Contact has the last times at which one host came through its hooks and through MCP. Zero is never.
type Contact struct {
	Host protocol.Host `cbor:"1,keyasint"`
	Hook int64         `cbor:"2,keyasint,omitempty"`
	MCP  int64         `cbor:"3,keyasint,omitempty"`
}
