package copilot

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"strings"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/setup"
	"github.com/relay/relay/protocol/hostevent"
)

// toolPrefix comes before the name of each of relay's tools.
const toolPrefix = "relay-"

// An event whose name has a capital comes in the format that hosts share. The last has no such form.
// SessionEnd is left out: /clear fires it just as an exit does, and the broker sees the process end.
// permissionRequest is left out too: a hook that allows a call there overrides the user's --deny-tool.
var hooks = []setup.Hook{
	{Event: "SessionStart"}, {Event: "UserPromptSubmit"}, {Event: "PreToolUse", Matcher: "Bash|bash|" + toolPrefix + "relay_.*"},
	{Event: "PostToolUse"}, {Event: "PostToolUseFailure"}, {Event: "Stop"}, {Event: "notification"},
}

type hookInput struct {
	hosts.HookInput
	Result struct {
		Text string `json:"text_result_for_llm"`
	} `json:"tool_result"`

	// Message is the text of a notification.
	Message string `json:"message"`
}

func readHook(r io.Reader) (hosts.Hook, error) {
	in, err := hosts.DecodeHook[hookInput](r)
	if err != nil {
		return hosts.Hook{}, err
	}
	if answer, err := in.SubagentAnswer(toolPrefix, "Bash"); answer != nil || err != nil {
		return hosts.Hook{Answer: answer}, err
	}
	hook := in.Report(event(in))
	hook.Output = output
	failed := in.Event == "PostToolUseFailure"
	if tool := in.MailTool(toolPrefix); tool != "" && (in.Event == "PostToolUse" || failed) {
		for _, line := range (hosts.MailCall{Tool: tool, Args: in.ToolInput, Result: in.Result.Text, Failed: failed}).Lines() {
			hook.Lines = append(hook.Lines, hosts.AsCode(line))
		}
	}
	return hook, nil
}

func event(in hookInput) (req hostevent.Request) {
	switch in.Event {
	case "SessionStart":
		req.Event = hostevent.Start
	case "UserPromptSubmit":
		req = hosts.TurnBegan(in.Prompt, "<system_notification>")
	case "PostToolUse":
		req.Event, req.CanRing = hostevent.Busy, true
	case "Notification":
		switch in.Notification {
		case "permission_prompt":
			req = permissionNeeded(in.Message)
		case "elicitation_dialog":
			req = hosts.InputNeeded("an answer to its question")
		}
	case "Stop":
		req = hosts.TurnFinished(lastWords(in.Session))
	}
	return req
}

// permissionNeeded words what a prompt asks. Of a command it gives only the program, since the rest may hold a secret.
func permissionNeeded(message string) hostevent.Request {
	command, runs := strings.CutPrefix(message, "Run command: ")
	for word := range strings.FieldsSeq(command) {
		if runs && !strings.Contains(word, "=") {
			return hosts.InputNeeded("permission to run " + word)
		}
	}
	return hosts.PermissionNeeded("")
}

// output gives each line as a report of progress, which Copilot CLI shows to the person alone, and then the hook's result.
func output(doorbell string, lines []string) (out jsontext.Value, err error) {
	type value struct {
		Type     string `json:"type,omitzero"`
		Message  string `json:"message,omitzero"`
		ForModel string `json:"additionalContext,omitzero"`
	}
	add := func(v value) {
		encoded, failure := json.Marshal(v)
		out, err = append(append(out, encoded...), '\n'), cmp.Or(err, failure)
	}
	for _, line := range lines {
		add(value{Type: "progress", Message: line})
	}
	add(value{ForModel: doorbell})
	return out, err
}
