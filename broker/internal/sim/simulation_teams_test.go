package sim

import (
	"fmt"

	"github.com/relay/relay/protocol"
)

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
