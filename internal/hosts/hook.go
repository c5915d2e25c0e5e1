package hosts

import (
	"hash/fnv"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// HookInput is what the hosts give a hook, as far as relay reads it.
type HookInput struct {
	Event   string `json:"hook_event_name"`
	Session string `json:"session_id"`
	Dir     string `json:"cwd"`
	// Subagent is set in the events of a subagent.
	Subagent     string         `json:"agent_id"`
	Prompt       string         `json:"prompt"`
	Mode         string         `json:"permission_mode"`
	Notification string         `json:"notification_type"`
	Source       string         `json:"source"`
	Reason       string         `json:"reason"`
	Reply        string         `json:"last_assistant_message"`
	Tool         string         `json:"tool_name"`
	ToolInput    jsontext.Value `json:"tool_input"`
	Timers       []struct {
		Prompt string `json:"prompt"`
	} `json:"session_crons"`
}

// maxHookInput allows for a tool's whole output, which some events carry.
const maxHookInput = 64 << 20

// ReadHook reads a hook's input, and returns what to tell the broker. The
// request has no Event if there is nothing to tell.
func (h *Host) ReadHook(r io.Reader) (in HookInput, req protocol.AgentRequest, err error) {
	decoder := jsontext.NewDecoder(io.LimitReader(r, maxHookInput), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err := json.UnmarshalDecode(decoder, &in); err != nil || in.Subagent != "" || h.hook == nil {
		return in, req, err
	}
	req = h.hook(in)
	req.Host = h.Name
	if req.Event == protocol.AgentIdle && (in.Event == "Stop" || in.Event == "AfterAgent") {
		req.Finished, req.Reply = true, envelope.Prefix(envelope.Mend(in.Reply), envelope.CeilingBytes+utf8.UTFMax)
	}
	return in, req, nil
}

// turn returns the event for a turn that begins with in.Prompt. It is a
// person's unless it is a doorbell or begins as the host's own prompts do.
func turn(in HookInput, automatic ...string) protocol.AgentRequest {
	prompt := strings.TrimSpace(in.Prompt)
	for _, opening := range append(automatic, doorbellOpening) {
		if strings.HasPrefix(prompt, opening) {
			return protocol.AgentRequest{Event: protocol.AgentBusy}
		}
	}
	return protocol.AgentRequest{Event: protocol.AgentPrompt, Prompt: digest(prompt)}
}

// digest lets the broker know a prompt again without being told it.
func digest(prompt string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(strings.TrimSpace(prompt)))
	return h.Sum64()
}

// Output is what a hook prints: text for the model's context, or a verdict on a call of a tool.
type Output struct {
	Specific struct {
		Event    string                    `json:"hookEventName"`
		Text     string                    `json:"additionalContext,omitzero"`
		Decision string                    `json:"permissionDecision,omitzero"`
		Reason   string                    `json:"permissionDecisionReason,omitzero"`
		Input    map[string]jsontext.Value `json:"updatedInput,omitzero"`
	} `json:"hookSpecificOutput"`
}

// HookOutput returns the output that carries a doorbell.
func HookOutput(event, doorbell string) (c Output) {
	c.Specific.Event, c.Specific.Text = event, doorbell
	return c
}

func settingsDir(variable string, host protocol.Host) string {
	if dir := os.Getenv(variable); dir != "" {
		return dir
	}
	return filepath.Join(os.Getenv("HOME"), "."+string(host))
}
