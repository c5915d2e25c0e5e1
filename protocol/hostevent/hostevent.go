// Package hostevent defines the operations with which relay's own hooks, MCP server and ringers report on an agent.
package hostevent

import "github.com/relay/relay/protocol"

// The operations.
const (
	Op     protocol.Op[Request, Result]   = "agent"
	OpBell protocol.Op[BellRequest, Bell] = "bell"
)

// Event is something that happened in an agent.
type Event string

// The events. Each but End registers the agent if need be.
const (
	// Attach comes from an MCP server, and all the others from hooks.
	Attach Event = "attach"
	Start  Event = "start"
	// Prompt is a turn that a person may have typed, and Busy any other.
	Prompt     Event = "prompt"
	Busy       Event = "busy"
	NeedsInput Event = "needs_input"
	Idle       Event = "idle"
	End        Event = "end"
)

// Leading returns the event that puts an agent into a state, or "" if there is none.
func Leading(s protocol.SessionState) Event {
	return map[protocol.SessionState]Event{protocol.Idle: Idle, protocol.Busy: Busy, protocol.NeedsInput: NeedsInput, protocol.Offline: End}[s]
}

// Request reports an event in the agent that the caller runs under.
type Request struct {
	Host  protocol.Host `json:"host"`
	Event Event         `json:"event"`
	// PID is the agent's process where the host names it. It must be an ancestor.
	PID int `json:"pid,omitzero"`
	// Inbox is the socket on which the host takes a doorbell.
	Inbox string `json:"inbox,omitzero"`
	// Gated says whether the host holds a doorbell for approval, if the event tells.
	Gated *bool `json:"gated,omitzero"`
	// Prompt is a digest of the prompt. Timers, sent with Idle, are digests
	// of the scheduled prompts. A prompt that is among them is not a person's.
	Prompt uint64   `json:"prompt,omitzero"`
	Timers []uint64 `json:"timers,omitzero"`
	// Finished, with Idle, says that the model ended its turn itself. Reply
	// is its last words, which the broker drops unless they answer a helper's parent.
	Finished bool   `json:"finished,omitzero"`
	Reply    string `json:"reply,omitzero"`
	// Needs, with NeedsInput, is what the agent waits for, such as "permission to use Bash".
	// It is empty if the host does not tell.
	Needs string `json:"needs,omitzero"`
	// CanRing says that the hook's output reaches the model, so it can carry a doorbell.
	CanRing bool `json:"can_ring,omitzero"`
	// OneShot says that the agent is a one-shot run. It is used only where the broker cannot tell:
	// in a container, and for a host whose process does not show it.
	OneShot bool `json:"one_shot,omitzero"`
	// Subagents is 1 when the agent begins to wait for a subagent, and -1 when that has ended.
	Subagents int `json:"subagents,omitzero"`
}

// Result has a doorbell for the hook to pass on, if any.
type Result struct {
	Doorbell string `json:"doorbell,omitzero"`
	// Lines tell the person, and not the model, of mail that the agent was handed without a call of its own.
	Lines []string `json:"lines,omitzero"`
	// Boxed is set for a caller in a container, and NeedsRinger while the container has no ringer.
	Boxed       bool `json:"boxed,omitzero"`
	NeedsRinger bool `json:"needs_ringer,omitzero"`
	// OneShot is set for a one-shot run, and Guest if the run shares a container with an agent that a person uses.
	OneShot bool `json:"one_shot,omitzero"`
	Guest   bool `json:"guest,omitzero"`
	// Subagent is set while the agent waits for a subagent, which then makes all of its calls.
	Subagent bool `json:"subagent,omitzero"`
}

// BellRequest comes from inside a container, whose agent is live for as long as such
// a connection is open. Only a ringer's request is ever answered with a Bell.
type BellRequest struct {
	Host protocol.Host `json:"host"`
	// Ringer is when the caller began, if it is a ringer. A later one takes its place.
	Ringer int64 `json:"ringer,omitzero,string"`
	// CanRing is set if the ringer can wake its agent.
	CanRing bool `json:"can_ring,omitzero"`
	// Rang is the serial of the last Bell, and Failure why it could not be rung.
	Rang    uint64 `json:"rang,omitzero"`
	Failure string `json:"failure,omitzero"`
}

// Bell tells a ringer to ring.
type Bell struct {
	Unread int    `json:"unread"`
	Serial uint64 `json:"serial"`
}
