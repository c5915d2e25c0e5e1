package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/relay/relay/protocol"
)

// This file has the requests of a task's author: to add, edit, remove, accept and reopen it.

// A draft is a task to add, or an edit. An edit changes only the fields that it sets.
type draft struct {
	title string
	// to and after count if assigns and orders are set. afterPlanned has places in the same plan.
	assigns, orders bool
	to              *session
	after           []protocol.TaskID
	afterPlanned    []int
	hold, review    *bool
}

func (r reasons) add(code protocol.Code, applies bool) { r[code] = r[code] || applies }

// fill gives t what a draft of x's sets, and adds the causes to refuse that. plan has the tasks that are added with t.
func (m *model) fill(t *task, d draft, x *session, plan []*task, code protocol.Code, causes reasons) {
	t.title, t.hold, t.review = cmp.Or(d.title, t.title), *cmp.Or(d.hold, &t.hold), *cmp.Or(d.review, &t.review)
	if d.assigns {
		t.assignee = d.to
	}
	if d.to != nil {
		causes.add(protocol.Usage, d.to.repo != x.repo)
		causes.add(protocol.Forbidden, !x.reaches(d.to))
		causes.add(protocol.UnknownSession, code != "" && x.container && !x.reaches(d.to))
		causes.add(protocol.Refused, d.to.barred())
	}
	if d.orders {
		t.after = filter(m.taskList(x), func(other *task) bool { return slices.Contains(d.after, other.id) })
		causes.add(protocol.UnknownTask, slices.ContainsFunc(d.after, func(id protocol.TaskID) bool { return m.task(x, id) == nil }))
	}
	for _, i := range d.afterPlanned {
		t.after = append(t.after, plan[i])
	}
}

// comesAfter reports whether a chain of tasks leads from t back to the one that is sought.
func (t *task) comesAfter(sought *task) bool {
	earlier := slices.Clone(t.after)
	for i := 0; i < len(earlier); i++ {
		if earlier[i].state != removed {
			earlier = append(earlier, filter(earlier[i].after, func(other *task) bool { return !slices.Contains(earlier, other) })...)
		}
	}
	return slices.Contains(earlier, sought)
}

// planReplied adds all of a plan's tasks, or none. Each costs one of the allowance, and together they cost one token.
func (m *model) planReplied(c *command, op string, code protocol.Code, answer []byte) {
	x, causes := c.by, m.priceWork(c.by, code)
	causes.add(protocol.AllowanceSpent, x.agent && x.spent+len(c.drafts) > allowance)
	var plan []*task
	for range c.drafts {
		plan = append(plan, &task{state: protocol.TaskPending, author: x, hop: x.depth + 1})
	}
	for i, d := range c.drafts {
		m.fill(plan[i], d, x, plan, code, causes)
	}
	causes.add(protocol.Usage, slices.ContainsFunc(plan, func(t *task) bool { return t.comesAfter(t) }))
	if !m.judge(c, code, causes) {
		return
	}
	m.requireGate(c)
	got := tasksIn(op, answer)
	m.require(len(got) == len(plan), "%s added %s", c.name, answer)
	for i, t := range plan {
		m.require(got[i].ID > m.lastTask[x.machine] && x.isAt(got[i].From, x.machine) && got[i].Hop == t.hop, "the new tasks are %s", answer)
		t.id, m.lastTask[x.machine] = got[i].ID, got[i].ID
		x.spend()
	}
	x.takeToken(m.now)
	m.tasks, c.result = append(m.tasks, plan...), plan[0].id
}

// authorsOnly returns the causes to refuse what only a task's author or the person may do, and what costs as much as a message.
func (x *session) authorsOnly(t *task, now time.Time, code protocol.Code) reasons {
	return reasons{protocol.Forbidden: x.agent && t.author != x, protocol.AllowanceSpent: x.outOfAllowance(), protocol.RateLimited: x.outOfTokens(now, code)}
}

func (m *model) editReplied(c *command, t *task, code protocol.Code) {
	x, d, edited := c.by, c.drafts[0], *t
	causes := x.authorsOnly(t, m.now, code)
	causes.add(protocol.Refused, t.done())
	m.fill(&edited, d, x, nil, code, causes)
	causes.add(protocol.Usage, edited.comesAfter(t))
	m.sawIf(code == protocol.Usage && edited.comesAfter(t), "edit would close a cycle")
	if d.to != nil && d.to != t.owner {
		edited.state, edited.owner = protocol.TaskPending, nil
	}
	if d.title != "" && edited.owner == nil { // A new text for an owner is rework, which adds no hop.
		edited.hop = max(t.hop, x.depth+1)
		causes.add(protocol.HopLimit, edited.hop > maxHops)
	}
	if !m.judge(c, code, causes) {
		return
	}
	if d.title != "" {
		m.requireGate(c)
	}
	m.chargeWork(x)
	if edited.assignee != t.assignee || !t.ready() {
		edited.woken = nil
	}
	if edited.owner == t.owner {
		m.tell(t.owner, x, news{topic: hasEdited, about: t})
	} else {
		m.tell(t.owner, x, news{topic: hasTaken, about: t})
	}
	m.move(t, edited.state, edited.owner)
	*t = edited
}

func (m *model) removeReplied(c *command, t *task, code protocol.Code) {
	x, was := c.by, *t
	awaited := t.open() && m.findTask(x, func(other *task) bool { return slices.Contains(other.after, t) }) != nil
	causes := reasons{
		protocol.Forbidden: x.agent && (t.author != x || awaited),
		protocol.Claimed:   x.agent && t.state == protocol.TaskInProgress && t.owner != x,
	}
	if !m.judge(c, code, causes) {
		return
	}
	m.move(t, removed, nil)
	if !was.open() {
		return
	}
	m.tell(was.owner, x, news{hasRemoved, t, was.done()})
	if t.author != was.owner {
		m.tellOfEnd(t, x, hasRemoved)
	}
}

// reviewReplied takes an accept or a reopen. The person may judge a task of any repository.
func (m *model) reviewReplied(c *command, op string, code protocol.Code) {
	x, t := c.by, m.task(c.by, c.task)
	for _, other := range m.tasks {
		if !x.agent && other.id == c.task && other.author.machine == x.machine && other.state != removed {
			t = other
		}
	}
	switch {
	case t == nil:
		m.judge(c, code, reasons{protocol.UnknownTask: true})
	case op == "task_reopen":
		m.reopenReplied(c, t, code)
	case m.judge(c, code, reasons{protocol.Forbidden: x.agent && t.author != x, protocol.Refused: t.state != protocol.TaskInReview}):
		m.move(t, protocol.TaskCompleted, t.owner)
		m.tellOfEnd(t, x, isCompleted)
	}
}

func (m *model) reopenReplied(c *command, t *task, code protocol.Code) {
	x, owner := c.by, t.owner
	causes := x.authorsOnly(t, m.now, code)
	causes.add(protocol.Refused, !t.done())
	if !m.judge(c, code, causes) {
		return
	}
	m.chargeWork(x)
	t.note, t.woken = c.note, nil
	if m.gone(owner) {
		m.saw("reopened for an owner that is gone")
		m.move(t, protocol.TaskPending, nil)
		t.assignee = owner
		return
	}
	m.move(t, protocol.TaskInProgress, owner)
	if i := slices.IndexFunc(m.commands, func(w *command) bool { return w.by == owner && w.claims && w.task == 0 }); i >= 0 {
		m.saw("reopened for a waiting claim")
		m.commands[i].sentBack = t
		return
	}
	m.tell(owner, x, news{topic: isSentBack, about: t})
}
