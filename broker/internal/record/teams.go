package record

import (
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// Task is an entry in a task list.
type Task struct {
	ID protocol.TaskID `cbor:"1,keyasint"`
	// Group is the repository, or plain folder, whose list it is in.
	Group    uint64             `cbor:"2,keyasint"`
	Title    string             `cbor:"3,keyasint"`
	State    protocol.TaskState `cbor:"4,keyasint"`
	From     Party              `cbor:"5,keyasint"`
	FromKind envelope.Kind      `cbor:"6,keyasint"`
	Owner    Party              `cbor:"7,keyasint,omitzero"`
	After    []protocol.TaskID  `cbor:"8,keyasint,omitempty"`
	Result   string             `cbor:"9,keyasint,omitempty"`
	// Hop, Cause and Chain are where its author stood, as in a message.
	Hop       int         `cbor:"10,keyasint"`
	Cause     envelope.ID `cbor:"11,keyasint,omitempty"`
	Chain     envelope.ID `cbor:"12,keyasint,omitempty"`
	AddedAt   int64       `cbor:"13,keyasint"`
	ChangedAt int64       `cbor:"14,keyasint"`
	// AddKey and LastKey are the retry keys of its first and latest change.
	AddKey  string `cbor:"15,keyasint,omitempty"`
	LastKey string `cbor:"16,keyasint,omitempty"`
}
