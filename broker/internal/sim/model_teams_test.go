package sim

import (
	"slices"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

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
