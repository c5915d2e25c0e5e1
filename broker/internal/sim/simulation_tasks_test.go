package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/relay/relay/protocol"
)

// someTask returns one of the latest ids of x's list, or now and then one that may be gone or another repository's.
func (s *simulation) someTask(x *session) protocol.TaskID {
	if list := s.taskList(x); list != nil && !s.oneIn(6) {
		return pick(s, list[max(0, len(list)-4):]...).id
	}
	return protocol.TaskID(max(1, int(s.lastTask[x.machine])-s.random.IntN(4)))
}

// taskIn returns a task of any list that is in one of the states, or nil.
func (s *simulation) taskIn(states ...protocol.TaskState) *task {
	return pick(s, filter(s.tasks, func(t *task) bool { return slices.Contains(states, t.state) })...)
}

// mostly returns x, or now and then anybody.
func (s *simulation) mostly(x *session) *session {
	if x == nil || s.oneIn(5) {
		return s.someone()
	}
	return x
}

func (s *simulation) draft(x *session) draft {
	d := draft{title: fmt.Sprint("w", s.serial), assigns: s.oneIn(3), orders: s.oneIn(3)}
	if d.assigns && !s.oneIn(6) {
		d.to = pick(s, filter(s.cast, func(y *session) bool { return y.machine == x.machine && (y.repo == x.repo || s.oneIn(6)) })...)
	}
	if d.orders && s.taskList(x) != nil {
		d.after = []protocol.TaskID{s.someTask(x), s.someTask(x)}[:pick(s, 0, 1, 1, 1, 2)]
	}
	d.hold = pick(s, nil, nil, nil, new(false), new(false), new(true))
	d.review = pick(s, nil, new(false), new(true), new(true))
	return d
}

// fields returns a draft as x writes it.
func (d draft) fields(x *session) (words []string) {
	add := func(set bool, key string, value any) {
		if set {
			words = append(words, fmt.Sprint(key, "=", value))
		}
	}
	after := protocol.SpellTasks(d.after)
	for _, i := range d.afterPlanned {
		after = append(after, fmt.Sprint("p", i))
	}
	add(d.title != "", "title", d.title)
	add(d.orders || after != nil, "after", "["+strings.Join(after, ",")+"]")
	add(d.assigns, "to", `"`+cmp.Or(d.to, &session{}).localAddress(x.repo)+`"`)
	add(d.hold != nil, "hold", d.hold != nil && *d.hold)
	add(d.review != nil, "review", d.review != nil && *d.review)
	return words
}

func (s *simulation) addTask() {
	c := &command{by: s.someone()}
	c.drafts = []draft{s.draft(c.by)}
	s.runKeyed(c, "task_add "+strings.Join(c.drafts[0].fields(c.by), " "))
}

// planTasks adds tasks that mostly come after earlier ones of the plan. One that comes after any may close a cycle.
func (s *simulation) planTasks() {
	c, size := &command{by: s.someone()}, pick(s, 2, 2, 3)
	var objects []string
	for i := range size {
		d := s.draft(c.by)
		if s.oneIn(6) {
			d.afterPlanned = []int{s.random.IntN(size)}
		} else if i > 0 && !s.oneIn(3) {
			d.afterPlanned = []int{s.random.IntN(i)}
		}
		c.drafts, objects = append(c.drafts, d), append(objects, fmt.Sprintf("{name=p%d,%s}", i, strings.Join(d.fields(c.by), ",")))
	}
	s.runKeyed(c, "task_plan tasks=["+strings.Join(objects, ",")+"]")
}

func (s *simulation) editTask() {
	t := s.taskIn(protocol.TaskPending, protocol.TaskInProgress, protocol.TaskInReview)
	if t == nil {
		return
	}
	c := &command{by: s.mostly(t.author)}
	d := s.draft(c.by)
	if !s.oneIn(3) {
		d.title, d.hold = "", new(s.oneIn(4))
	}
	c.task, c.drafts = t.id, []draft{d}
	s.runKeyed(c, fmt.Sprintf("task_edit id=%s %s", t.id, strings.Join(d.fields(c.by), " ")))
}

