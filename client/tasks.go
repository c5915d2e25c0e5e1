package client

import (
	"context"
	"slices"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

type (
	// Task is an entry in the task list of the caller's repository.
	Task = protocol.Task
	// TaskID names a task.
	TaskID = protocol.TaskID
	// PlannedTask is one task for [Client.AddPlan].
	PlannedTask = protocol.PlannedTask
)

// TaskOptions say how to add a task.
type TaskOptions struct {
	// After lists the tasks that have to be completed first.
	After []TaskID
	// NewChain adds it at hop 1, whatever the caller has received. An agent may not.
	NewChain bool
	// To assigns it, so that no other session can claim it. Hold keeps every session from that.
	To   string
	Hold bool
	// Review has it wait for [Client.AcceptTask] once it is done.
	Review bool
}

// AddTask adds a task. It takes as long as the repository's gate does, if there is one.
func (c *Client) AddTask(ctx context.Context, title string, options TaskOptions) (Task, error) {
	title, err := protocol.CleanText(title, envelope.CeilingBytes)
	if err != nil {
		return Task{}, err
	}
	req := protocol.TaskAddRequest{Title: title, After: options.After, NewChain: options.NewChain, Key: newKey()}
	req.TaskTerms = protocol.TaskTerms{To: options.To, Hold: options.Hold, Review: options.Review}
	return await(ctx, c, protocol.OpTaskAdd, fixed(req))
}

// AddPlan adds tasks that may depend on each other, all or none. It returns them in order, with the start of each title.
func (c *Client) AddPlan(ctx context.Context, plan []PlannedTask) (protocol.TaskList, error) {
	plan, err := protocol.CleanPlan(plan, envelope.CeilingBytes)
	if err != nil {
		return protocol.TaskList{}, err
	}
	return await(ctx, c, protocol.OpTaskPlan, fixed(protocol.TaskPlanRequest{Tasks: plan, Key: newKey()}))
}

// TaskEdit has what is to change. An empty Title and a nil field stay as they are.
type TaskEdit struct {
	Title string
	// After and To replace the task's own. Empty ones take them away.
	After        *[]TaskID
	To           *string
	Hold, Review *bool
}

// EditTask changes a task that is not done, for its author or the person.
func (c *Client) EditTask(ctx context.Context, id TaskID, edit TaskEdit) (Task, error) {
	title, err := protocol.OptionalText(edit.Title, envelope.CeilingBytes)
	if err != nil {
		return Task{}, err
	}
	req := protocol.TaskEditRequest{ID: id, Title: title, After: edit.After, To: edit.To, Hold: edit.Hold, Review: edit.Review, Key: newKey()}
	return await(ctx, c, protocol.OpTaskEdit, fixed(req))
}

// Tasks lists the tasks, oldest first. With preview, and for an agent, each has only the start of its texts.
func (c *Client) Tasks(ctx context.Context, preview bool) ([]Task, error) {
	var pages [][]Task // One growing list would copy each task about five times.
	for req := (protocol.TaskListRequest{Preview: preview}); ; {
		page, err := Do(ctx, c, protocol.OpTaskList, req)
		pages, req.From = append(pages, page.Tasks), page.Next
		if err != nil || page.Next == 0 {
			return slices.Concat(pages...), err
		}
	}
}

// ShowTask returns one task, whole.
func (c *Client) ShowTask(ctx context.Context, id TaskID) (Task, error) {
	return Do(ctx, c, protocol.OpTaskShow, protocol.TaskRequest{ID: id})
}

// ClaimOptions say how to claim. The zero value takes the oldest task that is ready,
// one assigned to the caller first, and fails with protocol.NoTask if there is none.
type ClaimOptions struct {
	ID TaskID
	// Wait blocks while the task is blocked, or none is ready, for up to Timeout unless that is zero.
	Wait    bool
	Timeout time.Duration
	// UntilMail also ends the wait, with protocol.NoTask, once the caller has mail that is not quiet.
	UntilMail bool
}

// ClaimTask makes a task the caller's. Of racing callers, all but one get protocol.Claimed.
func (c *Client) ClaimTask(ctx context.Context, options ClaimOptions) (Task, error) {
	key, clock := newKey(), startCountdown(options.Timeout)
	request := func() protocol.TaskClaimRequest {
		return protocol.TaskClaimRequest{ID: options.ID, Wait: options.Wait, Timeout: clock.left(), UntilMail: options.UntilMail, Key: key}
	}
	if options.Wait {
		return awaitUntil(ctx, c, protocol.OpTaskClaim, clock, request)
	}
	return Do(ctx, c, protocol.OpTaskClaim, request())
}

// FinishTask completes a task, or puts it up for review. The result may be empty.
func (c *Client) FinishTask(ctx context.Context, id TaskID, result string) (Task, error) {
	return c.finishTask(ctx, protocol.TaskDoneRequest{ID: id, Result: result})
}

// FinishAndClaim is FinishTask, and claims the next task that is ready. That is the result's Next, which is nil if there is none.
func (c *Client) FinishAndClaim(ctx context.Context, id TaskID, result string) (Task, error) {
	return c.finishTask(ctx, protocol.TaskDoneRequest{ID: id, Result: result, Next: true})
}

func (c *Client) finishTask(ctx context.Context, req protocol.TaskDoneRequest) (none Task, err error) {
	if req.Result, err = protocol.OptionalText(req.Result, envelope.CeilingBytes); err != nil {
		return none, err
	}
	req.Key = newKey()
	return await(ctx, c, protocol.OpTaskDone, fixed(req))
}

// AcceptTask completes a task that awaits review, for its author or the person.
func (c *Client) AcceptTask(ctx context.Context, id TaskID) (Task, error) {
	return Do(ctx, c, protocol.OpTaskAccept, protocol.TaskRequest{ID: id, Key: newKey()})
}

// ReopenTask sends a task that was done back to its owner with a note, for its author or the person.
func (c *Client) ReopenTask(ctx context.Context, id TaskID, note string) (Task, error) {
	note, err := protocol.CleanText(note, envelope.CeilingBytes)
	if err != nil {
		return Task{}, err
	}
	return Do(ctx, c, protocol.OpTaskReopen, protocol.TaskReopenRequest{ID: id, Note: note, Key: newKey()})
}

// ReleaseTask makes a claimed task free again.
func (c *Client) ReleaseTask(ctx context.Context, id TaskID) (Task, error) {
	return Do(ctx, c, protocol.OpTaskRelease, protocol.TaskRequest{ID: id, Key: newKey()})
}

// RemoveTask drops a task, which then blocks no other.
func (c *Client) RemoveTask(ctx context.Context, id TaskID) (Task, error) {
	return Do(ctx, c, protocol.OpTaskRemove, protocol.TaskRequest{ID: id})
}
