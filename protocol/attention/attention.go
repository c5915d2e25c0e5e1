// Package attention defines the operations on the person's inbox, which lists what needs their attention.
package attention

import (
	"fmt"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// The operations on the person's inbox.
const (
	OpInbox protocol.Op[Request, Inbox] = "inbox"
	// OpSeen takes messages out of the inbox. Their questions stay.
	OpSeen protocol.Op[protocol.AckRequest, protocol.None] = "seen"
)

// Request lists the inbox. With an ID it lists only that message, with its whole text.
type Request struct {
	ID envelope.ID `json:"id,omitzero"`
}

// Need is a way in which the person is needed.
type Need string

// The needs. The first five are about a message, the next two about a session, and the last two about tasks.
const (
	NeedAnswer    Need = "question"
	NeedReading   Need = "message"
	NeedApproval  Need = "held"
	NeedHelper    Need = "spawn"
	NeedDecision  Need = "stopped"
	NeedAllowance Need = "allowance_spent"
	NeedInput     Need = "needs_input"
	NeedReview    Need = "review"
	NeedWorkers   Need = "stalled"
)

// Item is one thing that needs the person.
type Item struct {
	Need Need `json:"need"`
	// Session is the address of whoever needs the person, and Why says what for. Why has no sender's text.
	Session string    `json:"session"`
	Why     string    `json:"why"`
	Since   time.Time `json:"since"`
	// Message has the start of the text, and its Bytes say whether there is more.
	Message *envelope.Message `json:"message,omitzero"`
	// Task awaits review, and has the start of its texts. Worktree is one from which a stalled task list can be seen.
	Task     *protocol.Task `json:"task,omitzero"`
	Worktree string         `json:"worktree,omitzero"`
	// Needs is what an agent that needs input waits for, if its host has told. It is the agent's text.
	Needs string `json:"needs,omitzero"`
	// Attach is the shell command that shows the session's terminal, if relay started it.
	Attach string `json:"attach,omitzero"`
}

// Inbox lists what needs the person, oldest first. Count includes any for which Items has no room.
type Inbox struct {
	Items []Item `json:"items"`
	Count int    `json:"count"`
}

// Brief returns who needs the person and why, in one line that is not yet escaped.
func (i Item) Brief() string { return fmt.Sprintf("%s %s", i.Session, i.Why) }