func (s *simulation) claimTask() {
	c := &command{by: s.someone(), claims: s.oneIn(4)}
	if s.oneIn(2) {
		c.task = s.someTask(c.by)
	}
	s.claim(c)
}

func (s *simulation) claim(c *command) {
	if c.claims {
		c.timeout = s.someTimeout()
	}
	s.runKeyed(c, "task_claim"+flagIf(c.task != 0, "id="+c.task.String())+flagIf(c.claims, "wait"))
}

// changeTask has anybody try anything.
func (s *simulation) changeTask() {
	c := &command{by: s.someone()}
	c.task = s.someTask(c.by)
	if t := s.task(c.by, c.task); t != nil && t.owner != nil && s.oneIn(2) {
		c.by = t.owner
	}
	s.change(c, pick(s, "done", "release", "release", "remove", "remove", "accept", "reopen"))
}

// advanceTask has a task claimed or done, mostly by a session that may.
func (s *simulation) advanceTask() {
	switch t := s.taskIn(protocol.TaskPending, protocol.TaskInProgress); {
	case t == nil:
	case t.owner != nil:
		s.change(&command{by: s.mostly(t.owner), taskRequest: taskRequest{task: t.id}}, "done")
	default:
		near := filter(s.cast, func(x *session) bool { return x.machine == t.author.machine && x.repo == t.author.repo })
		s.claim(&command{by: s.mostly(cmp.Or(t.assignee, pick(s, near...))), taskRequest: taskRequest{task: pick(s, 0, t.id)}})
	}
}

// judgeTask has a task that is done accepted or reopened. Its owner may be waiting for the next by then.
func (s *simulation) judgeTask() {
	t := s.taskIn(protocol.TaskInReview, pick(s, protocol.TaskInReview, protocol.TaskCompleted))
	if t == nil {
		return
	}
	if s.oneIn(4) {
		s.claim(&command{by: t.owner, claims: true})
	}
	s.change(&command{by: s.mostly(t.author), taskRequest: taskRequest{task: t.id}}, pick(s, "accept", "reopen"))
}

// missAgent may send a task back to an agent that has exited.
func (s *simulation) missAgent(x *session) {
	if t := s.findTask(x, func(t *task) bool { return t.done() && t.owner == x && t.author != x }); t != nil {
		s.change(&command{by: t.author, taskRequest: taskRequest{task: t.id}}, "reopen")
	}
}

func (s *simulation) change(c *command, verb string) {
	line := fmt.Sprintf("task_%s id=%s", verb, c.task)
	switch verb {
	case "remove":
		s.retry = nil
		s.run(c, "%s", line)
		return
	case "done":
		c.wantsNext = s.oneIn(2)
		line += flagIf(c.wantsNext, "next")
	case "reopen":
		c.note = fmt.Sprint("n", s.serial)
		line += " note=" + c.note
	}
	s.runKeyed(c, line)
}

// runKeyed runs a request that is safe to repeat. It mostly has the request's gates end at once, and sometimes repeats it.
func (s *simulation) runKeyed(c *command, line string) {
	line += fmt.Sprintf(" key=k%d", s.serial)
	s.run(c, "%s", line)
	for c.waiting && !c.claims && !s.oneIn(5) {
		s.finishGate()
	}
	s.retry = func() {
		t := s.task(c.by, c.result)
		if t == nil || strings.HasPrefix(line, "task_claim") && t.owner != c.by { // With the task lost, that would be a new claim.
			return
		}
		again := &command{by: c.by, retry: true, taskRequest: c.taskRequest}
		again.task = c.result
		s.run(again, "%s", line)
		c.next = again.next
	}
	if s.oneIn(6) {
		s.retry()
	}
}
