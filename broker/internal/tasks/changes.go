package tasks

import (
	"cmp"
	"slices"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// A proposal is a change that has passed every rule but its gate. Making one changes nothing.
type proposal struct {
	change
	row record.Task
	// gate is nil if no repository has one for the event.
	gate *call.Gate
}

// propose adds the gate for an event in the worktree of the session that did the work.
func (ts *Tasks) propose(ch change, row record.Task, event config.GateEvent, doer directory.Viewpoint) proposal {
	p := proposal{change: ch, row: row}
	if ts.settings.Gated(event) {
		p.gate = call.NewGate(event, doer.Session, doer.Place)
		p.gate.Task = new(ts.view(doer.Place, &row))
	}
	return p
}

// gateNeeds asks for the verdict on what propose returns, unless the call has it or will be refused anyway.
func (ts *Tasks) gateNeeds(c *call.Call, event config.GateEvent, propose func() (proposal, error)) call.Needs {
	if c.Verdict != nil || !ts.settings.Gated(event) {
		return call.Needs{}
	}
	p, _ := propose()
	return call.Needs{Gate: p.gate}
}

// judge returns the refusal of p's gate, or else its warning.
func (p proposal) judge() (warning string, err error) {
	switch v := p.Call.Verdict; {
	case p.gate == nil:
		return "", nil
	case v.TimedOut:
		return "", protocol.Errorf(protocol.Refused, "%s", v.Text).Hintf("try again, or ask the owner to raise gate_timeout")
	case v.Refused:
		return "", protocol.Errorf(protocol.Refused, "the %s gate refused: %s", p.gate.Event, cmp.Or(v.Text, "it gave no reason")).Hintf("mend that, and try again")
	default:
		return v.Text, nil
	}
}

func (ts *Tasks) checkRoom(tasks, bytes int) error {
	l := ts.lists
	if l.byID.Len()+tasks > maxTasks || bytes > 0 && l.bytes+int64(bytes) > int64(ts.settings.MaxPendingBytes) {
		return protocol.Errorf(protocol.Limit, "the task lists already have %d tasks, of %d bytes", l.byID.Len(), l.bytes).Advise(advice.RemoveTasks)
	}
	return nil
}

func (ts *Tasks) proposeAdd(c *call.Call, req protocol.TaskAddRequest) (none proposal, err error) {
	ch, err := ts.begin(c, req.Key)
	if err != nil || ch.repeated != nil {
		return proposal{change: ch}, err
	}
	if len(req.After) > protocol.MaxAfter {
		return none, protocol.Errorf(protocol.Usage, "a task can come after at most %d others", protocol.MaxAfter)
	}
	for _, id := range req.After {
		if _, err := ts.find(ch.Caller, id); err != nil {
			return none, err
		}
	}
	from, err := ts.guards.Position(ch.Session, req.NewChain)
	if err := cmp.Or(err, ts.guards.Check(ch.Session, from.Depth), ts.checkRoom(1, len(req.Title))); err != nil {
		return none, err
	}
	row := record.Task{
		Group: ch.Place.Group(), Title: req.Title, State: protocol.TaskPending, From: ch.Session.Party(), FromKind: ch.Session.Kind,
		After: slices.Compact(slices.Sorted(slices.Values(req.After))), Hop: from.Depth + 1, Cause: from.Cause, Chain: from.Chain,
		AddedAt: ts.step.Nanos(), ChangedAt: ts.step.Nanos(), AddKey: ch.key,
	}
	return ts.propose(ch, row, config.TaskCreated, ch.Viewpoint), nil
}

// AddNeeds returns what Add lacks.
func (ts *Tasks) AddNeeds(c *call.Call, req protocol.TaskAddRequest) call.Needs {
	return ts.gateNeeds(c, config.TaskCreated, func() (proposal, error) { return ts.proposeAdd(c, req) })
}

// Add adds a task at its author's next hop. The title is clean.
func (ts *Tasks) Add(c *call.Call, req protocol.TaskAddRequest) (protocol.Task, error) {
	p, err := ts.proposeAdd(c, req)
	if err != nil || p.repeated != nil {
		return ts.view(p.Place, p.repeated), err
	}
	warning, err := p.judge()
	if err != nil {
		return protocol.Task{}, err
	}
	ts.guards.Charge(p.Session)
	p.row.ID = ts.step.Marks().Task + 1
	view := ts.view(p.Place, ts.put(p.row, ""))
	view.Warning = warning
	return view, nil
}

// owned returns a task that the caller may finish or release.
func (ts *Tasks) owned(who call.Caller, id protocol.TaskID) (*record.Task, error) {
	t, err := ts.find(who, id)
	switch {
	case err != nil:
		return nil, err
	case t.State == protocol.TaskCompleted:
		return nil, protocol.Errorf(protocol.Refused, "%s is already completed", id)
	case !who.Person() && !who.Is(t.Owner.ID):
		return nil, protocol.Errorf(protocol.Forbidden, "%s is %s, and only its owner or the person can finish or release it", id, ts.view(who.Place, t).Standing()).
			Hintf("claim a task before you work on it")
	}
	return t, nil
}

func (ts *Tasks) proposeFinish(c *call.Call, req protocol.TaskDoneRequest) (proposal, error) {
	ch, err := ts.begin(c, req.Key)
	if err != nil || ch.repeated != nil {
		return proposal{change: ch}, err
	}
	t, err := ts.owned(ch.Caller, req.ID)
	if err := cmp.Or(err, ts.checkRoom(0, len(req.Result))); err != nil {
		return proposal{}, err
	}
	doer := ch.Viewpoint
	if owner := ts.dir.Get(t.Owner.ID); owner != nil && owner != ch.Session && owner.Listed() && owner.Place.Group() == t.Group {
		doer = directory.Viewpoint{Session: owner, Place: owner.Place}
	}
	row := *t
	row.State, row.Result = protocol.TaskCompleted, req.Result
	if row.Owner.ID == 0 || req.Result != "" {
		row.Owner = ch.Session.Party() // A result is attributed to whoever wrote it.
	}
	return ts.propose(ch, row, config.TaskCompleted, doer), nil
}

// FinishNeeds returns what Finish lacks.
func (ts *Tasks) FinishNeeds(c *call.Call, req protocol.TaskDoneRequest) call.Needs {
	return ts.gateNeeds(c, config.TaskCompleted, func() (proposal, error) { return ts.proposeFinish(c, req) })
}

// Finish completes a task. The result is clean.
func (ts *Tasks) Finish(c *call.Call, req protocol.TaskDoneRequest) (protocol.Task, error) {
	p, err := ts.proposeFinish(c, req)
	if err != nil || p.repeated != nil {
		return ts.view(p.Place, p.repeated), err
	}
	warning, err := p.judge()
	if err != nil {
		return protocol.Task{}, err
	}
	view := ts.view(p.Place, ts.put(p.row, p.key))
	view.Warning = warning
	return view, nil
}

// Release makes a claimed task free again.
func (ts *Tasks) Release(c *call.Call, req protocol.TaskRequest) (protocol.Task, error) {
	ch, err := ts.begin(c, req.Key)
	if err != nil || ch.repeated != nil {
		return ts.view(ch.Place, ch.repeated), err
	}
	t, err := ts.owned(ch.Caller, req.ID)
	if err := cmp.Or(err, ts.guards.CheckAllowance(ch.Session)); err != nil {
		return protocol.Task{}, err
	}
	ts.guards.Spend(ch.Session)
	return ts.view(ch.Place, ts.free(*t, ch.key)), nil
}

func (ts *Tasks) free(row record.Task, key string) *record.Task {
	row.State, row.Owner = protocol.TaskPending, record.Party{}
	return ts.put(row, key)
}

// Remove drops a task, which then blocks no other. An agent may drop only what it added.
func (ts *Tasks) Remove(c *call.Call, req protocol.TaskRequest) (none protocol.Task, err error) {
	who, err := ts.viewer(c)
	if err != nil {
		return none, err
	}
	t, err := ts.find(who, req.ID)
	view := ts.view(who.Place, t)
	switch {
	case err != nil:
		return none, err
	case who.Person():
	case !who.Is(t.From.ID):
		return none, protocol.Errorf(protocol.Forbidden, "%s was added by %s, and only that session or the person can remove it", t.ID, view.From)
	case t.State == protocol.TaskInProgress && !who.Is(t.Owner.ID):
		return none, errClaimed(view)
	case unfinished(t) && ts.lists.dependents[t.ID] != nil: // That would free them past any gate.
		return none, protocol.Errorf(protocol.Forbidden, "other tasks come after %s, so only the person can remove it unfinished", t.ID).Hintf("finish it, or remove those first")
	}
	ts.step.Emit(record.Event{DropTask: t.ID})
	ts.recheck(t.Group)
	return view, nil
}
