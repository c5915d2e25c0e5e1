package plugin

import (
	"io"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol/hostevent"
)

// hookInput is an event as bridge.js writes it. A tool is named only if it is relay's, and then without the host's prefix.
type hookInput struct {
	hosts.HookInput
	Inbox string `json:"inbox"`
	// Asking is set in every event while the agent waits for its user.
	Asking *question `json:"asking"`
	// Failed is set for a call that failed, and Finished for a turn that the model ended itself.
	Failed   bool `json:"failed"`
	Finished bool `json:"finished"`
}

// question is a request for permission to use a tool, or a dialog with a title, or else a question of the model's.
type question struct {
	Tool  string `json:"tool"`
	Title string `json:"title"`
}

func (q question) event() hostevent.Request {
	switch {
	case q.Tool != "":
		return hosts.PermissionNeeded(q.Tool)
	case q.Title != "":
		return hosts.InputNeeded("an answer to: " + q.Title)
	}
	return hosts.InputNeeded("an answer to its question")
}

// ReadHook reads an event from a plugin.
func ReadHook(r io.Reader) (hosts.Hook, error) {
	in, err := hosts.DecodeHook[hookInput](r)
	if err != nil {
		return hosts.Hook{}, err
	}
	req := event(in)
	req.PID, req.Inbox = hosts.PIDIn(PIDVariable), in.Inbox
	hook := in.Report(req)
	if tool := in.MailTool(""); tool != "" {
		result := hosts.ToolResult[hosts.TextBlocks](in.HookInput)
		hook.Lines = hosts.MailCall{Tool: tool, Args: in.ToolInput, Result: result.Join(), Failed: in.Failed}.Lines()
	}
	return hook, nil
}

func event(in hookInput) (req hostevent.Request) {
	switch in.Event {
	case "start":
		req.Event = hostevent.Start
	case "prompt":
		req = hosts.TurnBegan(in.Prompt)
	case "busy", "tool", "idle":
		req = state(in)
		req.CanRing = in.Event == "tool"
	case "end":
		req.Event = hostevent.End
	}
	return req
}

// state puts an open question first, since other tools may end while it waits.
func state(in hookInput) hostevent.Request {
	switch {
	case in.Asking != nil:
		return in.Asking.event()
	case in.Event != "idle":
		return hostevent.Request{Event: hostevent.Busy}
	case in.Finished:
		return hosts.TurnFinished(in.Reply)
	}
	return hostevent.Request{Event: hostevent.Idle}
}
