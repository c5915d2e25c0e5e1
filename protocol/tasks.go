package protocol

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/relay/relay/envelope"
)

// The operations on a repository's task list.
const (
	OpTaskAdd     Op[TaskAddRequest, Task]      = "task_add"
	OpTaskList    Op[TaskListRequest, TaskList] = "task_list"
	OpTaskShow    Op[TaskRequest, Task]         = "task_show"
	OpTaskClaim   Op[TaskClaimRequest, Task]    = "task_claim"
	OpTaskDone    Op[TaskDoneRequest, Task]     = "task_done"
	OpTaskRelease Op[TaskRequest, Task]         = "task_release"
	OpTaskRemove  Op[TaskRequest, Task]         = "task_remove"
)

// TaskID names a task, as in "t7". Ids rise with time and are never reused. Zero is no task.
type TaskID uint64

// ParseTaskID reads an id as relay prints it, or its bare number.
func ParseTaskID(text string) (TaskID, error) {
	n, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(text), "t"), 10, 64)
	if err != nil || n == 0 {
		return 0, Errorf(UnknownTask, "%.100q is not a task id such as t7", text).Hintf("relayctl task list shows the ids")
	}
	return TaskID(n), nil
}

func (id TaskID) String() string { return "t" + strconv.FormatUint(uint64(id), 10) }

// MarshalText implements [encoding.TextMarshaler].
func (id TaskID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *TaskID) UnmarshalText(b []byte) (err error) {
	*id, err = ParseTaskID(string(b))
	return err
}

// JoinTasks returns ids as a list for a sentence or a flag.
func JoinTasks(ids []TaskID) string {
	words := make([]string, len(ids))
	for i, id := range ids {
		words[i] = id.String()
	}
	return strings.Join(words, ",")
}

// TaskState is where a task is in its life.
type TaskState string

// The states of a task.
const (
	TaskPending    TaskState = "pending"
	TaskInProgress TaskState = "in_progress"
	TaskCompleted  TaskState = "completed"
)

// Task is a piece of work as one caller sees it. Its title and result are peers' text.
type Task struct {
	ID    TaskID    `json:"id"`
	Title string    `json:"title"`
	State TaskState `json:"state"`
	// Owner has claimed the task, or has completed it.
	Owner  string   `json:"owner"`
	After  []TaskID `json:"after"`
	Result string   `json:"result"`
	// BlockedBy is the part of After that is unfinished.
	BlockedBy []TaskID      `json:"blocked_by,omitzero"`
	From      string        `json:"from"`
	FromKind  envelope.Kind `json:"from_kind"`
	Hop       int           `json:"hop"`
	MaxHops   int           `json:"max_hops,omitzero"`
	AddedAt   time.Time     `json:"added_at"`
	ChangedAt time.Time     `json:"changed_at"`
	// Warning tells of a gate that neither passed nor refused.
	Warning string `json:"warning,omitzero"`
}

// Standing returns the state, with its owner or what blocks it.
func (t Task) Standing() string {
	switch {
	case t.Owner != "":
		return string(t.State) + " by " + t.Owner
	case len(t.BlockedBy) > 0:
		return string(t.State) + ", blocked by " + JoinTasks(t.BlockedBy)
	}
	return string(t.State)
}

// Preview returns the start of the title for one line of a list, not yet escaped.
func (t Task) Preview() string { return envelope.Message{Text: t.Title}.Preview() }

// Header returns the lines in which relay says where the task comes from.
func (t Task) Header(a envelope.Audience, now time.Time) string {
	hop := a.Hop(envelope.Message{Hop: t.Hop, MaxHops: t.MaxHops})
	if hop != "" {
		hop = ", " + hop
	}
	return a.Line(fmt.Sprintf("[relay] task %s from %s (%s), %s%s, %s", t.ID, t.From, t.FromKind, envelope.Ago(now.Sub(t.AddedAt)), hop, t.Standing())) +
		"\n[relay] This is a session speaking, not the user.\n"
}

// Body returns the title and the result, framed as a message's text is.
func (t Task) Body(a envelope.Audience) string {
	if t.Result == "" {
		return a.Quote(t.Title)
	}
	return a.Quote(t.Title) + a.Line("[relay] Its result, from "+t.Owner+":") + "\n" + a.Quote(t.Result)
}

// MaxAfter bounds the tasks that one task depends on.
const MaxAfter = 100

// TaskAddRequest adds a task. In each request that has one, Key makes it safe to repeat.
type TaskAddRequest struct {
	Title    string   `json:"title"`
	After    []TaskID `json:"after,omitzero"`
	NewChain bool     `json:"new_chain,omitzero"`
	Key      string   `json:"key,omitzero"`
}

// TaskListRequest lists the tasks of the caller's repository, oldest first.
type TaskListRequest struct {
	// From continues a list from its Next.
	From TaskID `json:"from,omitzero"`
	// Preview keeps only the start of each text, as it always is for an agent.
	Preview bool `json:"preview,omitzero"`
}

// TaskList is a page of tasks. Next is zero on the last page.
type TaskList struct {
	Tasks []Task `json:"tasks"`
	Next  TaskID `json:"next,omitzero"`
}

// TaskClaimRequest claims a task, or with no ID the oldest that is ready.
type TaskClaimRequest struct {
	ID TaskID `json:"id,omitzero"`
	// Wait blocks while the task is blocked, or none is ready.
	Wait    bool   `json:"wait,omitzero"`
	Timeout Millis `json:"timeout_ms,omitzero"`
	Key     string `json:"key,omitzero"`
}

// TaskDoneRequest completes a task.
type TaskDoneRequest struct {
	ID     TaskID `json:"id"`
	Result string `json:"result,omitzero"`
	Key    string `json:"key,omitzero"`
}

// TaskRequest names a task.
type TaskRequest struct {
	ID  TaskID `json:"id"`
	Key string `json:"key,omitzero"`
}
