package sim

import (
	"slices"
	"time"

	"github.com/relay/relay/protocol"
)

// This file has the model's tasks, and the requests of those who work on them.

type task struct {
	id                      protocol.TaskID
	title, note             string
	state                   protocol.TaskState
	author, owner, assignee *session
	after                   []*task
	hold, review            bool
	hop                     int
	// woken have been told that it is ready, or have given it up. offeredAt is when the last was told.
	woken     []*session
	offeredAt time.Time
}

// removed is the state of a task that is in no list.
const removed protocol.TaskState = "removed"

// A taskRequest is what a command asked about tasks.
type taskRequest struct {
	// task is the one that it named, and result the one that it got.
	task, result protocol.TaskID
	// drafts are the tasks to add, or the one edit.
	drafts []draft
	note   string
	// wantsNext is set for a done that also claims, and next is what it got.
	wantsNext bool
	next      *task
	// sentBack is the reopened task with which a claim that waits has to end.
	sentBack *task
}

func (t *task) open() bool { return t.state != protocol.TaskCompleted && t.state != removed }
func (t *task) done() bool {
	return t.state == protocol.TaskInReview || t.state == protocol.TaskCompleted
}

func (t *task) blockers() []*task { return filter(t.after, (*task).open) }

func (t *task) ready() bool { return t.state == protocol.TaskPending && !t.hold && t.blockers() == nil }

func (t *task) readyFor(x *session) bool { return t.ready() && (t.assignee == nil || t.assignee == x) }

// barred reports whether x's policy keeps it from the task list.
func (x *session) barred() bool { return x.agent && x.holdsOrRefuses() }

// gone reports whether x is not there to work. The container is there only while it waits for mail.
func (m *model) gone(x *session) bool {
	return x.barred() || x.agent && x.state == protocol.Offline && !m.hasReader(x)
}

// taskList returns the tasks of x's repository.
func (m *model) taskList(x *session) []*task {
	return filter(m.tasks, func(t *task) bool {
		return t.state != removed && t.author.machine == x.machine && t.author.repo == x.repo
	})
}

func (m *model) findTask(x *session, fits func(*task) bool) *task {
	if found := filter(m.taskList(x), fits); found != nil {
		return found[0]
	}
	return nil
}

func (m *model) task(x *session, id protocol.TaskID) *task {
	return m.findTask(x, func(t *task) bool { return t.id == id })
}

// nextFor returns the task that a claim with no id takes.
func (m *model) nextFor(x *session) *task {
	if own := m.findTask(x, func(t *task) bool { return t.ready() && t.assignee == x }); own != nil {
		return own
	}
	return m.findTask(x, func(t *task) bool { return t.readyFor(x) })
}

// move puts a task into a state, with an owner or none.
func (m *model) move(t *task, state protocol.TaskState, owner *session) {
	if state != t.state {
		m.outdateNotices(t)
	}
	t.state, t.owner = state, owner
}

// dropClaims frees what an agent that has exited was working on. The next agent there has been told nothing.
func (m *model) dropClaims(x *session) {
	for _, t := range m.tasks {
		if t.owner == x && t.state == protocol.TaskInProgress {
			m.saw("claim lost by an exit")
			m.tell(t.author, x, news{topic: hasGone, about: t})
			m.move(t, protocol.TaskPending, nil)
		}
		if t.assignee == x {
			t.woken = nil
		}
	}
	x.seeker = seeker{}
	m.outdateOffers(x)
}

