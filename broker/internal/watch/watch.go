// Package watch answers the calls that wait for anything at all to change, as top does.
//
// It stores nothing, and changes nothing.
package watch

import (
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/wait"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// remoteLook is how long a watcher goes without a reason to look at other machines, which send no events.
const remoteLook = 2 * time.Second

// Watchers holds the calls that wait.
type Watchers struct {
	step    *step.Runner
	dir     *directory.Directory
	callers *call.Callers
	history *mail.History
	// run tells this run of the broker from an earlier one, whose counts mean nothing now.
	run     int64
	waiting *wait.Queue[struct{}, watch, protocol.Change]
}

type watch struct {
	viewer *directory.Session
	since  protocol.Version
	look   *step.Timer
}

// New returns an empty list of watchers.
func New(s *step.Runner, dir *directory.Directory, callers *call.Callers, waits *wait.Table, ml *mail.Mail) *Watchers {
	ws := &Watchers{step: s, dir: dir, callers: callers, history: ml.History(), waiting: wait.NewQueue[struct{}, watch, protocol.Change](waits)}
	ws.waiting.Left = func(w *wait.Waiter[struct{}, watch, protocol.Change]) { w.Request.look.Stop() }
	s.Started.On(func(struct{}) { ws.run = s.Nanos() })
	return ws
}

// Version returns the present moment.
func (ws *Watchers) Version() protocol.Version {
	return protocol.Version{Run: ws.run, Sessions: ws.step.Touches(), Messages: ws.history.Changes()}
}

// Watch answers once anything differs from the version that the caller has.
func (ws *Watchers) Watch(c *call.Call, req protocol.WatchRequest, done func(protocol.Change, error)) {
	who, err := ws.callers.Inspector(c)
	if err != nil {
		done(protocol.Change{}, err)
		return
	}
	w := watch{viewer: who.Session, since: req.Version}
	if ws.dir.Machine() != "" {
		w.look = ws.step.After(remoteLook, ws.step.Touch)
	}
	ws.waiting.Add(struct{}{}, call.Caller{Call: c}, w, done) // With no session, it keeps none in use.
}

// Wake answers the watchers that are behind. It runs at the end of each step.
func (ws *Watchers) Wake() {
	now := ws.Version()
	for _, w := range ws.waiting.At(struct{}{}) {
		if w.Request.since != now {
			w.Answer(protocol.Change{Version: now, Latest: ws.step.Marks().Message, Appended: ws.appended(w.Request)}, nil)
		}
	}
}

// appended returns the messages that text has joined, as far as the watcher may see it.
func (ws *Watchers) appended(w watch) (ids []envelope.ID) {
	if w.since.Run != ws.run || w.since.Messages > ws.history.Changes() {
		return nil
	}
	for _, p := range ws.history.Joined(w.since.Messages) {
		if !w.viewer.IsAgent() || (record.Message{{Part: p}}).Involves(w.viewer.ID) {
			ids = append(ids, p.ID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
