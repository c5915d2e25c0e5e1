package sim

import (
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/linking"
)

// This file has what crosses between a broker and the world around it.

// surroundings answers what a real broker would ask the disk and the hub.
type surroundings interface {
	// Locate returns the worktree or plain folder at dir, or the zero place.
	Locate(dir string) identity.Place
	// Survey lists the worktrees of the repository that a place belongs to.
	Survey(identity.Place) *identity.Survey
	// Clashes returns the merge conflicts, by pair, and whether the story has spoken of any.
	Clashes() ([]clash, bool)
	// Uncheckable returns the worktrees that a check for conflicts cannot look at.
	Uncheckable() []uint64
	// CheckMachine refuses a name that the hub does not know.
	CheckMachine(name string) error
	// OtherMachines returns what the other linked brokers publish.
	OtherMachines() []linking.Machine
}

// A clash is a path on which two worktrees conflict.
type clash struct {
	A, B identity.Place
	Path string
}

// A peer is what a broker can find out about the other end of a connection.
type peer struct {
	// Ancestry is the calling process and then its ancestors.
	Ancestry []identity.Process
	// Program is the agent that a report on this connection is about, if its host can be recognized.
	Program program
	// Container names the socket that was used, if that was a container's.
	Container string
}

// A program is a running agent.
type program struct {
	Process identity.Process
	// Shared is set if the process hosts several conversations, and OneShot if it is a script's run.
	Shared, OneShot bool
}

// effects is what a broker has stored, and what it wants done.
type effects struct {
	Stored   []stored
	Rings    []ring
	Notices  []notice
	Gates    []gate
	Launches []launch
	// Checks has, for each check for conflicts, the worktrees that it was told have changed.
	Checks [][]identity.Place
	// Lookups each hand the broker a row that was read from history earlier.
	Lookups []func()
}

// stored is the state in which a message or a task was written.
type stored struct{ ID, State string }

type ring struct {
	Process      identity.Process
	Conversation string
	Unread       int
	Finish       func(error)
}

type notice struct{ Event, Session, ID string }

type gate struct {
	Event, Session, Worktree string
	Task                     *protocol.Task
	Finish                   func(verdict)
}

// A verdict is how a gate ended. Text is the reason for a refusal, or else a warning.
type verdict struct {
	Refused, TimedOut bool
	Text              string
}

type launch struct {
	Name, Path string
	Host       protocol.Host
	Origin     identity.Place
	Fork       bool
	// Finish takes the helper's process once its worktree is at Path, or the failure.
	Finish func(identity.Process, error)
}
