// Package envelope defines a relay message: its id, its states, the rules for
// its text, and the frame in which people and models see it. It does no I/O.
package envelope

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ID names a message, as in "m42". Ids rise with time and are never reused.
// The zero ID is no message.
type ID uint64

// ParseID reads an id as relay prints it.
func ParseID(s string) (ID, error) {
	digits, ok := strings.CutPrefix(strings.ToLower(s), "m")
	n, err := strconv.ParseUint(digits, 10, 64)
	if !ok || err != nil || n == 0 {
		return 0, fmt.Errorf("%q is not a message id such as m42", s)
	}
	return ID(n), nil
}

func (id ID) String() string { return "m" + strconv.FormatUint(uint64(id), 10) }

// MarshalText implements [encoding.TextMarshaler].
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ID) UnmarshalText(b []byte) (err error) {
	*id, err = ParseID(string(b))
	return err
}

// Kind says what stands behind a session.
type Kind string

// The kinds of session. Relay is no session, and sends only its own notices.
const (
	Agent      Kind = "agent"
	Shell      Kind = "shell"
	PersonKind Kind = "person"
	Relay      Kind = "relay"
)

// User is the person's address, and the name on what the person has typed.
const User = "user"

// All is the address of an announcement: every agent in its sender's repository, now or later.
const All = "@all"

// State is where a message is in its life.
type State string

// A message starts as Queued or Held, or is Refused. It goes on to Delivered
// and perhaps Answered, or ends unread in one of the other states.
const (
	Queued    State = "queued"
	Held      State = "held"
	Delivered State = "delivered"
	Answered  State = "answered"
	Expired   State = "expired"
	Cancelled State = "cancelled"
	Replaced  State = "replaced"
	Denied    State = "denied"
	Failed    State = "failed"
	Refused   State = "refused"
)

// Pending reports whether the message may still be read.
func (s State) Pending() bool { return s == Queued || s == Held }

// Read reports whether a reader wrote the text out.
func (s State) Read() bool { return s == Delivered || s == Answered }

// Message is a message as one caller sees it. From and To are addresses that
// work from where that caller stands.
type Message struct {
	ID       ID        `json:"id"`
	From     string    `json:"from"`
	FromKind Kind      `json:"from_kind"`
	To       string    `json:"to"`
	Text     string    `json:"text"`
	Hop      int       `json:"hop"`
	State    State     `json:"state"`
	SentAt   time.Time `json:"sent_at"`
	ReplyTo  ID        `json:"reply_to,omitzero"`
	// MaxHops is the limit on Hop. It is set if reading the message puts its reader at that hop.
	MaxHops int `json:"max_hops,omitzero"`
	// Via is the label that a script running under an agent gave itself.
	Via string `json:"via,omitzero"`
	// FromWorktree is the name of the sender's folder.
	FromWorktree string `json:"from_worktree,omitzero"`
	// Question is set when the sender expects a reply.
	Question bool `json:"question,omitzero"`
	// Quiet is set if the message wakes nobody.
	Quiet bool `json:"quiet,omitzero"`
	// Announcement is set in an announcement, and in each agent's copy, to the id of the former. That lists its readers in ReadBy.
	Announcement ID       `json:"announcement,omitzero"`
	ReadBy       []string `json:"read_by,omitzero"`
	// Questions counts those that have no answer, if several joined. Each reply answers the next.
	Questions int `json:"questions,omitzero"`
	// QuestionStopped is set in an answer that also asked. It is the code of the limit that stopped its question.
	QuestionStopped string `json:"question_stopped,omitzero"`
	// Appends counts the texts that joined this message while it was unread.
	Appends int `json:"appends,omitzero"`
	// Bytes is the length of the whole text, of which lists carry only the start.
	Bytes int `json:"bytes,omitzero"`
	// Cause is the message whose delivery led to this one.
	Cause ID `json:"cause,omitzero"`
	// Answers lists the questions that this message answers: several, if answers joined it.
	Answers []ID `json:"answers,omitzero"`
	// Answer is the first reply.
	Answer      ID        `json:"answer,omitzero"`
	DeliveredAt time.Time `json:"delivered_at,omitzero"`
	AnsweredAt  time.Time `json:"answered_at,omitzero"`
	// EndedAt is when an unread message ended, or a refusal last recurred.
	EndedAt   time.Time `json:"ended_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Waiting says why a pending message has not been read yet.
	Waiting string `json:"waiting,omitzero"`
	// Spawn is set in a helper's prompt. It is the helper's host.
	Spawn string `json:"spawn,omitzero"`
	// Machine is set in another machine's queues, where ID is that machine's and there is no text.
	// Stale says that it has not been heard from lately.
	Machine string `json:"machine,omitzero"`
	Stale   bool   `json:"stale,omitzero"`
	// Reason is the error code of a refusal, and Repeats how often it recurred.
	Reason  string `json:"reason,omitzero"`
	Repeats int    `json:"repeats,omitzero"`
	// Kept is set while a stopped message waits in the person's inbox. ApprovedAs is the message that then delivered its text.
	Kept       bool `json:"kept,omitzero"`
	ApprovedAs ID   `json:"approved_as,omitzero"`
	// Tries counts the readers that reported a failure to handle the message.
	Tries int    `json:"tries,omitzero"`
	Rings []Ring `json:"rings,omitzero"`
}

// Ring is one attempt to wake the recipient.
type Ring struct {
	At      time.Time `json:"at"`
	Outcome string    `json:"outcome"`
}
