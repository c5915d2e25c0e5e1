package hosts

// Runner runs a host's own program with some arguments, and returns all that it printed, without colours.
// The program gets the user's environment and folder, no input, and a time limit.
type Runner func(args ...string) (output string, err error)

// Answer is one thing that a host says of relay when doctor asks what it has loaded.
type Answer struct {
	Outcome Outcome
	// Detail is a sentence for the user, and Fix says what to do unless the outcome is Loaded.
	Detail, Fix string
}

// Outcome is what an answer means for relay.
type Outcome int

// The outcomes.
const (
	// Unclear is for a host that did not say, or that waits for a step of the user's.
	Unclear Outcome = iota
	// Loaded is for a part of relay that the host has loaded, and Ignored for one that it has not.
	Loaded
	Ignored
)
