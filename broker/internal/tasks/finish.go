package tasks

import (
	"cmp"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

func (cs *Claims) proposeFinish(c *call.Call, req protocol.TaskDoneRequest) (p proposal, err error) {
	if p.change, err = cs.begin(c, req.Key); err != nil || p.repeated != nil {
		return p, err
	}
	t, err := cs.owned(p.Caller, req.ID)
	if err := cmp.Or(err, cs.checkRoom(0, len(req.Result))); err != nil {
		return p, err
	}
	p.event, p.doer = config.TaskCompleted, p.Viewpoint
	if owner := cs.Directory.Get(t.Owner.ID); owner != nil && owner != p.Session && owner.Listed() && owner.Place.Group() == t.Group {
		p.doer = directory.Viewpoint{Session: owner, Place: owner.Place}
	}
	row := *t
	row.State, row.Result, row.Work = protocol.TaskCompleted, req.Result, record.Work{Branch: p.doer.Place.Branch}
	if row.Review {
		row.State = protocol.TaskInReview
	}
	if row.Owner.ID == 0 || req.Result != "" {
		row.Owner = p.Session.Party() // A result is attributed to whoever wrote it.
	}
	if c.Work != nil && c.Work.Commit != "" {
		row.Work = *c.Work
	}
	p.rows = []record.Task{row}
	return p, nil
}

// FinishNeeds returns what Finish lacks. The worktree is looked at last, since a gate may change it.
func (cs *Claims) FinishNeeds(c *call.Call, req protocol.TaskDoneRequest) call.Needs {
	p, err := cs.proposeFinish(c, req)
	if err != nil || p.repeated != nil || p.refusal() != nil {
		return call.Needs{}
	}
	if needs := cs.gateNeeds(p); !needs.None() || c.Work != nil || p.doer.Place.Repo == 0 || p.doer.Session.Isolated {
		return needs
	}
	return call.Needs{Worktree: p.doer.Place.Path}
}

// Finish completes a task or puts it up for review, and may claim the next. The result is clean.
func (cs *Claims) Finish(c *call.Call, req protocol.TaskDoneRequest) (none protocol.Task, err error) {
	p, err := cs.proposeFinish(c, req)
	if err == nil && p.repeated == nil {
		err = p.judge()
	}
	if err != nil {
		return none, err
	}
	t := p.repeated
	if t == nil {
		was := cs.Board.Get(req.ID)
		t = cs.Board.Put(p.rows[0], p.key)
		p.Done(was, t)
	}
	var next *protocol.Task
	if req.Next {
		if claimed, err := cs.claim(p.Caller, protocol.TaskClaimRequest{Key: nthKey(p.key, 1)}); err == nil {
			next = &claimed
		}
	}
	v := cs.conclude(p.change, t)
	v.Next = next
	return v, nil
}
