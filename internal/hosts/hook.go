package hosts

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"hash/fnv"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol/hostevent"
)

// Hook is what one run of a host's hook comes to.
type Hook struct {
	// Request is what to tell the broker. It has no Event if there is nothing to tell.
	Request hostevent.Request
	// Dir and Conversation say where the event happened.
	Dir, Conversation string
	// Answer, if set, is to be printed at once, and the broker is not told.
	Answer jsontext.Value
	// Lines are to be shown to the person, and not to the model.
	Lines []string
	// Output returns what the hook prints to pass on a doorbell, lines, or both: one JSON value, or several with a line each.
	// It is needed if Request.CanRing or Lines is set.
	Output func(doorbell string, lines []string) (jsontext.Value, error)
}

// maxHookInput allows for a tool's whole output, which some events carry.
const maxHookInput = 64 << 20

// DecodeHook reads a hook's JSON input. It is lenient, because the input has text of the model's and of tools.
func DecodeHook[Input any](r io.Reader) (in Input, err error) {
	decoder := jsontext.NewDecoder(io.LimitReader(r, maxHookInput), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	err = json.UnmarshalDecode(decoder, &in)
	return in, err
}

// HookInput has the fields of the hook format that several hosts share. A host embeds it beside its own fields.
type HookInput struct {
	Event   string `json:"hook_event_name"`
	Session string `json:"session_id"`
	Dir     string `json:"cwd"`
	// Subagent is set in the events of a subagent.
	Subagent     string `json:"agent_id"`
	Prompt       string `json:"prompt"`
	Notification string `json:"notification_type"`
	Reason       string `json:"reason"`
	Reply        string `json:"last_assistant_message"`
	Tool         string `json:"tool_name"`
	// ToolInput and ToolResult have a form of their own for each tool.
	ToolInput  jsontext.Value `json:"tool_input"`
	ToolResult jsontext.Value `json:"tool_response"`
}

// Report returns the hook that tells the broker of req. A subagent's event tells it nothing.
func (in HookInput) Report(req hostevent.Request) Hook {
	if in.Subagent != "" {
		return Hook{Output: in.output}
	}
	return Hook{Request: req, Dir: in.Dir, Conversation: in.Session, Output: in.output}
}

// output returns what a hook prints in the shared format. The hosts add the doorbell
// to the model's context, and show the lines to the person alone.
func (in HookInput) output(doorbell string, lines []string) (jsontext.Value, error) {
	type addition struct {
		Event string `json:"hookEventName"`
		Text  string `json:"additionalContext"`
	}
	var out struct {
		ForModel  addition `json:"hookSpecificOutput,omitzero"`
		ForPerson string   `json:"systemMessage,omitzero"`
	}
	if doorbell != "" {
		out.ForModel = addition{in.Event, doorbell}
	}
	out.ForPerson = strings.Join(lines, "\n")
	return json.Marshal(out)
}

// HookOutput returns what a hook prints to answer its event with these fields, in the shared format.
func HookOutput[Fields any](fields Fields) (jsontext.Value, error) {
	return json.Marshal(struct {
		Fields Fields `json:"hookSpecificOutput"`
	}{fields}, json.Deterministic(true))
}

// TurnBegan returns the event for a turn that begins with a prompt. The turn is a person's, unless
// the prompt is a doorbell or has one of the openings of the host's own automatic prompts.
func TurnBegan(prompt string, automatic ...string) hostevent.Request {
	prompt = strings.TrimSpace(prompt)
	for _, opening := range append(automatic, doorbellOpening) {
		if strings.HasPrefix(prompt, opening) {
			return hostevent.Request{Event: hostevent.Busy, CanRing: true}
		}
	}
	return hostevent.Request{Event: hostevent.Prompt, CanRing: true, Prompt: Digest(prompt)}
}

// TurnFinished returns the event for a turn that the model ended itself, with its last reply.
func TurnFinished(reply string) hostevent.Request {
	reply = envelope.Prefix(envelope.Mend(reply), envelope.CeilingBytes+utf8.UTFMax)
	return hostevent.Request{Event: hostevent.Idle, Finished: true, Reply: reply}
}

// maxNeedsBytes bounds a reason, which has names that a model or another program chose.
const maxNeedsBytes = 100

// InputNeeded returns the event for an agent that waits for its user. The reason may be "".
func InputNeeded(reason string) hostevent.Request {
	return hostevent.Request{Event: hostevent.NeedsInput, Needs: oneLine(reason, maxNeedsBytes)}
}

// PermissionNeeded returns the event for an agent that waits for permission to use a tool.
func PermissionNeeded(tool string) hostevent.Request {
	return InputNeeded("permission to use " + cmp.Or(tool, "a tool"))
}

// oneLine returns the start of text as one line, which is safe to show in a terminal.
// It has at most limit bytes, and then an ellipsis if there was more.
func oneLine(text string, limit int) string {
	line := envelope.Model.Line(strings.Join(strings.Fields(envelope.Mend(text)), " "))
	if len(line) > limit {
		return envelope.Prefix(line, limit) + "…"
	}
	return line
}

// Digest returns a hash of a prompt, by which the broker recognises it without being told its text.
func Digest(prompt string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(strings.TrimSpace(prompt)))
	return h.Sum64()
}
