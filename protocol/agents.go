package protocol

// Host is the program that runs an agent.
type Host string

// The hosts. Other is any MCP client that relay cannot wake.
const (
	Claude   Host = "claude"
	Codex    Host = "codex"
	Gemini   Host = "gemini"
	OpenCode Host = "opencode"
	Kilo     Host = "kilo"
	Pi       Host = "pi"
	Qwen     Host = "qwen"
	Copilot  Host = "copilot"
	Other    Host = "other"
)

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
