package state

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// maxTasks bounds the tasks in all lists together.
const maxTasks = 100_000

// A worker is a caller at its task list. Its session is nil for a shell that only looks.
type worker struct {
	*session
	call  *Call
	place identity.Place
}

// person reports whether the caller is the owner, who may do anything to any task.
func (w worker) person() bool { return person(w.call, w.session) }

func (w worker) shell() bool { return w.session == nil || !w.agent() }

func (w worker) is(p record.Party) bool { return w.session != nil && w.ID == p.ID }

// worker finds the caller with identify, and applies its policy: a task is a peer's text.
func (s *State) worker(c *Call, identify func(*Call) (*session, error)) (w worker, err error) {
	if w.session, err = identify(c); err != nil {
		return w, err
	}
	w.call, w.place = c, where(c, w.session)
	return w, s.checkWorker(w)
}

func (s *State) checkWorker(w worker) (err error) {
	switch {
	case w.place.ID == 0:
		err = protocol.Errorf(protocol.Usage, "a task list belongs to a repository, and the caller is in none").Hintf("change to a folder that exists")
	case w.shell():
	case s.reach(w.session) == protocol.ReachSelf:
		err = errReach(w.session, protocol.ReachSelf)
	case s.inbound(w.session) != protocol.InboundAccept:
		err = protocol.Errorf(protocol.Refused, "the inbound policy of %s is %s, which keeps peers' tasks from it too", w.Name, s.inbound(w.session)).
			Hintf("the owner can change it: relayctl policy %s --inbound accept", w.Name)
	}
	return err
}

// retryKey makes a request's key the session's own.
func retryKey(x *session, key string) (string, error) {
	if len(key) > protocol.MaxKeyBytes {
		return "", protocol.Errorf(protocol.Usage, "a key has at most %d bytes", protocol.MaxKeyBytes)
	} else if key == "" {
		return "", nil
	}
	return strconv.FormatUint(uint64(x.ID), 36) + " " + key, nil
}

// changer is worker for a request that changes a task. If it is a repeat, the task is returned.
func (s *State) changer(c *Call, key *string) (w worker, repeated *record.Task, err error) {
	if w, err = s.worker(c, s.actor); err == nil {
		*key, err = retryKey(w.session, *key)
	}
	if err != nil {
		return w, nil, err
	}
	return w, s.tasks.get(s.tasks.byKey[*key]), nil
}

func (s *State) task(w worker, id protocol.TaskID) (*record.Task, error) {
	if t := s.tasks.get(id); t != nil && t.Group == w.place.Group() {
		return t, nil
	}
	return nil, protocol.Errorf(protocol.UnknownTask, "this repository has no task %s", id).Hintf("relayctl task list shows the ids")
}

func (s *State) putTask(row record.Task, key string) *record.Task {
	row.ChangedAt, row.LastKey = s.now.UnixNano(), key
	s.emit(record.Event{Task: &row})
	s.agenda.lists = append(s.agenda.lists, row.Group)
	return &row
}

func (s *State) taskView(from identity.Place, t *record.Task) protocol.Task {
	if t == nil {
		return protocol.Task{}
	}
	return protocol.Task{
		ID: t.ID, Title: t.Title, State: t.State, Owner: s.nameOf(from, t.Owner), After: t.After, Result: t.Result, BlockedBy: s.tasks.blockers(t),
		From: s.nameOf(from, t.From), FromKind: t.FromKind, Hop: t.Hop, AddedAt: moment(t.AddedAt), ChangedAt: moment(t.ChangedAt),
	}
}

func (s *State) checkTaskRoom(tasks, bytes int) error {
	if s.tasks.byID.Len()+tasks > maxTasks || bytes > 0 && s.tasks.bytes+int64(bytes) > int64(s.settings.MaxPendingBytes) {
		return protocol.Errorf(protocol.Limit, "the task lists already have %d tasks, of %d bytes", s.tasks.byID.Len(), s.tasks.bytes).
			Hintf("remove some with: relayctl task remove ID")
	}
	return nil
}

