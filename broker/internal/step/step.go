// Package step is what the packages of rules share: the time, the events that
// are to be stored, timers, and the order in which consequences are worked off.
//
// It knows no rule. It has no clock and does no I/O, and one goroutine owns it.
package step

import (
	"time"

	"github.com/relay/relay/broker/internal/record"
)

// Runner runs one step after another. A step is one input, and all that follows from it.
type Runner struct {
	// Applied is raised for each event, live and at replay alike. A package
	// changes its stored state there and nowhere else.
	Applied Signal[record.Event]
	// Started is raised once, after the stored events have been replayed.
	Started Signal[struct{}]

	now    time.Time
	marks  record.Marks
	events []record.Event
	bytes  int
	timers timers
	agenda [phases][]func()
	// touches counts the changes that a list of sessions or tasks could show.
	touches uint64
}

// Phase orders the consequences of a step. All work of an earlier phase comes first.
type Phase int

// Askers come before Mailboxes, so that an answer goes to the caller that waits for it.
// So do Tasks, so that a session that is about to be offered one does not count as done.
// Mailboxes come before Senders, so that a reader takes each message before the next send meets it.
const (
	Askers Phase = iota
	Tasks
	Mailboxes
	Senders
	phases
)

// New returns a runner whose time has not begun.
func New() *Runner { return &Runner{now: time.Unix(0, 0), timers: newTimers()} }

// Run moves time to now, fires the timers that are due, runs do, and then everything that follows.
func (r *Runner) Run(now time.Time, do func()) {
	r.now = now
	// Settling only after the last timer keeps a reader from getting a message that has also expired.
	for t := r.timers.due(r.Nanos()); t != nil; t = r.timers.due(r.Nanos()) {
		t.fire()
	}
	r.Settle()
	do()
	r.Settle()
}

// Now returns the time of this step.
func (r *Runner) Now() time.Time { return r.now }

// Nanos returns Now as it is stored.
func (r *Runner) Nanos() int64 { return r.now.UnixNano() }

// Since returns how long ago a stored time was.
func (r *Runner) Since(nanos int64) time.Duration { return time.Duration(r.Nanos() - nanos) }

// Marks returns the highest ids that have been given out.
func (r *Runner) Marks() record.Marks { return r.marks }

// Replay applies an event that is stored already.
func (r *Runner) Replay(e record.Event) {
	r.marks.Raise(e)
	r.Applied.Raise(e)
}

// Emit applies an event, and keeps it for the store.
func (r *Runner) Emit(e record.Event) {
	r.events, r.bytes = append(r.events, e), r.bytes+e.Size()
	r.Replay(e)
}

// EventBytes returns the rough size of the events that have not been taken.
func (r *Runner) EventBytes() int { return r.bytes }

// TakeEvents returns the events since the last call.
func (r *Runner) TakeEvents() []record.Event {
	r.bytes = 0
	return Take(&r.events)
}

// Touch notes that a list of sessions or tasks may look different now.
func (r *Runner) Touch() { r.touches++ }

// Touches counts the calls of Touch.
func (r *Runner) Touches() uint64 { return r.touches }

// Later has work done in this step, once the current decision is complete.
func (r *Runner) Later(phase Phase, work func()) { r.agenda[phase] = append(r.agenda[phase], work) }

// Settle does the work that Later was given, and whatever that brings.
func (r *Runner) Settle() {
	for phase := Askers; phase < phases; {
		queue := r.agenda[phase]
		if len(queue) == 0 {
			phase++
			continue
		}
		work := queue[0]
		queue[0], r.agenda[phase] = nil, queue[1:]
		work()
		phase = Askers
	}
}

// Take empties a list, and returns what it had.
func Take[T any](list *[]T) []T {
	taken := *list
	*list = nil
	return taken
}
