package record

import (
	"cmp"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Party is one end of a message as it was at the time, since history outlives sessions.
type Party struct {
	ID   SessionID `cbor:"1,keyasint,omitempty"`
	Name string    `cbor:"2,keyasint,omitempty"`
	// Repo is the repository's name, if the session's name belongs to one.
	Repo string `cbor:"3,keyasint,omitempty"`
}

// Part is everything about one send but its text. A message is its first part,
// and one more for each text that joined it while it was unread.
type Part struct {
	ID    envelope.ID `cbor:"1,keyasint"`
	Index int         `cbor:"40,keyasint,omitempty"`
	// Extra counts further texts within this part. Only format 1 stored several in one row.
	Extra int `cbor:"12,keyasint,omitempty"`
	// The text has Bytes, and begins at Offset when the message's texts are joined with newlines.
	Bytes  int `cbor:"11,keyasint,omitempty"`
	Offset int `cbor:"41,keyasint,omitempty"`

	From Party `cbor:"2,keyasint"`
	To   Party `cbor:"3,keyasint"`
	// FirstTo is the session that it was sent to, if it has passed to another since.
	FirstTo    SessionID      `cbor:"49,keyasint,omitempty"`
	FromKind   envelope.Kind  `cbor:"4,keyasint"`
	FromFolder string         `cbor:"5,keyasint,omitempty"`
	Via        string         `cbor:"6,keyasint,omitempty"`
	State      envelope.State `cbor:"7,keyasint"`
	// Reason is the code of a refusal, and Repeats how often that recurred.
	Reason  protocol.Code `cbor:"25,keyasint,omitempty"`
	Repeats int           `cbor:"26,keyasint,omitempty"`
	// Kept is set while a part that a limit stopped waits for the person. ApprovedAs is the message that then carried its text.
	Kept       bool        `cbor:"44,keyasint,omitempty"`
	ApprovedAs envelope.ID `cbor:"45,keyasint,omitempty"`
	// MovedTo is set if the part ended otherwise than its message, and is in history under that id.
	MovedTo envelope.ID `cbor:"42,keyasint,omitempty"`

	// Quiet is set if the part wakes nobody. It is handed over when its recipient next reads.
	Quiet bool `cbor:"48,keyasint,omitempty"`

	// Audience is set in a message that is for many sessions. Each gets a copy, which names that Original.
	Audience *Audience `cbor:"50,keyasint,omitempty"`
	Original Original  `cbor:"51,keyasint,omitzero"`

	Hop int `cbor:"8,keyasint"`
	// Weight is the depth that delivery sets, or 0 to leave the depth alone. It
	// holds while the recipient's count of prompts is still Prompts.
	Weight  int         `cbor:"9,keyasint,omitempty"`
	Prompts int         `cbor:"10,keyasint,omitempty"`
	Cause   envelope.ID `cbor:"14,keyasint,omitempty"`
	// Chain is the first message of the chain, or 0 in that message itself.
	Chain envelope.ID `cbor:"15,keyasint,omitempty"`

	ReplyTo envelope.ID `cbor:"13,keyasint,omitempty"`
	// Answers lists the questions to which this is the first reply.
	Answers  []envelope.ID `cbor:"32,keyasint,omitempty"`
	Question bool          `cbor:"17,keyasint,omitempty"`
	// Answer and AnswerPart name the first reply to this part.
	Answer     envelope.ID `cbor:"16,keyasint,omitempty"`
	AnswerPart int         `cbor:"43,keyasint,omitempty"`
	// Open marks an unanswered question in its pair's latest message.
	Open bool `cbor:"18,keyasint,omitempty"`
	// Owed marks an agent's unanswered question, until its asker is told not to count on an answer.
	Owed bool `cbor:"33,keyasint,omitempty"`
	// QuestionStopped is the limit that stopped the question which this answer also asked.
	QuestionStopped protocol.Code `cbor:"46,keyasint,omitempty"`
	// Instead is the latest message that the agent wrote to the asker while it owed this answer.
	Instead Instead `cbor:"47,keyasint,omitzero"`

	SentAt      int64 `cbor:"20,keyasint"`
	ExpiresAt   int64 `cbor:"21,keyasint,omitempty"`
	DeliveredAt int64 `cbor:"22,keyasint,omitempty"`
	AnsweredAt  int64 `cbor:"23,keyasint,omitempty"`
	EndedAt     int64 `cbor:"24,keyasint,omitempty"`

	Handling
	Transit
	partFormat1
}

// Audience is the agents of a group, and Copies says which of them have been given a message.
type Audience struct {
	Group  uint64 `cbor:"1,keyasint"`
	Copies []Copy `cbor:"2,keyasint,omitempty"`
}

// Copy is one session's copy of a message. It was for the agent with the start number Starts.
type Copy struct {
	To     Party       `cbor:"1,keyasint"`
	Starts int         `cbor:"2,keyasint,omitempty"`
	ID     envelope.ID `cbor:"3,keyasint"`
	// Read stays set when a later agent of the session gets a copy.
	Read bool `cbor:"4,keyasint,omitempty"`
}

// Original names the message of which another is a copy.
type Original struct {
	ID     envelope.ID `cbor:"1,keyasint,omitempty"`
	SentAt int64       `cbor:"2,keyasint,omitempty"`
}

// Instead is a message that may have been meant as an answer. Stopped is the limit that stopped it, if one did.
type Instead struct {
	ID      envelope.ID   `cbor:"1,keyasint,omitempty"`
	Stopped protocol.Code `cbor:"2,keyasint,omitempty"`
}

// Handling is about a message as a whole, so only its first part has it.
type Handling struct {
	// Direct marks a message that takes no slot: an answer that went to a waiting asker past an occupied one, or a copy.
	Direct bool   `cbor:"19,keyasint,omitempty"`
	Lease  *Lease `cbor:"39,keyasint,omitempty"`
	// Tries counts failed readers. The message is not on offer before RetryAt.
	Tries   int    `cbor:"27,keyasint,omitempty"`
	RetryAt int64  `cbor:"28,keyasint,omitempty"`
	Rings   []Ring `cbor:"29,keyasint,omitempty"`
}

// Lease says who is reading a message, so that a restart gives it to nobody else.
type Lease struct {
	// Reader is zero for an isolated reader, whose processes cannot be seen.
	Reader identity.Process `cbor:"1,keyasint,omitzero"`
	// Call is the number of the request that took the lease.
	Call uint64 `cbor:"2,keyasint,omitempty"`
	// Renew is set if the reader has undertaken to renew it.
	Renew bool `cbor:"3,keyasint,omitempty"`
	// Through is the Mark of the last part that the reader was given.
	Through int `cbor:"4,keyasint,omitempty"`
}

// Ring is one attempt to wake a message's recipient.
type Ring struct {
	At      int64  `cbor:"1,keyasint"`
	Outcome string `cbor:"2,keyasint"`
}

// Text is the text of a part.
type Text struct {
	ID    envelope.ID `cbor:"1,keyasint"`
	Index int         `cbor:"3,keyasint,omitempty"`
	Text  string      `cbor:"2,keyasint"`
}

// Live reports whether the rules still need the part. Its message then stays in memory, and is never trimmed.
func (p *Part) Live() bool { return p.State.Pending() || p.Open || p.Owed || p.Kept }

// Mark counts the texts of the message that come before this part's last.
// A reader acknowledges with it, to say how much it has seen.
func (p *Part) Mark() int { return p.Index + p.Extra }

// Root returns the first message of the part's chain.
func (p *Part) Root() envelope.ID { return cmp.Or(p.Chain, p.ID) }

// Received reports whether the part's recipient may see it.
func (p *Part) Received() bool { return p.State == envelope.Queued || p.State.Read() }

// Unanswered reports whether the part is a question that has had no reply.
func (p *Part) Unanswered() bool { return p.Question && p.Answer == 0 }

// Conclude gives the part its outcome: Delivered, or a state in which it ends unread.
func (p *Part) Conclude(state envelope.State, at int64) {
	p.State = state
	if !state.Read() {
		p.EndedAt, p.Open, p.Owed = at, false, false
		return
	}
	p.DeliveredAt, p.EndedAt = at, 0
	if p.Answer != 0 {
		p.State = envelope.Answered
	}
}