func (m *model) taskReplied(c *command, op string, code protocol.Code, answer []byte) {
	x := c.by
	switch t := m.task(x, c.task); {
	case x.barred() && (code != "" || !c.retry):
		m.judge(c, code, reasons{protocol.Refused: true})
	case c.retry:
		m.retryReplied(c, op, code, answer)
	case code == protocol.Refused && !c.claims && (m.verdict == "refuses" || m.verdict == "hangs"):
	case code == protocol.Limit:
		m.require(m.gatesRunning[x.machine] >= 8, "%s got limit without cause", c.name)
	case op == "task_add", op == "task_plan":
		m.planReplied(c, op, code, answer)
	case op == "task_claim":
		m.claimReplied(c, code, answer)
	case op == "task_accept", op == "task_reopen":
		m.reviewReplied(c, op, code)
	case t == nil:
		m.judge(c, code, reasons{protocol.UnknownTask: true})
	case op == "task_edit":
		m.editReplied(c, t, code)
	case op == "task_remove":
		m.removeReplied(c, t, code)
	case op == "task_release":
		m.releaseReplied(c, t, code)
	default:
		m.doneReplied(c, t, code, answer)
	}
	if code == "" && c.result == 0 {
		c.result = c.task
	}
	m.outdateOffers(nil)
}

// tasksIn returns the tasks of a reply.
func tasksIn(op string, answer []byte) []protocol.Task {
	if op == "task_plan" {
		return result[protocol.TaskList](answer).Tasks
	}
	return []protocol.Task{result[protocol.Task](answer)}
}

// retryReplied requires a repeated request to change nothing, except that a done may find the next task that it has not got.
func (m *model) retryReplied(c *command, op string, code protocol.Code, answer []byte) {
	m.require(code == "", "the retry for %s got %s", c.task, answer)
	got := tasksIn(op, answer)
	m.require(len(got) == max(1, len(c.drafts)) && got[0].ID == c.task, "the retry for %s got %s", c.task, answer)
	if c.next != nil && c.next.owner == c.by {
		m.require(got[0].Next != nil && got[0].Next.ID == c.next.id, "the retry for %s got %s", c.task, answer)
	} else if c.wantsNext {
		m.tookNext(c, got[0].Next)
	}
}

// requireGate requires a change in the repository that has gates to come with a gate's consent.
func (m *model) requireGate(c *command) {
	m.require(c.by.repo != "shop" || m.verdict == "passes" || m.verdict == "breaks", "%s got past its gate", c.name)
}

// claimable returns the task that a claim is for, and the causes to refuse that.
func (m *model) claimable(c *command) (*task, reasons) {
	if c.task == 0 {
		t := m.nextFor(c.by)
		return t, reasons{protocol.NoTask: t == nil}
	}
	t := m.task(c.by, c.task)
	if t == nil {
		return nil, reasons{protocol.UnknownTask: true}
	}
	return t, reasons{
		protocol.Claimed: t.state != protocol.TaskPending || t.assignee != nil && t.assignee != c.by,
		protocol.Blocked: t.hold || t.blockers() != nil,
	}
}

// claimIsDue reports whether a claim has no more cause to wait.
func (m *model) claimIsDue(c *command) bool {
	_, causes := m.claimable(c)
	return c.sentBack != nil || causes[protocol.Claimed] || !causes[protocol.NoTask] && !causes[protocol.Blocked]
}

func (m *model) claimReplied(c *command, code protocol.Code, answer []byte) {
	x := c.by
	if c.sentBack != nil {
		m.require(code == "" && result[protocol.Task](answer).ID == c.sentBack.id, "%s got %s in place of %s", c.name, answer, c.sentBack.id)
		x.seeker = seeker{}
		return
	}
	t, causes := m.claimable(c)
	m.require(!c.claims || code != protocol.NoTask && code != protocol.Blocked, "%s got %s, and should wait", c.name, code)
	if m.judge(c, code, causes) {
		m.took(x, t, result[protocol.Task](answer))
		c.result = t.id
		return
	}
	if code != protocol.UnknownTask {
		x.seeks, x.maySeek = true, true
	}
	if t != nil && t.state == protocol.TaskPending {
		m.sawIf(code == protocol.Claimed, "claim of another's task")
		m.sawIf(code == protocol.Blocked && t.hold, "claim of a held task")
		m.sawIf(code == protocol.Blocked && slices.ContainsFunc(t.blockers(), (*task).done), "claim blocked by a review")
	}
}

