// Package record defines what the broker stores. Every change of state is an
// Event that carries a whole new row, so applying one twice does no harm.
//
// This is the store's format. A field keeps its number and meaning for good,
// and a row is never changed once an event holds it. Times are Unix nanoseconds.
package record

import (
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Event has exactly one field set.
type Event struct {
	Session *Session `cbor:"1,keyasint,omitempty"`
	Guard   *Guard   `cbor:"2,keyasint,omitempty"`
	Message *Message `cbor:"3,keyasint,omitempty"`
	// Text follows the first event of its message.
	Text *Text `cbor:"4,keyasint,omitempty"`
	Key  *Key  `cbor:"5,keyasint,omitempty"`
	// Forget removes a session with its guard and keys. DropKeys removes only the keys.
	Forget   SessionID       `cbor:"6,keyasint,omitempty"`
	DropKeys SessionID       `cbor:"7,keyasint,omitempty"`
	Marks    *Marks          `cbor:"8,keyasint,omitempty"`
	Task     *Task           `cbor:"9,keyasint,omitempty"`
	DropTask protocol.TaskID `cbor:"10,keyasint,omitempty"`
	// An Item that is Empty drops the one with its serial.
	Item    *Item    `cbor:"11,keyasint,omitempty"`
	Machine *Machine `cbor:"12,keyasint,omitempty"`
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
	case e.Message != nil:
		m.Message = max(m.Message, e.Message.ID)
	case e.Task != nil:
		m.Task = max(m.Task, e.Task.ID)
	case e.Item != nil:
		m.Serial = max(m.Serial, e.Item.Serial)
	case e.Marks != nil:
		m.Task, m.Serial = max(m.Task, e.Marks.Task), max(m.Serial, e.Marks.Serial)
		m.Session, m.Message = max(m.Session, e.Marks.Session), max(m.Message, e.Marks.Message)
	}
}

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
	// Gone is set while the worktree is missing. The session then has no address.
	Gone   bool   `cbor:"6,keyasint,omitempty"`
	Status string `cbor:"7,keyasint,omitempty"`
	// Inbound and Reach are empty where the settings decide.
	Inbound protocol.Inbound `cbor:"8,keyasint,omitempty"`
	Reach   protocol.Reach   `cbor:"9,keyasint,omitempty"`
	Agent   Agent            `cbor:"10,keyasint,omitzero"`
	Helper  *Helper          `cbor:"11,keyasint,omitempty"`
	// Notify lists the sessions that get a notice when this one next comes to rest.
	Notify []SessionID `cbor:"12,keyasint,omitempty"`
	// Boxed sessions are for whatever connects to Socket, which is empty once it is revoked.
	Boxed  bool   `cbor:"13,keyasint,omitempty"`
	Socket string `cbor:"14,keyasint,omitempty"`
	// Machine is set in a session that stands for an address on another one.
	Machine string `cbor:"15,keyasint,omitempty"`
}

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
	Gated bool   `cbor:"8,keyasint,omitempty"`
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
	// Sendbacks counts the times running that an idle gate has sent it back to work.
	Sendbacks int `cbor:"10,keyasint,omitempty"`
	// Judging is set while an idle gate runs, and Reply then has a helper's last words, so that a restart can take it up.
	Judging bool   `cbor:"11,keyasint,omitempty"`
	Reply   string `cbor:"12,keyasint,omitempty"`
}

// Party is one end of a message as it was at the time, since history outlives sessions.
type Party struct {
	ID   SessionID `cbor:"1,keyasint,omitempty"`
	Name string    `cbor:"2,keyasint,omitempty"`
	// Repo is the repository's name, if the session's name belongs to one.
	Repo string `cbor:"3,keyasint,omitempty"`
}

