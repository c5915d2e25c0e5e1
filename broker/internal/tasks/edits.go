package tasks

import (
	"cmp"
	"slices"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// EditNeeds returns what Edit lacks.
func (ps *Plans) EditNeeds(c *call.Call, req protocol.TaskEditRequest) call.Needs {
	if req.To != nil {
		if needs := ps.Callers.AddressNeeds(c, *req.To); !needs.None() {
			return needs
		}
	}
	p, err := ps.proposeEdit(c, req)
	if err != nil || req.Title == "" {
		return call.Needs{}
	}
	return ps.gateNeeds(p)
}

// Edit changes a task that is not done. A new title, which is clean, has to pass the gate for new tasks.
func (ps *Plans) Edit(c *call.Call, req protocol.TaskEditRequest) (protocol.Task, error) {
	p, err := ps.proposeEdit(c, req)
	if err != nil || p.repeated != nil {
		return ps.Board.View(p.Place, p.repeated), err
	}
	if err := p.judge(); err != nil {
		return protocol.Task{}, err
	}
	ps.Guards.Charge(p.Session)
	return ps.conclude(p.change, ps.putEdit(p.change, p.rows[0])), nil
}

func (ps *Plans) putEdit(ch change, row record.Task) *record.Task {
	was := ps.Board.Get(row.ID)
	if row.To != was.To || !ps.Board.Ready(was) { // It is news again to whoever could claim it.
		row.Offered, row.Stranded = nil, false
	}
	t := ps.Board.Put(row, ch.key)
	ch.Edited(was, t)
	return t
}

func (ps *Plans) proposeEdit(c *call.Call, req protocol.TaskEditRequest) (p proposal, err error) {
	if req == (protocol.TaskEditRequest{ID: req.ID, Key: req.Key}) {
		return p, protocol.Errorf(protocol.Usage, "the edit of %s changes nothing", req.ID).Hintf("give a new text, or to, after, hold or review")
	}
	if p.change, err = ps.begin(c, req.Key); err != nil || p.repeated != nil {
		return p, err
	}
	t, err := ps.editable(p.Caller, req.ID)
	if err != nil {
		return p, err
	}
	row := *t
	row.Hold, row.Review = *cmp.Or(req.Hold, &t.Hold), *cmp.Or(req.Review, &t.Review)
	if req.To != nil {
		to, err := ps.assignee(p.Caller, *req.To)
		if err != nil {
			return p, err
		}
		assign(&row, to)
	}
	if req.After != nil {
		if row.After, err = ps.newOrder(p.Caller, t, *req.After); err != nil {
			return p, err
		}
	}
	if req.Title != "" {
		err = ps.retitle(p.Session, &row, req.Title)
	}
	p.rows, p.event, p.doer = []record.Task{row}, config.TaskCreated, p.Viewpoint
	return p, cmp.Or(err, ps.Guards.CheckAllowance(p.Session), ps.Guards.CheckRate(p.Session, ps.Step.Now()), ps.checkRoom(0, row.Bytes()-t.Bytes()))
}

func (ps *Plans) editable(who call.Caller, id protocol.TaskID) (*record.Task, error) {
	t, err := ps.find(who, id)
	if err != nil {
		return nil, err
	}
	if isDone(t) {
		err = protocol.Errorf(protocol.Refused, "%s is already %s", id, t.State).Hintf("to have more done, reopen it with a note")
	}
	return t, cmp.Or(ps.checkAuthor(who, t, "edit"), err)
}

// assign gives a task to a session, or to nobody in particular. Another session that has it in progress loses it.
func assign(row *record.Task, to record.Party) {
	row.To = to
	if to.ID != 0 && to.ID != row.Owner.ID {
		row.State, row.Owner = protocol.TaskPending, record.Party{}
	}
}

// newOrder returns the tasks that t is to come after, unless that would be a cycle.
func (ps *Plans) newOrder(who call.Caller, t *record.Task, ids []protocol.TaskID) ([]protocol.TaskID, error) {
	ids, err := ps.after(who, protocol.SpellTasks(ids), nil)
	if err != nil {
		return nil, err
	}
	path := cycleThrough(t.ID, func(id protocol.TaskID) []protocol.TaskID {
		if id == t.ID {
			return ids
		}
		return cmp.Or(ps.Board.Get(id), &record.Task{}).After
	})
	if path != nil {
		return nil, errCycle(path, protocol.TaskID.String)
	}
	return ids, nil
}

// retitle gives a task a new text. That is at the editor's next hop, unless it is rework for an owner.
func (ps *Plans) retitle(editor *directory.Session, row *record.Task, title string) error {
	row.Title, row.EditedBy = title, record.Party{}
	if editor.ID != row.From.ID {
		row.EditedBy = editor.Party()
	}
	from, _ := ps.Guards.Position(editor, false)
	if row.Owner.ID != 0 || from.Depth < row.Hop {
		return nil
	}
	row.Hop, row.Cause, row.Chain = from.Depth+1, from.Cause, from.Chain
	return ps.Guards.CheckHop(editor, from.Depth)
}

// CheckHandover refuses a task that the caller may not give to a helper that it is about to start.
func (ps *Plans) CheckHandover(who call.Caller, id protocol.TaskID) error {
	if err := ps.checkPolicy(who); err != nil {
		return err
	}
	t, err := ps.editable(who, id)
	if err == nil && t.State == protocol.TaskInProgress && !who.Is(t.Owner.ID) {
		return protocol.AsError(errClaimed(ps.Board.View(who.Place, t))).Hintf("release it first, or give the helper another task")
	}
	return err
}

// HandOver assigns a task that has passed CheckHandover to a helper, and takes it off hold.
func (ps *Plans) HandOver(who call.Caller, id protocol.TaskID, helper *directory.Session) {
	row := *ps.Board.Get(id)
	row.Hold = false
	assign(&row, helper.Party())
	ps.putEdit(change{Caller: who, Batch: ps.Notices.Begin(who.Session)}, row)
	ps.settleLater(row.Group)
}

// Inherit gives a new helper the tasks that wait for an earlier session of its name, such as one that failed to start.
func (ps *Plans) Inherit(who call.Caller, helper *directory.Session) {
	for _, t := range slices.Collect(ps.Board.List(who.Place.Group(), 0)) {
		if t.State != protocol.TaskPending || identity.Fold(t.To.Name) != identity.Fold(helper.Name) {
			continue
		}
		if earlier := ps.Directory.Get(t.To.ID); earlier == nil || !earlier.Listed() {
			row := *t
			row.To = helper.Party()
			ps.putEdit(change{Caller: who, Batch: ps.Notices.Begin(who.Session)}, row)
		}
	}
}

// Remove drops a task, which then blocks no other. An agent may drop only what it added.
func (ps *Plans) Remove(c *call.Call, req protocol.TaskRequest) (none protocol.Task, err error) {
	who, err := ps.viewer(c)
	if err != nil {
		return none, err
	}
	t, err := ps.find(who, req.ID)
	if err == nil {
		err = ps.checkAuthor(who, t, "remove")
	}
	switch {
	case err != nil:
		return none, err
	case who.Person():
	case t.State == protocol.TaskInProgress && !who.Is(t.Owner.ID):
		return none, errClaimed(ps.Board.View(who.Place, t))
	case t.Open() && len(ps.Board.Dependents(t.ID)) > 0: // That would free them past any gate.
		return none, protocol.Errorf(protocol.Forbidden, "other tasks come after %s, so only the person can remove it unfinished", t.ID).Hintf("finish it, or remove those first")
	}
	ch := change{Caller: who, Batch: ps.Notices.Begin(who.Session)}
	ps.Board.Drop(t)
	ch.Removed(t)
	return ps.conclude(ch, t), nil
}
