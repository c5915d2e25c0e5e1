package tasks

import (
	"cmp"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/protocol"
)

// Reviews serves the calls with which an author or the person judges a task that was done.
type Reviews struct{ *lists }

// reviewed returns a task that was done, and that the caller may judge. The person may from any folder, as the inbox says.
func (rs *Reviews) reviewed(who call.Caller, id protocol.TaskID, verb string) (t *record.Task, err error) {
	if t = rs.Board.Get(id); t == nil || !who.Person() {
		if t, err = rs.find(who, id); err != nil {
			return nil, err
		}
	}
	if !isDone(t) {
		err = protocol.Errorf(protocol.Refused, "%s is %s, so there is nothing to %s yet", id, rs.Board.View(who.Place, t).Standing(), verb)
	}
	return t, cmp.Or(rs.checkAuthor(who, t, verb), err)
}

// Accept completes a task that awaits review, which frees those that come after it.
func (rs *Reviews) Accept(c *call.Call, req protocol.TaskRequest) (none protocol.Task, err error) {
	ch, err := rs.begin(c, req.Key)
	if err != nil || ch.repeated != nil {
		return rs.Board.View(ch.Place, ch.repeated), err
	}
	t, err := rs.reviewed(ch.Caller, req.ID, "accept")
	if err != nil {
		return none, err
	}
	if !t.Open() {
		return none, protocol.Errorf(protocol.Refused, "%s is already completed", t.ID)
	}
	row := *t
	row.State = protocol.TaskCompleted
	now := rs.Board.Put(row, ch.key)
	ch.Done(t, now)
	return rs.conclude(ch, now), nil
}

// Reopen sends a task that was done back to its owner, which adds no hop. The note is clean.
// If the owner has gone, the task waits for it, or for its author to assign it to another.
func (rs *Reviews) Reopen(c *call.Call, req protocol.TaskReopenRequest) (none protocol.Task, err error) {
	ch, err := rs.begin(c, req.Key)
	if err != nil || ch.repeated != nil {
		return rs.Board.View(ch.Place, ch.repeated), err
	}
	t, err := rs.reviewed(ch.Caller, req.ID, "reopen")
	if err := cmp.Or(err, rs.Guards.CheckAllowance(ch.Session), rs.Guards.CheckRate(ch.Session, rs.Step.Now()), rs.checkRoom(0, len(req.Note))); err != nil {
		return none, err
	}
	rs.Guards.Charge(ch.Session)
	row := *t
	row.State, row.Note, row.NoteFrom, row.Offered, row.Stranded = protocol.TaskInProgress, req.Note, ch.Session.Party(), nil, false
	row.Result, row.Work = "", record.Work{}
	if rs.Dispatcher.Gone(rs.Directory.Get(t.Owner.ID), t.Group) {
		row.State, row.Owner, row.To = protocol.TaskPending, record.Party{}, t.Owner
	}
	rs.sendBack(ch, row)
	return rs.conclude(ch, rs.Board.Get(t.ID)), nil
}

// sendBack stores a reopened task. An owner that is waiting for its next task gets this one, and any other a notice.
func (rs *Reviews) sendBack(ch change, row record.Task) {
	t := rs.Board.Put(row, ch.key)
	for _, w := range rs.claimers.At(t.Group) {
		if w.Is(t.Owner.ID) && w.Request.ID == 0 {
			rs.Dispatcher.Claimed(w.Session, true)
			ch.Told(w.Session)
			w.Answer(rs.Board.Whole(w.Place, rs.Board.Put(*t, w.Request.Key)), nil)
			return
		}
	}
	ch.Reopened(t)
}
