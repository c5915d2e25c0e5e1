package record

import (
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Helper says how an agent's session came to be started by another.
type Helper struct {
	Session SessionID `cbor:"17,keyasint"`
	Parent  SessionID `cbor:"1,keyasint"`
	// Lead is the agent at the top of its line of parents, whose allowance it spends.
	Lead  SessionID            `cbor:"16,keyasint,omitempty"`
	Stage protocol.HelperStage `cbor:"2,keyasint"`
	Host  protocol.Host        `cbor:"3,keyasint"`
	// Origin is the worktree that it starts from, and Fork takes its uncommitted changes too.
	Origin identity.Place `cbor:"4,keyasint"`
	Fork   bool           `cbor:"5,keyasint,omitempty"`
	// Branch also names the new worktree's folder, which is at Path.
	Branch string `cbor:"6,keyasint"`
	Path   string `cbor:"7,keyasint"`
	// Prompt is the parent's question. If Blank, it only stands for the request.
	Prompt  envelope.ID `cbor:"8,keyasint,omitempty"`
	Blank   bool        `cbor:"9,keyasint,omitempty"`
	ByAgent bool        `cbor:"10,keyasint,omitempty"`
	Key     string      `cbor:"11,keyasint,omitempty"`
	// Pane is the program in its terminal, and Attach the command that shows that.
	Pane   identity.Process `cbor:"12,keyasint,omitzero"`
	Attach string           `cbor:"13,keyasint,omitempty"`
	// Code and Why say why it never started.
	Code protocol.Code `cbor:"14,keyasint,omitempty"`
	Why  string        `cbor:"15,keyasint,omitempty"`
}
