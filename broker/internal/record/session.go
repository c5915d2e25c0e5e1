package record

import (
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// SessionID identifies a session whatever its name. Ids are never reused.
type SessionID uint64

// Session is the part of a session that seldom changes.
type Session struct {
	ID   SessionID `cbor:"1,keyasint"`
	Name string    `cbor:"2,keyasint"`
	// Chosen names are machine-wide. The others belong to the repository.
	Chosen bool           `cbor:"3,keyasint,omitempty"`
	Kind   envelope.Kind  `cbor:"4,keyasint"`
	Place  identity.Place `cbor:"5,keyasint"`
	// A session has no address while its worktree is missing (Gone), or has yet to be made (Reserved).
	Gone     bool   `cbor:"6,keyasint,omitempty"`
	Reserved bool   `cbor:"16,keyasint,omitempty"`
	Status   string `cbor:"7,keyasint,omitempty"`
	// Unclaimed marks the mailbox of a worktree that has no session yet. Nobody can call as it, and it keeps nobody from its name.
	Unclaimed bool `cbor:"19,keyasint,omitempty"`
	// Inbound and Reach are empty where the settings decide.
	Inbound protocol.Inbound `cbor:"8,keyasint,omitempty"`
	Reach   protocol.Reach   `cbor:"9,keyasint,omitempty"`
	Agent   Agent            `cbor:"10,keyasint,omitzero"`
	// Isolated is set if the broker cannot see its processes or files, and it is not to see the broker's.
	Isolated bool `cbor:"13,keyasint,omitempty"`
	// Machine is set in a session that stands for an address on another machine.
	Machine string `cbor:"15,keyasint,omitempty"`
	// ReachOf has the reach that applies while Reach is empty, and Payer the allowance that it spends.
	ReachOf SessionID `cbor:"17,keyasint,omitempty"`
	Payer   SessionID `cbor:"18,keyasint,omitempty"`

	sessionFormat1
}

// Listed reports whether the session has an address.
func (s *Session) Listed() bool { return !s.Gone && !s.Reserved }

// Agent is the program that holds an agent's session, or last held it.
type Agent struct {
	Host    protocol.Host         `cbor:"1,keyasint,omitempty"`
	State   protocol.SessionState `cbor:"2,keyasint,omitempty"`
	Process identity.Process      `cbor:"3,keyasint,omitzero"`
	// Shared is set when the process hosts several conversations.
	Shared       bool   `cbor:"4,keyasint,omitempty"`
	Conversation string `cbor:"5,keyasint,omitempty"`
	// Hooks is set once a hook has reported, so that prompts can be told.
	Hooks bool `cbor:"6,keyasint,omitempty"`
	// Inbox is where the doorbell rings. Without one, only a hook can carry it.
	Inbox string `cbor:"7,keyasint,omitempty"`
	// HoldsRings is set while the host keeps each doorbell for its user's approval.
	HoldsRings bool `cbor:"8,keyasint,omitempty"`
	// Timers are digests of the agent's scheduled prompts.
	Timers []uint64 `cbor:"9,keyasint,omitempty"`
	// Home is the worktree that the name was derived from.
	Home uint64 `cbor:"10,keyasint,omitempty"`
	// Starts counts fresh starts, as opposed to resumed conversations.
	Starts int `cbor:"11,keyasint,omitempty"`
	// Launcher is set while Process is only an MCP server: it is what started that.
	Launcher identity.Process `cbor:"12,keyasint,omitzero"`
	// OneShot is set for a run that no person sits at, such as a script's.
	OneShot bool `cbor:"13,keyasint,omitempty"`
	// Since is when State last changed. It is zero if the agent has never run, and in older rows.
	Since int64 `cbor:"14,keyasint,omitempty"`
	// RingsBetweenTurns is set if Inbox serves only to begin a turn, of which no hook then tells.
	RingsBetweenTurns bool `cbor:"18,keyasint,omitempty"`
}

// Guard is the part of a session that changes with its traffic.
type Guard struct {
	Session SessionID `cbor:"1,keyasint"`
	Depth   int       `cbor:"2,keyasint,omitempty"`
	DepthAt int64     `cbor:"3,keyasint,omitempty"`
	// Cause is the message that set the depth, and Chain the first of its chain.
	Cause envelope.ID `cbor:"4,keyasint,omitempty"`
	Chain envelope.ID `cbor:"5,keyasint,omitempty"`
	// Prompts counts a person's prompts and the owner's resumes.
	Prompts int `cbor:"6,keyasint,omitempty"`
	// Spent is the allowance used, as of the agent's start number Starts.
	Spent    int   `cbor:"7,keyasint,omitempty"`
	Starts   int   `cbor:"8,keyasint,omitempty"`
	ActiveAt int64 `cbor:"9,keyasint,omitempty"`
	// Asker is the agent whose question set the depth, if one did.
	Asker SessionID `cbor:"20,keyasint,omitempty"`
	// SpentAt is when the allowance ran out, and Appealed lists the sessions that have asked the person since.
	SpentAt  int64       `cbor:"21,keyasint,omitempty"`
	Appealed []SessionID `cbor:"22,keyasint,omitempty"`
	// Talks are its latest conversations with agents that have a higher id.
	Talks []Talk `cbor:"23,keyasint,omitempty"`

	guardFormat1
}

// Talk is the questions and answers that two agents have traded.
type Talk struct {
	Peer SessionID `cbor:"1,keyasint"`
	// Prompts is the sum of both agents' prompts. The talk is over once that has changed.
	Prompts int `cbor:"2,keyasint,omitempty"`
	// Rounds counts the times that one of them has asked back.
	Rounds int `cbor:"3,keyasint,omitempty"`
	// Last is the latest answer, and Chain the first message of its chain.
	Last  envelope.ID `cbor:"4,keyasint,omitempty"`
	Chain envelope.ID `cbor:"5,keyasint,omitempty"`
}

// Turn is what is to happen when a session stops working.
type Turn struct {
	Session SessionID `cbor:"1,keyasint"`
	// Notify lists the sessions that then get a notice.
	Notify []SessionID `cbor:"2,keyasint,omitempty"`
	// Sendbacks counts the times running that an idle gate has sent it back to work.
	Sendbacks int `cbor:"3,keyasint,omitempty"`
	// Judging is set while an idle gate runs. Reply then has the turn's last words, if they may answer a question.
	Judging bool   `cbor:"4,keyasint,omitempty"`
	Reply   string `cbor:"5,keyasint,omitempty"`
}

// Container is a session's own socket. Socket is empty once it is revoked.
type Container struct {
	Session SessionID `cbor:"1,keyasint"`
	Socket  string    `cbor:"2,keyasint,omitempty"`
}

// KeysPerSender is how many retry keys a sender has. A key takes the place of
// the one whose Serial is that much lower.
const KeysPerSender = 1024

// Key remembers an accepted send, so that a retry gets the same receipt.
type Key struct {
	From   SessionID `cbor:"1,keyasint"`
	Serial uint64    `cbor:"2,keyasint"`
	Key    string    `cbor:"3,keyasint"`
	To     SessionID `cbor:"4,keyasint"`
	// Address is the recipient as it was spelled and where, which may later mean another session.
	Address  string      `cbor:"5,keyasint,omitempty"`
	Checksum uint32      `cbor:"6,keyasint"`
	At       int64       `cbor:"7,keyasint"`
	Message  envelope.ID `cbor:"8,keyasint"`
	Part     int         `cbor:"11,keyasint,omitempty"`
	Appended bool        `cbor:"9,keyasint,omitempty"`
	Replaces envelope.ID `cbor:"10,keyasint,omitempty"`
}
