package record

import "github.com/relay/relay/envelope"

// Warnings are the merge conflicts that a session's agent, with the start number Starts, has been told of.
type Warnings struct {
	Session SessionID `cbor:"1,keyasint"`
	Starts  int       `cbor:"2,keyasint,omitempty"`
	Told    []Warning `cbor:"3,keyasint,omitempty"`
}

// Warning is one conflict that an agent has been told of.
type Warning struct {
	// Key is a digest of the agent's worktree, the other one and the path.
	Key uint64 `cbor:"1,keyasint"`
	// Gone is set if the conflict has been resolved since, when the agent's count of prompts was Prompts.
	Gone    bool `cbor:"2,keyasint,omitempty"`
	Prompts int  `cbor:"3,keyasint,omitempty"`
	// Notice and Part name the text that told of it.
	Notice envelope.ID `cbor:"4,keyasint,omitempty"`
	Part   int         `cbor:"5,keyasint,omitempty"`
}
