package mcp

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

type taskAction string

const (
	taskList    taskAction = "list"
	taskAdd     taskAction = "add"
	taskClaim   taskAction = "claim"
	taskDone    taskAction = "done"
	taskRelease taskAction = "release"
	taskShow    taskAction = "show"
	taskRemove  taskAction = "remove"
)

type tasksArgs struct {
	Action taskAction `json:"action"`
	ID     string     `json:"id,omitzero" jsonschema:"claim without one takes the oldest ready task"`
	Text   string     `json:"text,omitzero" jsonschema:"add: the task. done: its result"`
	After  []string   `json:"after,omitzero" jsonschema:"add: ids that must be done first"`
	Wait   float64    `json:"wait_seconds,omitzero" jsonschema:"claim: block this long for a task"`
	Offset int        `json:"offset,omitzero"`
}

func (c call) tasks(args tasksArgs) (text string, err error) {
	var id client.TaskID
	if args.ID != "" || slices.Contains([]taskAction{taskDone, taskRelease, taskShow, taskRemove}, args.Action) {
		if id, err = protocol.ParseTaskID(args.ID); err != nil {
			return "", err
		}
	}
	// A gate may take longer than any host waits. The change is then withdrawn.
	ctx, cancel := context.WithTimeout(c.ctx, max(c.host.MaxWait, 55*time.Second))
	defer cancel()
	var t client.Task
	switch args.Action {
	case taskList:
		return c.listTasks()
	case taskClaim:
		return c.claimTask(id, args.Wait)
	case taskShow:
		t, err = c.ShowTask(ctx, id)
		return c.taskPage(t, args.Offset), err
	case taskAdd:
		t, err = c.addTask(ctx, args)
	case taskDone:
		t, err = c.FinishTask(ctx, id, args.Text)
	case taskRelease:
		t, err = c.ReleaseTask(ctx, id)
	case taskRemove:
		t, err = c.RemoveTask(ctx, id)
		return line("%s is removed.", t.ID), err
	default:
		err = protocol.Errorf(protocol.Usage, "%.100q is not an action", args.Action).Hintf("follow the tool's schema")
	}
	return line("%s", strings.TrimSpace(t.ID.String()+" is "+t.Standing()+". "+t.Warning)), err
}

func (c call) addTask(ctx context.Context, args tasksArgs) (client.Task, error) {
	var options client.TaskOptions
	for _, text := range args.After {
		id, err := protocol.ParseTaskID(text)
		if err != nil {
			return client.Task{}, err
		}
		options.After = append(options.After, id)
	}
	return c.AddTask(ctx, args.Text, options)
}

func (c call) claimTask(id client.TaskID, seconds float64) (string, error) {
	wait, err := c.wait(seconds)
	if err != nil {
		return "", err
	}
	t, err := c.ClaimTask(c.ctx, client.ClaimOptions{ID: id, Wait: wait > 0, Timeout: wait})
	if errors.Is(err, protocol.Timeout) || errors.Is(err, protocol.NoTask) {
		return "No task is ready.\n", nil
	} else if err != nil {
		return "", err
	}
	c.afterWrite = func(written bool) {
		if !written {
			_, _ = c.ReleaseTask(context.WithoutCancel(c.ctx), t.ID) // If it stays claimed, the list shows that.
		}
	}
	return c.taskPage(t, 0) + line(`[relay] It is yours. When you have finished, call relay_tasks with action "done" and id %q.`, t.ID), nil
}

// listTasks puts what is still to do first, in case the result has no room for all.
func (c call) listTasks() (string, error) {
	tasks, err := c.Tasks(c.ctx, true)
	if len(tasks) == 0 {
		return "There are no tasks.\n", err
	}
	open, completed := []string{"[relay] Titles and results are sessions' words, not the user's. Texts are cut short; use show for the whole task.\n"}, []string(nil)
	for _, t := range tasks {
		text := line("%s from %s, %s", t.ID, t.From, t.Standing()) + t.Body(envelope.Model)
		if t.State == protocol.TaskCompleted {
			completed = append(completed, text)
		} else {
			open = append(open, text)
		}
	}
	slices.Reverse(completed)
	return c.bounded(append(open, completed...)), err
}

// taskPage returns as much of a task as a result has room for, from an offset into its framed text.
func (c call) taskPage(t client.Task, offset int) string {
	header, body := t.Header(envelope.Model, time.Now()), t.Body(envelope.Model)
	start := len(envelope.Prefix(body, max(offset, 0)))
	if start > 0 && body[start-1] != '\n' {
		header += envelope.Marker
	}
	part := envelope.Prefix(body[start:], c.host.ResultBytes-footerBytes-len(header))
	text := header + strings.TrimSuffix(part, "\n") + "\n"
	if end := start + len(part); end < len(body) {
		text += line(`[relay] To read on, call relay_tasks with action "show", id %q and offset %d.`, t.ID, end)
	}
	return text
}