// AddTask adds a task at its author's next hop. The title is clean.
func (s *State) AddTask(c *Call, req protocol.TaskAddRequest) (none protocol.Task, err error) {
	w, repeated, err := s.changer(c, &req.Key)
	if err != nil || repeated != nil {
		return s.taskView(w.place, repeated), err
	}
	if len(req.After) > protocol.MaxAfter {
		return none, protocol.Errorf(protocol.Usage, "a task can come after at most %d others", protocol.MaxAfter)
	}
	for _, id := range req.After {
		if _, err := s.task(w, id); err != nil {
			return none, err
		}
	}
	origin, err := s.originOf(w.session, req.NewChain)
	if err == nil {
		err = cmp.Or(s.checkHop(w.session, origin.depth), s.checkAllowance(w.session), s.checkRate(w.session, s.now), s.checkTaskRoom(1, len(req.Title)))
	}
	if err != nil {
		return none, err
	}
	row := record.Task{
		Group: w.place.Group(), Title: req.Title, State: protocol.TaskPending, From: party(w.session), FromKind: w.Kind,
		After: slices.Compact(slices.Sorted(slices.Values(req.After))), Hop: origin.depth + 1, Cause: origin.cause, Chain: origin.chain,
		AddedAt: s.now.UnixNano(), ChangedAt: s.now.UnixNano(), AddKey: req.Key,
	}
	warning, err := s.passGate(c, config.TaskCreated, w.session, w.place, &row)
	if err != nil {
		return none, err
	}
	w.bucket.Take(s.rate(w.session), s.now)
	s.spend(w.session)
	row.ID = s.marks.Task + 1
	view := s.taskView(w.place, s.putTask(row, ""))
	view.Warning = warning
	return view, nil
}

// Tasks lists a page of the caller's task list.
func (s *State) Tasks(c *Call, req protocol.TaskListRequest) (list protocol.TaskList, err error) {
	w, err := s.worker(c, s.inspector)
	all, size := s.tasks.all[w.place.Group()], 0
	if err != nil || all == nil {
		return list, err
	}
	all.Ascend(req.From, func(id protocol.TaskID) bool {
		if len(list.Tasks) == PageSize || size > deliveryBytes {
			list.Next = id
			return false
		}
		t := s.taskView(w.place, s.tasks.get(id))
		if req.Preview || !w.shell() {
			t.Title, t.Result = t.Preview(), envelope.Message{Text: t.Result}.Preview()
		}
		list.Tasks, size = append(list.Tasks, t), size+len(t.Title)+len(t.Result)
		return true
	})
	return list, nil
}

// ShowTask returns a task whole. An agent that reads a peer's open task stands at least at its hop.
func (s *State) ShowTask(c *Call, req protocol.TaskRequest) (protocol.Task, error) {
	w, err := s.worker(c, s.inspector)
	if err != nil {
		return protocol.Task{}, err
	}
	t, err := s.task(w, req.ID)
	if err == nil && !w.shell() && unfinished(t) && t.Hop > s.depth(w.session) {
		s.handTask(w.session, t)
	}
	return s.taskView(w.place, t), err
}

// handTask is a delivery of t's text to x. One's own words are no hop.
func (s *State) handTask(x *session, t *record.Task) {
	if t.From.ID == x.ID {
		return
	}
	g := x.guard
	g.Depth, g.DepthAt, g.Cause, g.Chain = t.Hop, s.now.UnixNano(), t.Cause, t.Chain
	s.putGuard(g)
}

