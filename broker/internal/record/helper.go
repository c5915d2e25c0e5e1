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
	// Model is the one that was asked for, or "".
	Model   string  `cbor:"18,keyasint,omitempty"`
	Profile Profile `cbor:"19,keyasint,omitzero"`
	// Task is the one that it was started on, or 0.
	Task protocol.TaskID `cbor:"30,keyasint,omitempty"`
	// Template is the process whose variables it starts with. The person started that process, and no agent did.
	Template identity.Process `cbor:"20,keyasint,omitzero"`
	// Dialog says why it has waited for the person, from DialogAt on, before it could start.
	Dialog   string `cbor:"21,keyasint,omitempty"`
	DialogAt int64  `cbor:"22,keyasint,omitempty"`
	// Unconfirmed is set from the opening of its terminal until its agent is seen to have registered, and to wait for nothing.
	Unconfirmed bool `cbor:"23,keyasint,omitempty"`
	// Code and Why say why it never started.
	Code protocol.Code `cbor:"14,keyasint,omitempty"`
	Why  string        `cbor:"15,keyasint,omitempty"`
}

// Profile is one of the owner's profiles, as it was when a helper was requested.
// The values of its variables may be secrets, and so are not stored.
type Profile struct {
	Name string `cbor:"1,keyasint"`
	// Grants is what the person is shown, and Digest changes whenever the profile does.
	Grants string `cbor:"2,keyasint,omitempty"`
	Digest string `cbor:"3,keyasint"`
}
