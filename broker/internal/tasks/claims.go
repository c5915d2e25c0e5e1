package tasks

import (
	"errors"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// Claim gives the caller a task, now or once one is ready. That is a delivery at the task's hop.
func (ts *Tasks) Claim(c *call.Call, req protocol.TaskClaimRequest, done func(protocol.Task, error)) {
	ch, err := ts.begin(c, req.Key)
	if err != nil || ch.repeated != nil {
		done(ts.view(ch.Place, ch.repeated), err)
		return
	}
	req.Key = ch.key
	t, err := ts.claim(ch.Caller, req)
	if !req.Wait || !tooEarly(err) {
		done(ts.view(ch.Place, t), err)
		return
	}
	if err := ts.waits.CheckRoom(ch.Session); err != nil {
		done(protocol.Task{}, err)
		return
	}
	ts.claimers.Add(ch.Place.Group(), ch.Caller, req, done).
		Limit(req.Timeout, func() error { return protocol.Errorf(protocol.Timeout, "no task was ready in time") })
}

func tooEarly(err error) bool {
	return errors.Is(err, protocol.Blocked) || errors.Is(err, protocol.NoTask)
}

func (ts *Tasks) claim(who call.Caller, req protocol.TaskClaimRequest) (*record.Task, error) {
	if err := ts.checkPolicy(who); err != nil { // It may have changed while the caller waited.
		return nil, err
	}
	if req.ID == 0 {
		ready := ts.lists.ready[who.Place.Group()]
		if ready == nil {
			return nil, protocol.Errorf(protocol.NoTask, "no task is ready").Advise(advice.WaitForTask)
		}
		req.ID, _ = ready.Min()
	}
	t, err := ts.find(who, req.ID)
	if err != nil {
		return nil, err
	}
	if t.State != protocol.TaskPending {
		return nil, errClaimed(ts.view(who.Place, t))
	}
	if blockers := ts.lists.blockers(t); len(blockers) > 0 {
		return nil, protocol.Errorf(protocol.Blocked, "%s comes after %s, not yet completed", t.ID, protocol.JoinTasks(blockers)).
			Hintf("claim another task, or wait for this one")
	}
	row := *t
	row.State, row.Owner = protocol.TaskInProgress, who.Session.Party()
	ts.raiseDepth(who.Session, t)
	return ts.put(row, req.Key), nil
}

func errClaimed(t protocol.Task) error {
	return protocol.Errorf(protocol.Claimed, "%s is already %s", t.ID, t.Standing()).Hintf("a claim with no id takes the oldest task that is ready")
}

// recheck has a list's waiting claims tried again, longest waiting first.
func (ts *Tasks) recheck(group uint64) {
	if !ts.claimers.Has(group) {
		return
	}
	ts.step.Later(step.Claimers, func() {
		for _, w := range ts.claimers.At(group) {
			if t, err := ts.claim(w.Caller, w.Request); !tooEarly(err) {
				w.Answer(ts.view(w.Place, t), err)
			}
		}
	})
}

// dropClaims frees the tasks of a session that is no longer there to do them.
func (ts *Tasks) dropClaims(x *directory.Session) {
	for _, id := range ts.lists.claims.ids(x.ID) {
		ts.free(*ts.lists.get(id), "")
	}
}