// owned returns a task that the caller may finish or release.
func (s *State) owned(w worker, id protocol.TaskID) (*record.Task, error) {
	t, err := s.task(w, id)
	switch {
	case err != nil:
		return nil, err
	case t.State == protocol.TaskCompleted:
		return nil, protocol.Errorf(protocol.Refused, "%s is already completed", id)
	case !w.person() && !w.is(t.Owner):
		return nil, protocol.Errorf(protocol.Forbidden, "%s is %s, and only its owner or the person can finish or release it", id, s.taskView(w.place, t).Standing()).
			Hintf("claim a task before you work on it")
	}
	return t, nil
}

// FinishTask completes a task. The result is clean.
func (s *State) FinishTask(c *Call, req protocol.TaskDoneRequest) (none protocol.Task, err error) {
	w, repeated, err := s.changer(c, &req.Key)
	if err != nil || repeated != nil {
		return s.taskView(w.place, repeated), err
	}
	t, err := s.owned(w, req.ID)
	if err = cmp.Or(err, s.checkTaskRoom(0, len(req.Result))); err != nil {
		return none, err
	}
	// The gate looks at the worktree in which the work was done.
	doer, place := w.session, w.place
	if owner := s.session(t.Owner.ID); owner != nil && owner != doer && !owner.Gone && owner.Place.Group() == t.Group {
		doer, place = owner, owner.Place
	}
	row := *t
	if row.State, row.Result = protocol.TaskCompleted, req.Result; row.Owner.ID == 0 || req.Result != "" {
		row.Owner = party(w.session) // A result is attributed to whoever wrote it.
	}
	warning, err := s.passGate(c, config.TaskCompleted, doer, place, &row)
	if err != nil {
		return none, err
	}
	view := s.taskView(w.place, s.putTask(row, req.Key))
	view.Warning = warning
	return view, nil
}

// ReleaseTask makes a claimed task free again.
func (s *State) ReleaseTask(c *Call, req protocol.TaskRequest) (protocol.Task, error) {
	w, repeated, err := s.changer(c, &req.Key)
	if err != nil || repeated != nil {
		return s.taskView(w.place, repeated), err
	}
	t, err := s.owned(w, req.ID)
	if err = cmp.Or(err, s.checkAllowance(w.session)); err != nil {
		return protocol.Task{}, err
	}
	s.spend(w.session)
	return s.taskView(w.place, s.freeTask(*t, req.Key)), nil
}

func (s *State) freeTask(row record.Task, key string) *record.Task {
	row.State, row.Owner = protocol.TaskPending, record.Party{}
	return s.putTask(row, key)
}

// RemoveTask drops a task, which then blocks no other. An agent may drop only what it added.
func (s *State) RemoveTask(c *Call, req protocol.TaskRequest) (none protocol.Task, err error) {
	w, err := s.worker(c, s.inspector)
	if err != nil {
		return none, err
	}
	t, err := s.task(w, req.ID)
	switch view := s.taskView(w.place, t); {
	case err != nil:
		return none, err
	case !w.person() && !w.is(t.From):
		return none, protocol.Errorf(protocol.Forbidden, "%s was added by %s, and only that session or the person can remove it", t.ID, view.From)
	case !w.person() && t.State == protocol.TaskInProgress && !w.is(t.Owner):
		return none, errClaimed(view)
	case !w.person() && unfinished(t) && s.tasks.dependents[t.ID] != nil: // That would free them past any gate.
		return none, protocol.Errorf(protocol.Forbidden, "other tasks come after %s, so only the person can remove it unfinished", t.ID).Hintf("finish it, or remove those first")
	default:
		s.emit(record.Event{DropTask: t.ID})
		s.agenda.lists = append(s.agenda.lists, t.Group)
		return view, nil
	}
}

// tidyTasks drops old tasks that are completed, or whose repository has no session left.
func (s *State) tidyTasks() {
	for _, t := range s.tasks.byID.Values() {
		if s.now.UnixNano()-t.ChangedAt > int64(s.settings.HistoryAge) && (!unfinished(t) || s.groups[t.Group] == nil) {
			s.emit(record.Event{DropTask: t.ID})
		}
	}
}
