package protocol

import (
	"strconv"
	"strings"
	"time"

	"github.com/relay/relay/envelope"
)

// The operations on a repository's task list.
const (
	OpTaskAdd     Op[TaskAddRequest, Task]      = "task_add"
	OpTaskPlan    Op[TaskPlanRequest, TaskList] = "task_plan"
	OpTaskEdit    Op[TaskEditRequest, Task]     = "task_edit"
	OpTaskAccept  Op[TaskRequest, Task]         = "task_accept"
	OpTaskReopen  Op[TaskReopenRequest, Task]   = "task_reopen"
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

// ParseTaskIDs is ParseTaskID for a list.
func ParseTaskIDs(texts []string) ([]TaskID, error) {
	ids := make([]TaskID, len(texts))
	for i, text := range texts {
		if err := ids[i].UnmarshalText([]byte(text)); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

func (id TaskID) String() string { return "t" + strconv.FormatUint(uint64(id), 10) }

// MarshalText implements [encoding.TextMarshaler].
func (id TaskID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *TaskID) UnmarshalText(b []byte) (err error) {
	*id, err = ParseTaskID(string(b))
	return err
}

// SpellTasks returns ids as relay prints them.
func SpellTasks(ids []TaskID) (words []string) {
	for _, id := range ids {
		words = append(words, id.String())
	}
	return words
}

// JoinTasks returns ids as a list for a sentence or a flag.
func JoinTasks(ids []TaskID) string { return strings.Join(SpellTasks(ids), ",") }

// TaskState is where a task is in its life.
type TaskState string

// The states of a task.
const (
	TaskPending    TaskState = "pending"
	TaskInProgress TaskState = "in_progress"
	TaskInReview   TaskState = "in_review"
	TaskCompleted  TaskState = "completed"
)

// Task is a piece of work as one caller sees it. Its title, result and note are peers' text.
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
	TaskTerms
	// EditedBy wrote the title, if its author did not.
	EditedBy string `json:"edited_by,omitzero"`
	// Branch and Commit are those of its owner's worktree when it was done, and Uncommitted is set if that had other changes too.
	Branch      string `json:"branch,omitzero"`
	Commit      string `json:"commit,omitzero"`
	Uncommitted bool   `json:"uncommitted,omitzero"`
	// Note is why NoteFrom last sent it back.
	Note     string `json:"note,omitzero"`
	NoteFrom string `json:"note_from,omitzero"`
	// Before has the tasks of After, in a task that is claimed or shown. Cut is set in one whose result is not whole.
	Before []Task `json:"before,omitzero"`
	Cut    bool   `json:"cut,omitzero"`
	// Next is what a TaskDoneRequest with Next has claimed, if anything.
	Next *Task `json:"next,omitzero"`
	TaskNews
}

// TaskTerms say who may claim a task, and when it counts as completed.
type TaskTerms struct {
	// To assigns it, so that no other session can claim it. Hold keeps every session from that.
	To   string `json:"to,omitzero"`
	Hold bool   `json:"hold,omitzero"`
	// Review has it wait for its author or the person to accept it, once it is done.
	Review bool `json:"review,omitzero"`
}

// TaskNews says who has heard of a change.
type TaskNews struct {
	// Told have been woken or given a task. ToldLater hear at their next read, or once they are idle.
	Told      []string `json:"told,omitzero"`
	ToldLater []string `json:"told_later,omitzero"`
	// Warning tells of a gate that neither passed nor refused, or of an assignee that is gone.
	Warning string `json:"warning,omitzero"`
}

// Standing returns the state, with its owner or what keeps it waiting.
func (t Task) Standing() string {
	if t.State == TaskInReview {
		return string(t.State) + ", done by " + t.Owner
	}
	if t.Owner != "" {
		return string(t.State) + " by " + t.Owner
	}
	text := string(t.State)
	if t.To != "" {
		text += " for " + t.To
	}
	if t.Hold {
		text += ", on hold"
	}
	if len(t.BlockedBy) > 0 {
		text += ", blocked by " + JoinTasks(t.BlockedBy)
	}
	return text
}

// Done reports whether the task is completed, or awaits review.
func (t Task) Done() bool { return t.State == TaskInReview || t.State == TaskCompleted }

// Preview returns the start of the title for one line of a list, not yet escaped.
func (t Task) Preview() string { return envelope.Message{Text: t.Title}.Preview() }

// MaxAfter bounds the tasks that one task depends on, and MaxPlan those of one plan.
const MaxAfter, MaxPlan = 100, 100

// TaskAddRequest adds a task. In each request that has one, Key makes it safe to repeat.
type TaskAddRequest struct {
	Title string   `json:"title"`
	After []TaskID `json:"after,omitzero"`
	TaskTerms
	NewChain bool   `json:"new_chain,omitzero"`
	Key      string `json:"key,omitzero"`
}

// TaskPlanRequest adds several tasks, or none of them.
type TaskPlanRequest struct {
	Tasks    []PlannedTask `json:"tasks"`
	NewChain bool          `json:"new_chain,omitzero"`
	Key      string        `json:"key,omitzero"`
}

// PlannedTask is one task of a plan. After has the names of others in the plan, and the ids of existing tasks.
type PlannedTask struct {
	Name  string   `json:"name,omitzero"`
	Title string   `json:"title"`
	After []string `json:"after,omitzero"`
	TaskTerms
}

// CleanPlan returns a plan with CleanText applied to each title.
func CleanPlan(plan []PlannedTask, maxBytes int) (clean []PlannedTask, err error) {
	for i, t := range plan {
		if t.Title, err = CleanText(t.Title, maxBytes); err != nil {
			return nil, InPlan(err, i, len(plan))
		}
		clean = append(clean, t)
	}
	return clean, nil
}

// InPlan returns an error about task i of a plan of n. If there are several, it says which task that is.
func InPlan(err error, i, n int) error {
	e := *AsError(err)
	if n > 1 {
		e.Message = "nothing was added, because of task " + strconv.Itoa(i+1) + " of the plan: " + e.Message
	}
	return &e
}

// TaskEditRequest changes what it has of a task that is not done. An empty To or After takes that away.
type TaskEditRequest struct {
	ID     TaskID    `json:"id"`
	Title  string    `json:"title,omitzero"`
	After  *[]TaskID `json:"after,omitzero"`
	To     *string   `json:"to,omitzero"`
	Hold   *bool     `json:"hold,omitzero"`
	Review *bool     `json:"review,omitzero"`
	Key    string    `json:"key,omitzero"`
}

// TaskReopenRequest sends a task that was done back to its owner.
type TaskReopenRequest struct {
	ID   TaskID `json:"id"`
	Note string `json:"note"`
	Key  string `json:"key,omitzero"`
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
	TaskNews
}

// TaskClaimRequest claims a task. With no ID that is the oldest that is ready, and one assigned to the caller first.
type TaskClaimRequest struct {
	ID TaskID `json:"id,omitzero"`
	// Wait blocks while the task is blocked, or none is ready.
	Wait    bool   `json:"wait,omitzero"`
	Timeout Millis `json:"timeout_ms,omitzero"`
	// UntilMail also ends the wait, with NoTask, once the caller has mail that is not quiet.
	UntilMail bool   `json:"until_mail,omitzero"`
	Key       string `json:"key,omitzero"`
}

// TaskDoneRequest completes a task.
type TaskDoneRequest struct {
	ID     TaskID `json:"id"`
	Result string `json:"result,omitzero"`
	// Next also claims the next task that is ready.
	Next bool   `json:"next,omitzero"`
	Key  string `json:"key,omitzero"`
}

// TaskRequest names a task.
type TaskRequest struct {
	ID  TaskID `json:"id"`
	Key string `json:"key,omitzero"`
}
