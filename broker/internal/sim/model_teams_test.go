package sim

import (
	"slices"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

type task struct {
	id            protocol.TaskID
	author, owner *session
	after         *task
	hop           int
	done, removed bool
	assignee      *session
	// woken have been told that it is ready, or have given it up.
	woken []*session
}

func (t *task) open() bool { return !t.done && !t.removed }

func (t *task) readyFor(x *session) bool {
	return t.open() && t.owner == nil && !t.blocked() && (t.assignee == nil || t.assignee == x)
}

func (t *task) blocked() bool { return t.after != nil && !t.after.done && !t.after.removed }

// taskList returns the tasks of x's repository.
func (m *model) taskList(x *session) []*task {
	return filter(m.tasks, func(t *task) bool { return !t.removed && t.author.machine == x.machine && t.author.repo == x.repo })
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

func (m *model) oldestReady(x *session) *task {
	return m.findTask(x, func(t *task) bool { return t.readyFor(x) })
}

func (m *model) dropClaims(x *session) {
	for _, t := range m.tasks {
		if t.owner == x && t.open() {
			m.saw("claim lost by an exit")
			m.tell(t.author, x, news{topic: hasGone, about: t})
			t.owner = nil
		}
	}
	x.seeking = false
	m.outdateOffers(x)
}

func (m *model) taskReplied(c *command, op string, code protocol.Code, answer []byte) {
	x := c.by
	switch t := m.task(x, c.task); {
	case x.agent && x.holdsOrRefuses() && (code != "" || !c.retry):
		m.judge(c, code, reasons{protocol.Refused: true})
	case c.retry:
		m.require(code == "" && result[protocol.Task](answer).ID == c.task, "the retry for %s got %s", c.task, answer)
	case code == protocol.Refused && (m.verdict == "refuses" || m.verdict == "hangs"):
	case code == protocol.Limit:
		m.require(m.gatesRunning[x.machine] >= 8, "%s got limit without cause", c.name)
	case op == "task_add":
		m.addReplied(c, t, code, answer)
	case op == "task_claim":
		m.claimReplied(c, t, code, answer)
	case t == nil:
		m.judge(c, code, reasons{protocol.UnknownTask: true})
	default:
		m.changeReplied(c, t, op, code)
	}
}

// requireGate requires a change in the repository that has gates to come with a gate's consent.
func (m *model) requireGate(c *command) {
	m.require(c.by.repo != "shop" || m.verdict == "passes" || m.verdict == "breaks", "%s got past its gate", c.name)
}

func (m *model) addReplied(c *command, after *task, code protocol.Code, answer []byte) {
	x, causes := c.by, m.priceWork(c.by, code)
	causes[protocol.UnknownTask] = c.task != 0 && after == nil
	if !m.judge(c, code, causes) {
		return
	}
	m.requireGate(c)
	got := result[protocol.Task](answer)
	t := &task{id: got.ID, author: x, after: after, hop: m.chargeWork(x)}
	m.require(got.ID > m.lastTask[x.machine] && x.isAt(got.From, x.machine) && got.Hop == t.hop, "the new task is %s", answer)
	m.tasks, m.lastTask[x.machine], c.result = append(m.tasks, t), t.id, t.id
}

func (m *model) claimReplied(c *command, t *task, code protocol.Code, answer []byte) {
	if c.task == 0 {
		t = m.oldestReady(c.by)
	}
	causes := reasons{protocol.NoTask: c.task == 0 && !c.claims, protocol.UnknownTask: c.task != 0}
	if t != nil {
		causes = reasons{protocol.Blocked: t.blocked(), protocol.Claimed: t.owner != nil || t.done}
	}
	c.by.seeking = code != "" && (c.by.seeking || code != protocol.UnknownTask)
	if m.judge(c, code, causes) {
		got := result[protocol.Task](answer)
		m.require(t != nil && got.ID == t.id && c.by.isAt(got.Owner, c.by.machine), "%s claimed %s", c.name, answer)
		t.owner, c.result = c.by, t.id
		m.claimed(c.by, t)
		m.outdateNotices(t)
	}
}

func (m *model) changeReplied(c *command, t *task, op string, code protocol.Code) {
	x := c.by
	causes := reasons{protocol.Refused: t.done, protocol.Forbidden: x.agent && t.owner != x}
	switch op {
	case "task_done":
		if m.judge(c, code, causes) {
			m.requireGate(c)
			t.done = true
			m.outdateNotices(t)
			m.tell(t.owner, x, news{topic: hasFinished, about: t})
			m.tellOfEnd(t, x, isCompleted)
		}
	case "task_release":
		causes[protocol.AllowanceSpent] = x.outOfAllowance()
		if m.judge(c, code, causes) {
			if t.owner != nil {
				m.tell(t.owner, x, news{topic: hasTaken, about: t})
				m.tell(t.author, x, news{topic: hasReleased, about: t})
				t.woken = append(t.woken, t.owner)
			}
			t.owner = nil
			x.spend()
		}
	case "task_remove":
		awaited := !t.done && m.findTask(x, func(other *task) bool { return other.after == t }) != nil
		t.removed = m.judge(c, code, reasons{
			protocol.Forbidden: x.agent && (t.author != x || awaited),
			protocol.Claimed:   x.agent && !t.done && t.owner != nil && t.owner != x,
		})
		if t.removed && !t.done {
			m.outdateNotices(t)
			m.tell(t.owner, x, news{topic: hasRemoved, about: t})
			if t.author != t.owner {
				m.tellOfEnd(t, x, hasRemoved)
			}
		}
	}
}

// checkTasks compares the list of x's repository with the model's.
func (m *model) checkTasks(x *session, list []protocol.Task) {
	want := m.taskList(x)
	m.require(len(list) == len(want), "%s is shown %d tasks, and there are %d", x.name, len(list), len(want))
	for i, t := range want {
		got := list[i]
		right := got.State == protocol.TaskPending && got.Owner == ""
		if t.done {
			right = got.State == protocol.TaskCompleted
		} else if t.owner != nil {
			right = got.State == protocol.TaskInProgress && t.owner.isAt(got.Owner, x.machine)
		}
		m.require(got.ID == t.id && right, "%s is %s, with the owner %q", got.ID, got.State, got.Owner)
	}
}

type helper struct {
	name    string
	parent  *session
	request envelope.ID
	hop     int
	// undecided is when its request counts as denied.
	undecided time.Time
	stage     protocol.HelperStage
}

func (m *model) liveHelpers() []*helper {
	for _, h := range m.helpers {
		if h.stage == protocol.HelperRequested && !m.now.Before(h.undecided) {
			m.saw("helper request expired")
			h.stage = protocol.HelperEnded
		}
	}
	return filter(m.helpers, func(h *helper) bool { return h.stage != protocol.HelperEnded })
}

func (m *model) helperReplied(c *command, op string, code protocol.Code, answer []byte) {
	x, h := c.by, c.helper
	if op != "spawn" {
		launchFailed := op == "approve" && h.stage == protocol.HelperEnded && code == protocol.Failed
		m.judge(c, code, reasons{protocol.Forbidden: x.agent, protocol.Failed: launchFailed})
		return
	}
	all := filter(m.liveHelpers(), func(other *helper) bool { return other.parent.machine == x.machine })
	own := filter(all, func(other *helper) bool { return other.parent == x })
	causes := m.priceWork(x, code)
	causes[protocol.Limit], causes[protocol.Forbidden] = len(own) >= 3 || len(all) >= 10, x.container
	m.sawIf(code == protocol.Limit && len(own) < 3, "all agents have 10 helpers")
	if m.judge(c, code, causes) {
		h.request, h.hop, h.stage, h.undecided = result[protocol.Helper](answer).ID, m.chargeWork(x), protocol.HelperRequested, m.now.Add(10*time.Minute)
		m.helpers = append(m.helpers, h)
	}
}

// checkHelpers requires a live helper's prompt to wait for it, and to be held exactly until it is approved.
func (m *model) checkHelpers(machine string, queues []envelope.Message) {
	m.liveHelpers()
	for _, h := range filter(m.helpers, func(h *helper) bool { return h.parent.machine == machine }) {
		var prompt envelope.Message
		if i := slices.IndexFunc(queues, func(shown envelope.Message) bool { return shown.ID == h.request }); i >= 0 {
			prompt = queues[i]
		}
		m.require((prompt.State == envelope.Held) == (h.stage == protocol.HelperRequested), "%s is %s, and its prompt is %q", h.name, h.stage, prompt.State)
		m.require(h.stage == protocol.HelperEnded || prompt.Hop == h.hop, "the prompt of %s has hop %d, and should have %d", h.name, prompt.Hop, h.hop)
	}
}
