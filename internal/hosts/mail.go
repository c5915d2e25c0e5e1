package hosts

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"strings"

	"github.com/relay/relay/envelope"
)

// The tools that carry mail. Each host puts a prefix of its own before these names.
const (
	ReadTool = "relay_read"
	SendTool = "relay_send"
	// TasksTool returns mail that comes while it waits.
	TasksTool = "relay_tasks"
)

const (
	// maxMailLines is how many messages of one call are shown. The rest are counted.
	maxMailLines = 8
	// maxNameBytes and maxTextBytes bound the two parts of a line.
	maxNameBytes = 60
	maxTextBytes = 100
)

// MailCall is a finished call of one of those, as a hook is told of it.
type MailCall struct {
	Tool string
	Args jsontext.Value
	// Result is the text that the model was given.
	Result string
	Failed bool
}

type mailArgs struct {
	To      string  `json:"to"`
	Text    string  `json:"text"`
	ReplyTo string  `json:"reply_to"`
	Ask     bool    `json:"ask"`
	Offset  float64 `json:"offset"`
}

// Lines tells the person who said what: one short line for what was sent, and one for each message that was read.
func (c MailCall) Lines() (lines []string) {
	args, _ := DecodeHook[mailArgs](bytes.NewReader(c.Args)) // Arguments that cannot be read are left out of the line.
	if c.Tool == SendTool {
		lines = append(lines, mailLine(args.describe(c.Failed), args.Text))
	}
	if c.Failed || args.Offset > 0 { // A long message was shown with its first page.
		return lines
	}
	read := envelope.Unframe(c.Result)
	for i, m := range read {
		if i == maxMailLines {
			return append(lines, fmt.Sprintf("[relay] and %d more", len(read)-i))
		}
		lines = append(lines, mailLine(fmt.Sprintf("%s %s from %s", oneLine(m.Noun, maxNameBytes), m.ID, oneLine(m.From, maxNameBytes)), m.Text))
	}
	return lines
}

// describe returns the kind of a sent message and its recipient, as in "question to web".
func (a mailArgs) describe(failed bool) string {
	noun := "message"
	switch {
	case a.Ask:
		noun = "question"
	case a.ReplyTo != "":
		noun = "reply"
	}
	about := noun + " to " + oneLine(cmp.Or(a.To, a.ReplyTo, "nobody"), maxNameBytes)
	if a.Ask && a.To == "" && a.ReplyTo != "" {
		about = "question in reply to " + oneLine(a.ReplyTo, maxNameBytes)
	}
	if failed {
		about += " (the call failed)"
	}
	return about
}

func mailLine(about, text string) string {
	return "[relay] " + about + ": " + oneLine(text, maxTextBytes)
}

// AsCode keeps a host from showing a line as Markdown. Any backtick would end the code there.
func AsCode(line string) string {
	return "`" + strings.ReplaceAll(line, "`", "'") + "`"
}

// TextBlocks is the content of an MCP tool's result.
type TextBlocks []struct {
	Text string `json:"text"`
}

// Join returns the text of all blocks.
func (blocks TextBlocks) Join() string {
	var b strings.Builder
	for _, block := range blocks {
		b.WriteString(block.Text + "\n")
	}
	return b.String()
}

// MailTool returns the tool that carries mail which the event is about, under the host's prefix, and otherwise "".
func (in HookInput) MailTool(prefix string) string {
	if in.Tool == prefix+ReadTool || in.Tool == prefix+SendTool || in.Tool == prefix+TasksTool {
		return strings.TrimPrefix(in.Tool, prefix)
	}
	return ""
}

// ToolResult reads the result of the event's tool, in the host's form. One that has another form is empty.
func ToolResult[Form any](in HookInput) Form {
	result, _ := DecodeHook[Form](bytes.NewReader(in.ToolResult))
	return result
}