// took requires that a claim got t, with what came of the tasks before it.
func (m *model) took(x *session, t *task, got protocol.Task) {
	m.require(got.ID == t.id && x.isAt(got.Owner, x.machine), "%s claimed %s for %s, and should have got %s", x.name, got.ID, got.Owner, t.id)
	before := filter(t.after, func(other *task) bool { return other.state != removed })
	m.require(slices.EqualFunc(got.Before, before, func(a protocol.Task, b *task) bool { return a.ID == b.id }), "%s comes with %v", t.id, got.Before)
	m.sawIf(m.findTask(x, func(other *task) bool { return other.readyFor(x) }) != t && t.assignee == x, "own task taken first")
	m.move(t, protocol.TaskInProgress, x)
	m.claimed(x, t)
	x.seeker = seeker{}
}

// tookNext takes the claim that a done has made.
func (m *model) tookNext(c *command, got *protocol.Task) {
	c.next = m.nextFor(c.by)
	m.require((got == nil) == (c.next == nil), "%s got %v as its next task, and should have got %v", c.name, got, c.next)
	if got == nil {
		c.by.seeks, c.by.maySeek = true, true
		return
	}
	m.saw("done claimed the next")
	m.took(c.by, c.next, *got)
}

// ownersOnly returns the causes to refuse what only a task's owner or the person may do.
func ownersOnly(x *session, t *task) reasons {
	return reasons{protocol.Refused: t.done(), protocol.Forbidden: x.agent && t.owner != x}
}

func (m *model) doneReplied(c *command, t *task, code protocol.Code, answer []byte) {
	x, owner := c.by, t.owner
	if !m.judge(c, code, ownersOnly(x, t)) {
		return
	}
	m.requireGate(c)
	m.tell(owner, x, news{topic: hasFinished, about: t})
	if owner == nil {
		owner = x
	}
	if t.review {
		m.move(t, protocol.TaskInReview, owner)
		m.tell(t.author, x, news{topic: isInReview, about: t})
	} else {
		m.move(t, protocol.TaskCompleted, owner)
		m.tellOfEnd(t, x, isCompleted)
	}
	if c.wantsNext {
		m.tookNext(c, result[protocol.Task](answer).Next)
	}
}

func (m *model) releaseReplied(c *command, t *task, code protocol.Code) {
	x, causes := c.by, ownersOnly(c.by, t)
	causes[protocol.AllowanceSpent] = x.outOfAllowance()
	if !m.judge(c, code, causes) {
		return
	}
	x.spend()
	if t.owner != nil {
		m.tell(t.owner, x, news{topic: hasTaken, about: t})
		m.tell(t.author, x, news{topic: hasReleased, about: t})
		t.woken = append(t.woken, t.owner)
	}
	m.move(t, protocol.TaskPending, nil)
}

func idsOf(tasks []*task) (ids []protocol.TaskID) {
	for _, t := range tasks {
		ids = append(ids, t.id)
	}
	return ids
}

// checkTasks compares the list of x's repository with the model's.
func (m *model) checkTasks(x *session, list []protocol.Task) {
	want := m.taskList(x)
	m.require(len(list) == len(want), "%s is shown %d tasks, and there are %d", x.name, len(list), len(want))
	names := func(address string, y *session) bool {
		return y == nil && address == "" || y != nil && y.isAt(address, x.machine)
	}
	for i, t := range want {
		got := list[i]
		same := got.ID == t.id && got.State == t.state && got.Title == t.title && got.Note == t.note && got.Hop == t.hop &&
			names(got.From, t.author) && names(got.Owner, t.owner) && names(got.To, t.assignee) && got.Hold == t.hold && got.Review == t.review &&
			slices.Equal(got.After, idsOf(t.after)) && slices.Equal(got.BlockedBy, idsOf(t.blockers()))
		m.require(same, "a task is %+v, and should be %+v", got, t)
	}
}
