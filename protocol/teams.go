package protocol

import (
	"time"

	"github.com/relay/relay/envelope"
)

// The operations that wait on a session, and start and stop helpers.
const (
	OpWait    Op[WaitRequest, Rest]         = "wait"
	OpSpawn   Op[SpawnRequest, Helper]      = "spawn"
	OpDismiss Op[DismissRequest, Dismissal] = "dismiss"
)

// WaitRequest waits until a session is idle with its mail read, needs input, or exits.
type WaitRequest struct {
	Name    string `json:"name"`
	Timeout Millis `json:"timeout_ms,omitzero"`
	// Notify asks for one message from relay instead of blocking.
	Notify bool `json:"notify,omitzero"`
}

// RestOutcome is why a wait on a session ended.
type RestOutcome string

// RestLater means that the session is still at work, and that a notice will come.
const (
	RestIdle       RestOutcome = "idle"
	RestNeedsInput RestOutcome = "needs_input"
	RestExited     RestOutcome = "exited"
	RestLater      RestOutcome = "later"
)

// Rest is what a wait on a session found.
type Rest struct {
	Name    string      `json:"name"`
	Outcome RestOutcome `json:"outcome"`
}

// Summary returns the outcome in words.
func (r Rest) Summary() string {
	switch r.Outcome {
	case RestIdle:
		return r.Name + " has read its mail and is idle"
	case RestNeedsInput:
		return r.Name + " needs input from its user"
	case RestExited:
		return r.Name + " has exited"
	default:
		return r.Name + " is not done yet; relay will send you one message when it is"
	}
}

// SpawnRequest starts an agent in a new worktree. Made again with the same
// Key, it is about the same helper.
type SpawnRequest struct {
	Name string `json:"name"`
	// Profile names one of the owner's, which then gives the Host.
	Profile string `json:"profile,omitzero"`
	Host    Host   `json:"host,omitzero"`
	Model   string `json:"model,omitzero"`
	Prompt  string `json:"prompt,omitzero"`
	// Task is assigned to the helper, and taken off hold.
	Task TaskID `json:"task,omitzero"`
	// Fork gives the helper the caller's uncommitted changes too.
	Fork     bool `json:"fork,omitzero"`
	NewChain bool `json:"new_chain,omitzero"`
	// Wait blocks until the owner's decision, if one is needed.
	Wait    bool   `json:"wait,omitzero"`
	Timeout Millis `json:"timeout_ms,omitzero"`
	Key     string `json:"key,omitzero"`
}

// HelperStage is where a helper is in its life.
type HelperStage string

// A helper is requested only if it needs approval, and has started once its program runs.
const (
	HelperRequested HelperStage = "requested"
	HelperLaunching HelperStage = "launching"
	HelperStarted   HelperStage = "started"
	HelperEnded     HelperStage = "ended"
)

// Helper is an agent that a session has started, or has asked to.
type Helper struct {
	Name  string      `json:"name"`
	Host  Host        `json:"host"`
	Stage HelperStage `json:"stage"`
	// ID is the message with the prompt, which is what the owner approves.
	ID       envelope.ID `json:"id,omitzero"`
	Task     TaskID      `json:"task,omitzero"`
	Worktree string      `json:"worktree"`
	// Attach is the shell command that shows its terminal.
	Attach string `json:"attach,omitzero"`
}

// Summary returns the stage in words.
func (h Helper) Summary() string {
	if h.Stage == HelperRequested {
		return "starting " + h.Name + " waits for the owner, who has 10 minutes to run: relayctl approve " + h.ID.String()
	}
	text := h.Name + " (" + string(h.Host) + ") has started in " + h.Worktree
	if h.Task != 0 {
		text += ", on task " + h.Task.String()
	}
	if h.ID != 0 {
		text += ", with the prompt as question " + h.ID.String()
	}
	return text + "; to watch it: " + h.Attach
}

// DismissRequest stops a helper and removes its worktree, or undoes that removal.
// Made again with the same Key, it gets the same answer.
type DismissRequest struct {
	Name string `json:"name"`
	// Force also removes unmerged and uncommitted work. Only the person may.
	Force bool   `json:"force,omitzero"`
	Undo  bool   `json:"undo,omitzero"`
	Key   string `json:"key,omitzero"`
}

// Dismissal is what became of a helper's worktree.
type Dismissal struct {
	Name     string `json:"name"`
	Worktree string `json:"worktree"`
	// Kept says why the worktree and its branch stay. It is empty if they were removed.
	Kept string `json:"kept,omitzero"`
	// Undo is the command that puts a removed worktree back, up to UndoUntil.
	Undo      string    `json:"undo,omitzero"`
	UndoUntil time.Time `json:"undo_until,omitzero"`
	// Forced says why the worktree would have stayed without Force.
	Forced string `json:"forced,omitzero"`
	// Restored is set in the answer to an undo.
	Restored bool `json:"restored,omitzero"`
	// Note says what is unusual about the branch, such as that it stays.
	Note string `json:"note,omitzero"`
	// Ended are the processes that the helper had left in its worktree. Running are those that
	// were not ended: any others in the worktree, and the helper's own that work elsewhere.
	Ended   []Process `json:"ended,omitzero"`
	Running []Process `json:"running,omitzero"`
}

// Summary returns the outcome in words.
func (d Dismissal) Summary() string {
	var text string
	switch {
	case d.Restored:
		text = "the worktree of " + d.Name + " is back at " + d.Worktree + "; its agent was not started again"
	case d.Worktree == "":
		text = d.Name + " is dismissed"
	case d.Kept != "":
		text = d.Name + " has stopped; its worktree " + d.Worktree + " is kept, because " + d.Kept
	case d.Forced != "":
		text = d.Name + " has stopped; its worktree " + d.Worktree + " is removed, although " + d.Forced
	default:
		text = d.Name + " has stopped; its worktree " + d.Worktree + " is removed"
	}
	if d.Note != "" {
		text += "; " + d.Note
	}
	text += listProcesses("; ended what it had left running: ", d.Ended)
	text += listProcesses("; still running, in its folder or started by it: ", d.Running)
	if d.Undo != "" {
		text += "; to put it back, until " + d.UndoUntil.Local().Format("2006-01-02 15:04 MST") + ": " + d.Undo
	}
	return text
}

// SpawnPolicy is what happens when an agent asks to start a helper.
type SpawnPolicy string

// The policies.
const (
	SpawnAsk   SpawnPolicy = "ask"
	SpawnAllow SpawnPolicy = "allow"
	SpawnOff   SpawnPolicy = "off"
)
