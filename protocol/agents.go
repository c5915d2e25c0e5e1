package protocol

// Host is the program that runs an agent.
type Host string

// The hosts. Other is any MCP client that relay cannot wake.
const (
	Claude Host = "claude"
	Codex  Host = "codex"
	Gemini Host = "gemini"
	Other  Host = "other"
)

// AgentEvent is something that happened in an agent.
type AgentEvent string

// The events. Each but AgentEnd registers the agent if need be.
const (
	// AgentAttach comes from an MCP server, and all the others from hooks.
	AgentAttach AgentEvent = "attach"
	AgentStart  AgentEvent = "start"
	// AgentPrompt is a turn that a person may have typed, and AgentBusy any other.
	AgentPrompt     AgentEvent = "prompt"
	AgentBusy       AgentEvent = "busy"
	AgentNeedsInput AgentEvent = "needs_input"
	AgentIdle       AgentEvent = "idle"
	AgentEnd        AgentEvent = "end"
)

// Event returns the event that puts an agent into the state, or "" if there is none.
func (s SessionState) Event() AgentEvent {
	return map[SessionState]AgentEvent{Idle: AgentIdle, Busy: AgentBusy, NeedsInput: AgentNeedsInput, Offline: AgentEnd}[s]
}

// AgentRequest reports an event in the agent that the caller runs under.
type AgentRequest struct {
	Host  Host       `json:"host"`
	Event AgentEvent `json:"event"`
	// PID is the agent's process where the host names it. It must be an ancestor.
	PID int `json:"pid,omitzero"`
	// Inbox is the socket on which the host takes a doorbell.
	Inbox string `json:"inbox,omitzero"`
	// Gated says whether the host holds a doorbell for approval, if the event tells.
	Gated *bool `json:"gated,omitzero"`
	// Prompt is a digest of the prompt. Timers, sent with AgentIdle, are digests
	// of the scheduled prompts. A prompt that is among them is not a person's.
	Prompt uint64   `json:"prompt,omitzero"`
	Timers []uint64 `json:"timers,omitzero"`
	// Finished, with AgentIdle, says that the model ended its turn itself. Reply
	// is its last words, which the broker drops unless they answer a helper's parent.
	Finished bool   `json:"finished,omitzero"`
	Reply    string `json:"reply,omitzero"`
	// Needs, with AgentNeedsInput, is what the agent waits for, such as "permission to use Bash".
	// It is empty if the host does not tell.
	Needs string `json:"needs,omitzero"`
	// CanRing says that the hook's output reaches the model, so it can carry a doorbell.
	CanRing bool `json:"can_ring,omitzero"`
	// OneShot says that the agent is a one-shot run. It is used only for a container,
	// whose processes the broker cannot see.
	OneShot bool `json:"one_shot,omitzero"`
	// Subagents is 1 when the agent begins to wait for a subagent, and -1 when that has ended.
	Subagents int `json:"subagents,omitzero"`
}

// AgentResult has a doorbell for the hook to pass on, if any.
type AgentResult struct {
	Doorbell string `json:"doorbell,omitzero"`
	// Boxed is set for a caller in a container, and NeedsRinger while the container has no ringer.
	Boxed       bool `json:"boxed,omitzero"`
	NeedsRinger bool `json:"needs_ringer,omitzero"`
	// OneShot is set for a one-shot run, and Guest if the run shares a container with an agent that a person uses.
	OneShot bool `json:"one_shot,omitzero"`
	Guest   bool `json:"guest,omitzero"`
	// Subagent is set while the agent waits for a subagent, which then makes all of its calls.
	Subagent bool `json:"subagent,omitzero"`
}

// SubagentRefusal is the answer to a subagent that asks for its parent's mail.
func SubagentRefusal() *Error {
	return Errorf(Forbidden, "a subagent cannot read this session's mail, which is for the main agent").
		Hintf("carry on with your task; the main agent reads the mail itself")
}

// RingResult is what came of ringing by hand.
type RingResult struct {
	Name    string `json:"name"`
	Unread  int    `json:"unread"`
	Rung    bool   `json:"rung"`
	Outcome string `json:"outcome"`
}
