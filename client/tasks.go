package client

import (
	"context"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

type (
	// Task is an entry in the task list of the caller's repository.
	Task = protocol.Task
	// TaskID names a task.
	TaskID = protocol.TaskID
)

// TaskOptions say how to add a task.
type TaskOptions struct {
	// After lists the tasks that have to be completed first.
	After []TaskID
	// NewChain adds it at hop 1, whatever the caller has received. An agent may not.
	NewChain bool
}

// AddTask adds a task. It takes as long as the repository's gate does, if there is one.
func (c *Client) AddTask(ctx context.Context, title string, options TaskOptions) (Task, error) {
	title, err := protocol.CleanText(title, envelope.CeilingBytes)
	if err != nil {
		return Task{}, err
	}
	req := protocol.TaskAddRequest{Title: title, After: options.After, NewChain: options.NewChain, Key: newKey()}
	return await(ctx, c, protocol.OpTaskAdd, fixed(req))
}

// Tasks lists the tasks, oldest first. With preview, and for an agent, each has only the start of its texts.
func (c *Client) Tasks(ctx context.Context, preview bool) (all []Task, err error) {
	for req := (protocol.TaskListRequest{Preview: preview}); ; {
		page, err := Do(ctx, c, protocol.OpTaskList, req)
		all, req.From = append(all, page.Tasks...), page.Next
		if err != nil || page.Next == 0 {
			return all, err
		}
	}
}

// ShowTask returns one task, whole.
func (c *Client) ShowTask(ctx context.Context, id TaskID) (Task, error) {
	return Do(ctx, c, protocol.OpTaskShow, protocol.TaskRequest{ID: id})
}

// ClaimOptions say how to claim. The zero value takes the oldest task that is
// ready, and fails with protocol.NoTask if there is none.
type ClaimOptions struct {
	ID TaskID
	// Wait blocks while the task is blocked, or none is ready, for up to Timeout unless that is zero.
	Wait    bool
	Timeout time.Duration
}

// ClaimTask makes a task the caller's. Of racing callers, all but one get protocol.Claimed.
func (c *Client) ClaimTask(ctx context.Context, options ClaimOptions) (Task, error) {
	key, clock := newKey(), startCountdown(options.Timeout)
	request := func() protocol.TaskClaimRequest {
		return protocol.TaskClaimRequest{ID: options.ID, Wait: options.Wait, Timeout: clock.left(), Key: key}
	}
	if options.Wait {
		return awaitUntil(ctx, c, protocol.OpTaskClaim, clock, request)
	}
	return Do(ctx, c, protocol.OpTaskClaim, request())
}

// FinishTask completes a task. The result may be empty.
func (c *Client) FinishTask(ctx context.Context, id TaskID, result string) (Task, error) {
	result, err := protocol.OptionalText(result, envelope.CeilingBytes)
	if err != nil {
		return Task{}, err
	}
	req := protocol.TaskDoneRequest{ID: id, Result: result, Key: newKey()}
	return await(ctx, c, protocol.OpTaskDone, fixed(req))
}

// ReleaseTask makes a claimed task free again.
func (c *Client) ReleaseTask(ctx context.Context, id TaskID) (Task, error) {
	return Do(ctx, c, protocol.OpTaskRelease, protocol.TaskRequest{ID: id, Key: newKey()})
}

// RemoveTask drops a task, which then blocks no other.
func (c *Client) RemoveTask(ctx context.Context, id TaskID) (Task, error) {
	return Do(ctx, c, protocol.OpTaskRemove, protocol.TaskRequest{ID: id})
}
