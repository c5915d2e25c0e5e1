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
	// AddKey and LastKey are the retry keys of its first and latest change, and Keys those of a few before the latest.
	AddKey  string   `cbor:"15,keyasint,omitempty"`
	LastKey string   `cbor:"16,keyasint,omitempty"`
	Keys    []string `cbor:"17,keyasint,omitempty"`

	// To is the only session that may claim it, if it is assigned.
	To     Party `cbor:"18,keyasint,omitzero"`
	Hold   bool  `cbor:"19,keyasint,omitempty"`
	Review bool  `cbor:"20,keyasint,omitempty"`
	// EditedBy wrote the title, if its author did not.
	EditedBy Party `cbor:"21,keyasint,omitzero"`
	Work     Work  `cbor:"22,keyasint,omitzero"`
	// Note is why NoteFrom last sent it back.
	Note     string `cbor:"23,keyasint,omitempty"`
	NoteFrom Party  `cbor:"24,keyasint,omitzero"`
	// Offered lists the sessions that have been told that it is ready.
	Offered []SessionID `cbor:"25,keyasint,omitempty"`
	// Stranded is set once its author has been told that its assignee is gone.
	Stranded bool `cbor:"26,keyasint,omitempty"`
}

// Bytes returns the size of its texts.
func (t *Task) Bytes() int { return len(t.Title) + len(t.Result) + len(t.Note) }

// Open reports whether t, which may be nil, has yet to be completed.
func (t *Task) Open() bool { return t != nil && t.State != protocol.TaskCompleted }

// Work is the state of a worktree when a task was done there. Commit is empty if git did not say.
type Work struct {
	Branch      string `cbor:"1,keyasint,omitempty"`
	Commit      string `cbor:"2,keyasint,omitempty"`
	Uncommitted bool   `cbor:"3,keyasint,omitempty"`
}

// Seeker is an agent whose last claim found nothing. With a Since of zero, it no longer is one.
type Seeker struct {
	Session SessionID `cbor:"1,keyasint"`
	Since   int64     `cbor:"2,keyasint,omitempty"`
}
