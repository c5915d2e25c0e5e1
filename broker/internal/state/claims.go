package state

import (
	"errors"
	"slices"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/protocol"
)

// A claimer waits for a task to be ready.
type claimer struct {
	wait
	worker worker
	req    protocol.TaskClaimRequest
	done   func(protocol.Task, error)
}

// ClaimTask gives the caller a task, now or once one is ready. That is a delivery at the task's hop.
func (s *State) ClaimTask(c *Call, req protocol.TaskClaimRequest, done func(protocol.Task, error)) {
	w, t, err := s.changer(c, &req.Key)
	if err == nil && t == nil {
		t, err = s.claim(w, req)
	}
	if req.Wait && premature(err) {
		if err = checkWaits(w.session); err == nil {
			s.awaitTask(&claimer{worker: w, req: req, done: done})
			return
		}
	}
	done(s.taskView(w.place, t), err)
}

func premature(err error) bool {
	return errors.Is(err, protocol.Blocked) || errors.Is(err, protocol.NoTask)
}

var errNoTask = protocol.Errorf(protocol.NoTask, "no task is ready").Hintf("relayctl task list shows what is claimed or blocked; --wait waits for one")

func (s *State) claim(w worker, req protocol.TaskClaimRequest) (*record.Task, error) {
	if err := s.checkWorker(w); err != nil { // Its policy may have changed while it waited.
		return nil, err
	}
	if req.ID == 0 {
		ready := s.tasks.ready[w.place.Group()]
		if ready == nil {
			return nil, errNoTask
		}
		req.ID, _ = ready.Min()
	}
	t, err := s.task(w, req.ID)
	if err != nil {
		return nil, err
	}
	if t.State != protocol.TaskPending {
		return nil, errClaimed(s.taskView(w.place, t))
	}
	if blockers := s.tasks.blockers(t); len(blockers) > 0 {
		return nil, protocol.Errorf(protocol.Blocked, "%s comes after %s, not yet completed", t.ID, protocol.JoinTasks(blockers)).
			Hintf("claim another task, or wait for this one")
	}
	row := *t
	row.State, row.Owner = protocol.TaskInProgress, party(w.session)
	s.handTask(w.session, t)
	return s.putTask(row, req.Key), nil
}

func errClaimed(t protocol.Task) error {
	return protocol.Errorf(protocol.Claimed, "%s is already %s", t.ID, t.Standing()).Hintf("a claim with no id takes the oldest task that is ready")
}

func (s *State) awaitTask(k *claimer) {
	group := k.worker.place.Group()
	k.wait = wait{
		call: k.worker.call, session: k.worker.session,
		unlink: func() { leave(s.claimers, group, k) },
		fail:   func(err error) { k.done(protocol.Task{}, err) },
	}
	s.park(&k.wait)
	s.claimers[group] = append(s.claimers[group], k)
	s.limit(&k.wait, k.req.Timeout, func() error { return protocol.Errorf(protocol.Timeout, "no task was ready in time") })
}

// serveClaimers tries a list's waiting claims again, longest waiting first.
func (s *State) serveClaimers(group uint64) {
	for _, k := range slices.Clone(s.claimers[group]) {
		if t, err := s.claim(k.worker, k.req); !premature(err) {
			s.unpark(&k.wait)
			k.done(s.taskView(k.worker.place, t), err)
		}
	}
}

// dropClaims frees the tasks of a session that is no longer there to do them.
func (s *State) dropClaims(x *session) {
	for _, id := range members(s.tasks.claims[x.ID]) {
		s.freeTask(*s.tasks.get(id), "")
	}
}
