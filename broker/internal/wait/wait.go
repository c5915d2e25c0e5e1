// Package wait keeps the calls that have not been answered yet, ends them when
// their time is up or their caller has gone, and finds deadlocks among them.
//
// It stores nothing: after a restart, clients make their calls again.
package wait

import (
	"slices"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/protocol"
)

// Table holds every wait.
type Table struct {
	step *step.Runner

	byConn    index.Lists[*call.Conn, *Wait]
	bySession index.Lists[*directory.Session, *Wait]
	// byTarget holds the waits that are blocked on each session.
	byTarget index.Lists[*directory.Session, *Wait]
}

// Wait is a call that is waiting for something.
type Wait struct {
	call.Caller
	table *Table
	// target is the session whose action the caller is blocked on, if any.
	target *directory.Session
	timer  *step.Timer
	// leave takes the wait out of its queue, and fail answers its call.
	leave func()
	fail  func(error)
}

// NewTable returns a table that ends waits with their calls, and with the sessions that they concern.
func NewTable(s *step.Runner, dir *directory.Directory, callers *call.Callers) *Table {
	t := &Table{
		step: s, byConn: index.Lists[*call.Conn, *Wait]{},
		bySession: index.Lists[*directory.Session, *Wait]{}, byTarget: index.Lists[*directory.Session, *Wait]{},
	}
	callers.Ended.On(func(e call.Ending) {
		failAll(index.Filter(t.byConn[e.Conn], func(w *Wait) bool { return e.Covers(w.Call) }), call.ErrAbandoned)
	})
	vanished := func(format string) func(*directory.Session) {
		return func(x *directory.Session) {
			err := protocol.Errorf(protocol.Gone, format, x.Name)
			t.FailOwn(x, err)
			failAll(slices.Clone(t.byTarget[x]), err)
		}
	}
	dir.Lost.On(vanished("the worktree of %s was removed"))
	dir.Forgetting.On(vanished("%s was forgotten"))
	return t
}

func failAll(waits []*Wait, err error) {
	for _, w := range waits {
		w.Fail(err)
	}
}

// FailOwn ends the waits of a session's own calls.
func (t *Table) FailOwn(x *directory.Session, err error) { failAll(slices.Clone(t.bySession[x]), err) }

// Waiting reports whether any call of x's is waiting.
func (t *Table) Waiting(x *directory.Session) bool { return len(t.bySession[x]) > 0 }

// CheckRoom refuses a call that may wait, if its session has its fill of those.
func (t *Table) CheckRoom(x *directory.Session) error {
	if len(t.bySession[x]) >= call.MaxOpen {
		return protocol.Errorf(protocol.Limit, "%s already has %d calls waiting", x.Name, call.MaxOpen).Hintf("wait for some to end")
	}
	return nil
}

// Limit ends the wait with the error that late makes, once timeout has passed. Zero is no limit.
func (w *Wait) Limit(timeout protocol.Millis, late func() error) {
	if timeout > 0 {
		w.timer = w.table.step.After(timeout.Duration(), func() { w.Fail(late()) })
	}
}

// BlockOn says whose action the caller is waiting for, or with nil that it is nobody's.
func (w *Wait) BlockOn(target *directory.Session) {
	if w.target == target {
		return
	}
	w.table.byTarget.Remove(w.target, w)
	w.target = target
	if target != nil {
		w.table.byTarget.Add(target, w)
	}
	w.table.step.Touch()
}

// End ends the wait without answering its call, which is then for the caller of End to do.
func (w *Wait) End() {
	w.table.byConn.Remove(w.Call.Conn, w)
	w.table.bySession.Remove(w.Session, w)
	w.BlockOn(nil)
	w.timer.Stop()
	w.leave()
}

// Fail ends the wait, and answers its call with an error.
func (w *Wait) Fail(err error) {
	w.End()
	w.fail(err)
}
