package copilot

import (
	"bytes"
	"encoding/json/v2"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol"
)

// Copilot CLI keeps a log of each conversation's events. It has what no hook tells:
// that Esc ended a turn, that a permission prompt was answered, and a turn's last words.

// tailBytes is how much of a log's end is read.
const tailBytes = 256 << 10

type logEvent struct {
	Type     string `json:"type"`
	Subagent string `json:"agentId"`
	Data     struct {
		Hook    string `json:"hookType"`
		Content string `json:"content"`
		Result  struct {
			Kind string `json:"kind"`
		} `json:"result"`
	} `json:"data"`
}

// readTail returns the end of a conversation's log in the settings folder dir, or nothing if that cannot be read.
func readTail(dir, conversation string) []byte {
	if !filepath.IsLocal(conversation) {
		return nil
	}
	file, err := os.Open(filepath.Join(dir, "session-state", conversation, "events.jsonl"))
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	tail := make([]byte, min(info.Size(), tailBytes))
	n, _ := file.ReadAt(tail, info.Size()-int64(len(tail))) // The host may have shortened it meanwhile.
	return tail[:n]
}

// latestFirst yields the events in the end of a log. A line that is cut, or has another form, has at most a type.
func latestFirst(tail []byte) iter.Seq[logEvent] {
	return func(yield func(logEvent) bool) {
		for _, line := range slices.Backward(slices.Collect(bytes.Lines(tail))) {
			var e logEvent
			_ = json.Unmarshal(line, &e)
			if !yield(e) {
				return
			}
		}
	}
}

func readState(t hosts.Target) protocol.SessionState {
	return stateAfter(readTail(folder.PathOf(t.Process), t.Conversation))
}

// stateAfter returns the state that the end of a log shows, or "" where the hooks know as much.
func stateAfter(tail []byte) protocol.SessionState {
	hookEnded := false
	for e := range latestFirst(tail) {
		switch {
		case e.Type == "permission.requested":
			return ""
		case e.Type == "permission.completed" && e.Data.Result.Kind != "cancelled":
			return protocol.Busy
		case e.Subagent != "":
			continue
		}
		switch e.Type {
		// A turn here is one request to the model. If another follows, it does so at once.
		// Esc before the model's first words takes the prompt out of the log, which may leave only its start.
		case "assistant.turn_end", "abort", "session.error", "session.start", "session.resume":
			return protocol.Idle
		case "user.message", "assistant.turn_start", "assistant.message", "tool.execution_start", "session.compaction_start":
			return ""
		case "hook.end":
			hookEnded = true
		case "hook.start":
			if !hookEnded || e.Data.Hook == "userPromptSubmitted" {
				return ""
			}
		}
	}
	return ""
}

// The log is written about a tenth of a second late. A hook looks this often, and for this long, for its own start there.
const (
	flushPoll = 20 * time.Millisecond
	flushWait = 400 * time.Millisecond
)

// lastWords returns the model's last reply in the turn that the calling hook ends, or "".
func lastWords(conversation string) string {
	for deadline := time.Now().Add(flushWait); ; time.Sleep(flushPoll) {
		tail := readTail(folder.Path(), conversation)
		if reply, complete := finalReply(tail); complete || tail == nil || time.Now().After(deadline) {
			return reply
		}
	}
}

// finalReply returns the last reply in a log, if that is complete up to the start of the hooks at a turn's end.
func finalReply(tail []byte) (reply string, complete bool) {
	for e := range latestFirst(tail) {
		switch {
		case e.Subagent != "":
		case e.Data.Hook == "agentStop" && e.Type == "hook.start":
			complete = true
		case e.Data.Hook == "agentStop", e.Type == "user.message": // The first is the end of an earlier turn's hooks.
			return "", complete
		case e.Type == "assistant.message" && complete:
			return e.Data.Content, true
		}
	}
	return "", complete
}
