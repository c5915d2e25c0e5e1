package sim

import (
	"fmt"

	"github.com/relay/relay/protocol"
)

// someTask returns one of the latest ids on x's machine, which may be gone or another repository's.
func (s *simulation) someTask(x *session) protocol.TaskID {
	return protocol.TaskID(max(1, int(s.lastTask[x.machine])-s.random.IntN(4)))
}

func (s *simulation) addTask() {
	c := &command{by: s.someone()}
	line := fmt.Sprintf("task_add title=work key=k%d", s.serial)
	if s.oneIn(3) {
		c.task = s.someTask(c.by)
		line += fmt.Sprintf(" after=[%s]", c.task)
	}
	s.runKeyed(c, line)
}

func (s *simulation) claimTask() {
	c := &command{by: s.someone(), claims: s.oneIn(4)}
	line := fmt.Sprintf("task_claim key=k%d", s.serial)
	if c.claims {
		line, c.timeout = line+" wait", s.someTimeout()
	} else if s.oneIn(2) {
		c.task = s.someTask(c.by)
		line += fmt.Sprintf(" id=%s", c.task)
	}
	s.runKeyed(c, line)
}

func (s *simulation) runKeyed(c *command, line string) {
	s.run(c, "%s", line)
	if c.waiting && !c.claims && s.oneIn(2) {
		s.finishGate()
	}
	s.retry = func() {
		if c.result != 0 {
			s.run(&command{by: c.by, retry: true, task: c.result}, "%s", line)
		}
	}
	if s.oneIn(4) {
		s.retry()
	}
}

func (s *simulation) changeTask() {
	c := &command{by: s.someone()}
	c.task, s.retry = s.someTask(c.by), nil
	if t := s.task(c.by, c.task); t != nil && t.owner != nil && s.oneIn(2) {
		c.by = t.owner
	}
	s.run(c, "task_%s id=%s", pick(s, "done", "done", "release", "remove"), c.task)
}

func (s *simulation) spawn() {
	if x := pick(s, s.sessions...); x.agent {
		h := &helper{name: fmt.Sprint("h", s.serial), parent: x}
		s.run(&command{by: x, helper: h}, "spawn name=%s host=claude prompt=help", h.name)
	}
}

// advanceHelper has somebody decide on a request, or ends a launch or a helper.
func (s *simulation) advanceHelper() {
	h := pick(s, s.liveHelpers()...)
	if h == nil {
		return
	}
	switch machine := h.parent.machine; {
	case h.stage == protocol.HelperRequested:
		by := pick(s, s.owners[machine], s.owners[machine], h.parent)
		verb := pick(s, "approve", "approve", "approve", "deny")
		if !by.agent {
			h.stage = map[string]protocol.HelperStage{"approve": protocol.HelperLaunching, "deny": protocol.HelperEnded}[verb]
		}
		s.run(&command{by: by, helper: h}, "%s id=%s", verb, h.request)
	case h.stage == protocol.HelperLaunching && s.oneIn(6):
		h.stage = protocol.HelperEnded
		s.step("launch %s fails on=%s", h.name, machine)
	case h.stage == protocol.HelperLaunching:
		h.stage = protocol.HelperStarted
		s.saw("helper started")
		s.step("launch %s succeeds on=%s", h.name, machine)
	case s.oneIn(4):
		h.stage = protocol.HelperEnded
		s.step("%s dies", h.name)
	}
}