// Message is everything about a message but its text.
type Message struct {
	ID         envelope.ID    `cbor:"1,keyasint"`
	From       Party          `cbor:"2,keyasint"`
	To         Party          `cbor:"3,keyasint"`
	FromKind   envelope.Kind  `cbor:"4,keyasint"`
	FromFolder string         `cbor:"5,keyasint,omitempty"`
	Via        string         `cbor:"6,keyasint,omitempty"`
	State      envelope.State `cbor:"7,keyasint"`
	Hop        int            `cbor:"8,keyasint"`
	// Weight is the depth that delivery sets, or 0 to leave the depth alone. It
	// holds while the recipient's count of prompts is still Prompts.
	Weight  int `cbor:"9,keyasint,omitempty"`
	Prompts int `cbor:"10,keyasint,omitempty"`
	Bytes   int `cbor:"11,keyasint,omitempty"`
	Appends int `cbor:"12,keyasint,omitempty"`

	ReplyTo envelope.ID `cbor:"13,keyasint,omitempty"`
	Cause   envelope.ID `cbor:"14,keyasint,omitempty"`
	// Chain is the first message of the chain, or 0 in that message itself.
	Chain    envelope.ID `cbor:"15,keyasint,omitempty"`
	Answer   envelope.ID `cbor:"16,keyasint,omitempty"`
	Question bool        `cbor:"17,keyasint,omitempty"`
	// Open marks an unanswered question that is its pair's latest message.
	Open bool `cbor:"18,keyasint,omitempty"`
	// Direct marks an answer that went to a waiting asker, past an occupied slot.
	Direct bool `cbor:"19,keyasint,omitempty"`

	SentAt      int64 `cbor:"20,keyasint"`
	ExpiresAt   int64 `cbor:"21,keyasint,omitempty"`
	DeliveredAt int64 `cbor:"22,keyasint,omitempty"`
	AnsweredAt  int64 `cbor:"23,keyasint,omitempty"`
	EndedAt     int64 `cbor:"24,keyasint,omitempty"`

	Reason  protocol.Code `cbor:"25,keyasint,omitempty"`
	Repeats int           `cbor:"26,keyasint,omitempty"`
	// Tries counts failed readers. The message is not on offer before RetryAt.
	Tries   int    `cbor:"27,keyasint,omitempty"`
	RetryAt int64  `cbor:"28,keyasint,omitempty"`
	Rings   []Ring `cbor:"29,keyasint,omitempty"`

	// AnswerFrom and AnswerTo bound the first reply within the text of Answer, which it may share.
	AnswerFrom int `cbor:"30,keyasint,omitempty"`
	AnswerTo   int `cbor:"31,keyasint,omitempty"`
	// Answers lists the questions whose first reply is in this message.
	Answers []envelope.ID `cbor:"32,keyasint,omitempty"`
	// Owed marks an agent's unanswered question, until its asker is told not to count on an answer.
	Owed bool `cbor:"33,keyasint,omitempty"`

	// Origins are the messages on another machine whose text this one has.
	Origins []Origin `cbor:"34,keyasint,omitempty"`
	// A message for another machine may be held there, asked to be withdrawn, or given up as a question.
	FarHeld    bool `cbor:"35,keyasint,omitempty"`
	Cancelling bool `cbor:"36,keyasint,omitempty"`
	Lapsed     bool `cbor:"37,keyasint,omitempty"`
	// Parts are in order, and are kept until the whole text is accounted for.
	Parts []Part `cbor:"38,keyasint,omitempty"`

	Lease *Lease `cbor:"39,keyasint,omitempty"`
}

// Lease says who is reading a message, so that a restart gives it to nobody else.
type Lease struct {
	// Reader is zero for a reader in a container, whose processes cannot be seen.
	Reader identity.Process `cbor:"1,keyasint,omitzero"`
	// Call is the number of the request that took the lease.
	Call uint64 `cbor:"2,keyasint,omitempty"`
	// Renew is set if the reader has undertaken to renew it.
	Renew bool `cbor:"3,keyasint,omitempty"`
}

// Live reports whether the rules still need the message, so that it stays in
// memory and is never trimmed.
func (m *Message) Live() bool { return m.State.Pending() || m.Open || m.Owed }

// Root returns the first message of m's chain.
func (m *Message) Root() envelope.ID {
	if m.Chain != 0 {
		return m.Chain
	}
	return m.ID
}

// Involves reports whether the session sent m, or is its recipient and may see it.
func (m *Message) Involves(id SessionID) bool {
	return m.From.ID == id || m.To.ID == id && (m.State == envelope.Queued || m.State.Read())
}

// Ring is one attempt to wake a message's recipient.
type Ring struct {
	At      int64  `cbor:"1,keyasint"`
	Outcome string `cbor:"2,keyasint"`
}

// Text is the whole text of a message.
type Text struct {
	ID   envelope.ID `cbor:"1,keyasint"`
	Text string      `cbor:"2,keyasint"`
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
	Appended bool        `cbor:"9,keyasint,omitempty"`
	Replaces envelope.ID `cbor:"10,keyasint,omitempty"`
}

// Entry is a message from history with its text.
type Entry struct {
	*Message
	Text string
}
