package mcp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

type tasksArgs struct {
	Action string   `json:"action"`
	ID     string   `json:"id"`
	Text   string   `json:"text"`
	After  []string `json:"after"`
	Wait   float64  `json:"wait_seconds"`
	Offset int      `json:"offset"`
}

func (c call) tasks(args tasksArgs) (text string, err error) {
	var id client.TaskID
	if args.ID != "" || slices.Contains([]string{"done", "release", "show", "remove"}, args.Action) {
		if id, err = protocol.ParseTaskID(args.ID); err != nil {
			return "", err
		}
	}
	// A gate may take longer than any host waits. The change is then withdrawn.
	ctx, cancel := context.WithTimeout(c.ctx, max(c.host.MaxWait, 55*time.Second))
	defer cancel()
	var t client.Task
	switch args.Action {
	case "list":
		return c.listTasks()
	case "claim":
		return c.claimTask(id, args.Wait)
	case "show":
		t, err = c.ShowTask(ctx, id)
		return c.taskPage(t, args.Offset), err
	case "add":
		t, err = c.addTask(ctx, args)
	case "done":
		t, err = c.FinishTask(ctx, id, args.Text)
	case "release":
		t, err = c.ReleaseTask(ctx, id)
	case "remove":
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
	c.settle = func(written bool) {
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
	open, completed := []string{"[relay] Titles and results are sessions' words, not the user's. These are their starts.\n"}, []string(nil)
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

type waitArgs struct {
	Session string  `json:"session"`
	Wait    float64 `json:"wait_seconds"`
}

func (c call) waitOn(args waitArgs) (string, error) {
	wait, err := c.wait(args.Wait)
	if err != nil {
		return "", err
	}
	if wait == 0 {
		rest, err := c.NotifyRest(c.ctx, args.Session)
		return line("%s.", rest.Summary()), err
	}
	rest, err := c.Wait(c.ctx, args.Session, wait)
	if errors.Is(err, protocol.Timeout) {
		return line("%s. Without wait_seconds, you get a message when it is done.", err), nil
	}
	return line("%s.", rest.Summary()), err
}

type spawnArgs struct {
	Name    string        `json:"name"`
	Host    protocol.Host `json:"host"`
	Prompt  string        `json:"prompt"`
	Fork    bool          `json:"fork"`
	Dismiss bool          `json:"dismiss"`
	Undo    bool          `json:"undo"`
}

func (c call) spawn(args spawnArgs) (string, error) {
	if args.Undo {
		dismissal, err := c.UndoDismiss(c.ctx, args.Name)
		return line("%s.", dismissal.Summary()), err
	}
	if args.Dismiss {
		dismissal, err := c.Dismiss(c.ctx, args.Name)
		return line("%s", dismissal.Summary()), err
	}
	helper, err := c.Spawn(c.ctx, args.Name, client.SpawnOptions{Host: cmp.Or(args.Host, c.host.Name), Prompt: args.Prompt, Fork: args.Fork, Timeout: c.host.MaxWait})
	next := "Its answer will come as a message: carry on, or end your turn.\n"
	if helper.Stage == protocol.HelperRequested {
		next = "Tell your user that. The helper's answer, or a denial, will come as a message.\n"
	}
	return line("%s", helper.Summary()) + next, err
}
