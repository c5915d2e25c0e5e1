package broker

import (
	"errors"
	"strings"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/facts"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// textHandlers apply the rules for text before the core sees it, since that is slow for a long one.
type textHandlers struct {
	facts    *facts.Finder
	ops      *core.Ops
	maxBytes int
}

func (h textHandlers) send(c *call.Call, req protocol.SendRequest) (none protocol.Receipt, err error) {
	if req.Text, err = protocol.CleanText(req.Text, h.maxBytes); err != nil {
		return none, err
	}
	c.Foreground = req.Typed && c.Conn.Process().LeadsForegroundJob()
	return facts.Decide(h.facts, h.ops.Send, c, req)
}

func (h textHandlers) status(c *call.Call, req protocol.StatusRequest) (protocol.Session, error) {
	text, err := protocol.OptionalText(req.Text, protocol.MaxStatusBytes)
	if errors.Is(err, protocol.TooLarge) {
		err = protocol.AsError(err).Hintf("a status is one short line")
	}
	if err != nil {
		return protocol.Session{}, err
	}
	return facts.Decide(h.facts, h.ops.Status, c, protocol.StatusRequest{Text: strings.TrimSpace(text)})
}

func (h textHandlers) addTask(c *call.Call, req protocol.TaskAddRequest) (none protocol.Task, err error) {
	if req.Title, err = protocol.CleanText(req.Title, h.maxBytes); err != nil {
		return none, err
	}
	return facts.Decide(h.facts, h.ops.TaskAdd, c, req)
}

func (h textHandlers) planTasks(c *call.Call, req protocol.TaskPlanRequest) (none protocol.TaskList, err error) {
	if req.Tasks, err = protocol.CleanPlan(req.Tasks, h.maxBytes); err != nil {
		return none, err
	}
	return facts.Decide(h.facts, h.ops.TaskPlan, c, req)
}

func (h textHandlers) editTask(c *call.Call, req protocol.TaskEditRequest) (none protocol.Task, err error) {
	if req.Title, err = protocol.OptionalText(req.Title, h.maxBytes); err != nil {
		return none, err
	}
	return facts.Decide(h.facts, h.ops.TaskEdit, c, req)
}

func (h textHandlers) reopenTask(c *call.Call, req protocol.TaskReopenRequest) (none protocol.Task, err error) {
	if req.Note, err = protocol.CleanText(req.Note, h.maxBytes); err != nil {
		return none, err
	}
	return facts.Decide(h.facts, h.ops.TaskReopen, c, req)
}

func (h textHandlers) finishTask(c *call.Call, req protocol.TaskDoneRequest) (none protocol.Task, err error) {
	if req.Result, err = protocol.OptionalText(req.Result, h.maxBytes); err != nil {
		return none, err
	}
	return facts.Decide(h.facts, h.ops.TaskDone, c, req)
}

// lastWords makes an agent's last reply fit for an answer, and says so if it has to cut it.
func (h textHandlers) lastWords(reply string) string {
	const cut = "\n[The rest of this reply is too long for a message.]"
	reply = strings.TrimSpace(envelope.Mend(reply))
	if len(reply) > h.maxBytes {
		return envelope.Prefix(envelope.Prefix(reply, max(0, h.maxBytes-len(cut)))+cut, h.maxBytes)
	}
	return reply
}
