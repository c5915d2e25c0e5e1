package call

import (
	"slices"

	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// Facts are what has been found out for a call, off the loop.
type Facts struct {
	directory.Look
	// History is what the store said of the messages that the call concerns.
	History []Recalled
	// Foreground is set, for a call that claims to be typed, if its process leads the foreground job of a terminal.
	Foreground bool
	// Verdicts are what the call's gates said, in the order in which they were asked for.
	Verdicts []Verdict
	// Work is what git said of the worktree in which a task was done.
	Work *record.Work
	// Check is what came of looking into the call's helper or machine.
	Check *Check
}

// Recalled is a message as history had it after AsOf changes, or more. Parts is empty if history has none.
type Recalled struct {
	ID    envelope.ID
	Parts record.Message
	AsOf  uint64
}

// Check is the outcome of looking into something. Refusal is nil if all is well.
type Check struct{ Refusal error }

// Needs lists the facts that a call lacks. It is not decided until it has them.
type Needs struct {
	Surveys []directory.Wanted
	History []envelope.ID
	// Gate is to be run, for a Verdict.
	Gate *Gate
	// Worktree is the path of one whose Work is wanted.
	Worktree string
	// Helper is to be checked against its repository, and Machine looked up at the hub, for a Check.
	Helper  *record.Helper
	Machine string
}

// None reports whether nothing is lacking.
func (n Needs) None() bool {
	return len(n.Surveys) == 0 && len(n.History) == 0 && n.Gate == nil && n.Worktree == "" && n.Helper == nil && n.Machine == ""
}

// AddSurvey adds a thorough survey, in the place of any earlier one of its group.
func (f *Facts) AddSurvey(survey *identity.Survey) {
	f.Surveys = slices.DeleteFunc(f.Surveys, func(old directory.Survey) bool { return old.Group == survey.Group })
	f.Surveys = append(f.Surveys, directory.Survey{Survey: survey, Thorough: true})
}

// Gate asks for the owner's command for an event to be run, if the repository has one.
// As JSON it is that command's input.
type Gate struct {
	Event    config.GateEvent `json:"event"`
	Session  string           `json:"session"`
	Worktree string           `json:"worktree"`
	Task     *protocol.Task   `json:"task,omitzero"`
	Group    uint64           `json:"-"`
}

// NewGate returns the gate for an event of a session at a place.
func NewGate(event config.GateEvent, x *directory.Session, place identity.Place) *Gate {
	if x.Isolated {
		place.Path = "" // Its files may be its own work, which must not run outside its isolation.
	}
	return &Gate{Event: event, Session: x.Name, Worktree: place.Path, Group: place.Group()}
}

// Verdict is what a gate said. Text is a refusal's reason, or else a warning.
type Verdict struct {
	Refused bool
	// TimedOut is set when it said nothing in time.
	TimedOut bool
	Text     string
}
