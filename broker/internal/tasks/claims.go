package tasks

import (
	"cmp"
	"errors"
	"slices"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/tasks/notice"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// Claims serves the calls with which a session takes a task, finishes it, or gives it up.
type Claims struct{ *lists }

// Claim gives the caller a task, now or once one is ready. That is a delivery at the task's hop.
func (cs *Claims) Claim(c *call.Call, req protocol.TaskClaimRequest, done func(protocol.Task, error)) {
	ch, err := cs.begin(c, req.Key)
	if err != nil {
		done(protocol.Task{}, err)
		return
	}
	req.Key = ch.key
	t, err := cs.claim(ch.Caller, req)
	if !req.Wait || !tooEarly(err) || req.UntilMail && cs.Mail.HasWaking(ch.Session) {
		done(t, err)
		return
	}
	if err := cs.Waits.CheckRoom(ch.Session); err != nil {
		done(protocol.Task{}, err)
		return
	}
	cs.claimers.Add(ch.Place.Group(), ch.Caller, req, done).
		Limit(req.Timeout, func() error { return protocol.Errorf(protocol.Timeout, "no task was ready in time") })
}

func tooEarly(err error) bool {
	return errors.Is(err, protocol.Blocked) || errors.Is(err, protocol.NoTask)
}

// claim makes one try. The request's key is the caller's own.
func (l *lists) claim(who call.Caller, req protocol.TaskClaimRequest) (none protocol.Task, err error) {
	if err := l.checkPolicy(who); err != nil { // It may have changed while the caller waited.
		return none, err
	}
	if t := l.Board.ByKey(req.Key); t != nil && who.Is(t.Owner.ID) {
		return l.Board.Whole(who.Place, t), nil
	}
	t, err := l.claimable(who, req.ID)
	if !errors.Is(err, protocol.UnknownTask) {
		l.Dispatcher.Claimed(who.Session, err == nil)
	}
	if err != nil {
		return none, err
	}
	row := *t
	row.State, row.Owner, row.Stranded = protocol.TaskInProgress, who.Session.Party(), false
	l.raiseDepth(who.Session, t)
	l.Dispatcher.Recheck(t.Group) // It may have been on offer to another.
	return l.Board.Whole(who.Place, l.Board.Put(row, req.Key)), nil
}

// claimable returns the task that a claim for an id would get. With no id, the caller's own come first.
func (l *lists) claimable(who call.Caller, id protocol.TaskID) (*record.Task, error) {
	if id == 0 {
		if t := cmp.Or(l.Board.OldestReady(who.Place.Group(), who.Session.ID), l.Board.OldestReady(who.Place.Group(), 0)); t != nil {
			return t, nil
		}
		return nil, errNoTask
	}
	t, err := l.find(who, id)
	switch {
	case err != nil:
		return nil, err
	case t.State != protocol.TaskPending:
		return nil, errClaimed(l.Board.View(who.Place, t))
	case t.To.ID != 0 && !who.Is(t.To.ID):
		return nil, protocol.Errorf(protocol.Claimed, "%s is assigned to %s", id, l.Directory.NameOf(who.Place, t.To)).Hintf(claimAnother)
	case t.Hold:
		return nil, protocol.Errorf(protocol.Blocked, "%s is on hold", id).Hintf(waitForIt)
	case !l.Board.Ready(t):
		return nil, protocol.Errorf(protocol.Blocked, "%s comes after %s, not yet completed", id, protocol.JoinTasks(l.Board.Blockers(t))).Hintf(waitForIt)
	}
	return t, nil
}

const (
	claimAnother = "a claim with no id takes the oldest task that is ready"
	waitForIt    = "claim another task, or wait for this one"
)

var errNoTask = protocol.Errorf(protocol.NoTask, "no task is ready").Advise(advice.WaitForTask)

func errClaimed(t protocol.Task) error {
	return protocol.Errorf(protocol.Claimed, "%s is already %s", t.ID, t.Standing()).Hintf(claimAnother)
}

// settle hands out what is ready in a group: to waiting claims, longest waiting first, and then by waking somebody.
func (l *lists) settle(group uint64, batch *notice.Batch) {
	for _, w := range l.claimers.At(group) {
		t, err := l.claim(w.Caller, w.Request)
		if err == nil {
			batch.Told(w.Session)
		}
		if !tooEarly(err) {
			w.Answer(t, err)
		}
	}
	l.Dispatcher.Offer(group, batch)
}

// settleLater is settle for a change that no request about tasks has made.
func (l *lists) settleLater(group uint64) {
	l.Step.Later(step.Tasks, func() { l.settle(group, l.Notices.Begin(nil)) })
}

// endWaitsForMail ends those of x's waiting claims that were to last only until it had mail.
func (l *lists) endWaitsForMail(x *directory.Session) {
	group := x.Place.Group()
	if !l.claimers.Has(group) {
		return
	}
	l.Step.Later(step.Tasks, func() { // The change that brought the mail may also bring a task.
		for _, w := range l.claimers.At(group) {
			if w.Session == x && w.Request.UntilMail {
				l.Doorbells.Spare(x)
				w.Fail(errNoTask)
			}
		}
	})
}

// dropClaims frees the tasks of a session that is no longer there to do them.
func (l *lists) dropClaims(x *directory.Session) {
	for _, t := range l.Board.Claims(x) {
		row := freed(t)
		row.Stranded = row.To.ID != 0 // Its author is told so now.
		l.Board.Put(row, "")
		l.Notices.Begin(nil).Abandoned(t)
		l.settleLater(t.Group)
	}
}

// freed returns t with no owner.
func freed(t *record.Task) record.Task {
	row := *t
	row.State, row.Owner = protocol.TaskPending, record.Party{}
	return row
}

// Release makes a claimed task free again. It stays assigned, and whoever had it is not woken for it.
func (cs *Claims) Release(c *call.Call, req protocol.TaskRequest) (protocol.Task, error) {
	ch, err := cs.begin(c, req.Key)
	if err != nil || ch.repeated != nil {
		return cs.Board.View(ch.Place, ch.repeated), err
	}
	t, err := cs.owned(ch.Caller, req.ID)
	if err := cmp.Or(err, cs.Guards.CheckAllowance(ch.Session)); err != nil {
		return protocol.Task{}, err
	}
	cs.Guards.Spend(ch.Session)
	row := freed(t)
	if t.Owner.ID != 0 && !slices.Contains(t.Offered, t.Owner.ID) {
		row.Offered = append(slices.Clone(t.Offered), t.Owner.ID)
	}
	now := cs.Board.Put(row, ch.key)
	if t.Owner.ID != 0 {
		ch.Released(t)
	}
	return cs.conclude(ch, now), nil
}

// isDone reports whether t's owner has nothing more to do.
func isDone(t *record.Task) bool {
	return t.State == protocol.TaskInReview || t.State == protocol.TaskCompleted
}

// owned returns a task that the caller may finish or release.
func (cs *Claims) owned(who call.Caller, id protocol.TaskID) (*record.Task, error) {
	t, err := cs.find(who, id)
	switch {
	case err != nil:
		return nil, err
	case isDone(t):
		return nil, protocol.Errorf(protocol.Refused, "%s is already %s", id, t.State)
	case !who.Person() && !who.Is(t.Owner.ID):
		return nil, protocol.Errorf(protocol.Forbidden, "%s is %s, and only its owner or the person can finish or release it", id, cs.Board.View(who.Place, t).Standing()).
			Hintf("claim a task before you work on it")
	}
	return t, nil
}
