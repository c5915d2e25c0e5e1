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
	"github.com/relay/relay/internal/tasktext"
	"github.com/relay/relay/protocol"
)

type taskAction string

const (
	taskList    taskAction = "list"
	taskAdd     taskAction = "add"
	taskEdit    taskAction = "edit"
	taskClaim   taskAction = "claim"
	taskDone    taskAction = "done"
	taskAccept  taskAction = "accept"
	taskReopen  taskAction = "reopen"
	taskRelease taskAction = "release"
	taskShow    taskAction = "show"
	taskRemove  taskAction = "remove"
)

var taskActions = []taskAction{taskList, taskAdd, taskEdit, taskClaim, taskDone, taskAccept, taskReopen, taskRelease, taskShow, taskRemove}

type tasksArgs struct {
	Action taskAction `json:"action"`
	ID     string     `json:"id,omitzero" jsonschema:"claim without one takes your next ready task"`
	Text   string     `json:"text,omitzero" jsonschema:"The task. done: its result (commit first). reopen: what to mend"`
	To     *string    `json:"to,omitzero" jsonschema:"Assignee"`
	After  []string   `json:"after,omitzero" jsonschema:"Ids, or names in plan, to complete first"`
	Hold   *bool      `json:"hold,omitzero" jsonschema:"Nobody may claim it"`
	Review *bool      `json:"review,omitzero" jsonschema:"Once done, you accept or reopen it"`
	Plan   []planned  `json:"plan,omitzero" jsonschema:"add: several tasks at once"`
	Next   bool       `json:"next,omitzero" jsonschema:"done: also claim your next task"`
	Wait   float64    `json:"wait_seconds,omitzero" jsonschema:"Any action: then block for your next task or message"`
	Offset int        `json:"offset,omitzero"`
	subagentMark
}

type planned struct {
	Name   string   `json:"name,omitzero"`
	Text   string   `json:"text"`
	To     string   `json:"to,omitzero"`
	After  []string `json:"after,omitzero"`
	Hold   bool     `json:"hold,omitzero"`
	Review bool     `json:"review,omitzero"`
}

func (c call) tasks(args tasksArgs) (text string, err error) {
	c.subagent = c.subagent || args.Subagent
	if !slices.Contains(taskActions, args.Action) {
		return "", protocol.Errorf(protocol.Usage, "%.100q is not an action", args.Action).Hintf("follow the tool's schema")
	}
	var id client.TaskID
	if args.ID != "" || !slices.Contains([]taskAction{taskList, taskAdd, taskClaim}, args.Action) {
		if id, err = protocol.ParseTaskID(args.ID); err != nil {
			return "", err
		}
	}
	wait, err := c.wait(args.Wait)
	if err != nil {
		return "", err
	}
	switch args.Action {
	case taskList:
		return c.listTasks()
	case taskShow:
		t, err := c.ShowTask(c.ctx, id)
		return c.taskPage(t, args.Offset), err
	case taskClaim:
		return c.claimTask(id, wait)
	default:
		return c.changeAndGoOn(id, args, wait)
	}
}

// changeAndGoOn makes a change, and adds what the caller is to do next: its next task, or the mail that it waits for.
func (c call) changeAndGoOn(id client.TaskID, args tasksArgs, wait time.Duration) (string, error) {
	began := time.Now()
	text, next, err := c.changeTask(id, args)
	if err != nil {
		return "", err
	}
	c.used = len(text)
	wait = min(wait, c.host.MaxWait-time.Since(began))
	var rest string
	switch claims := args.Action == taskDone && args.Next; {
	case next != nil:
		rest = c.claimed(*next)
	case claims && wait > 0:
		rest, err = c.claimTask(0, wait)
	case claims:
		rest = c.noTask()
	case wait > 0 && c.mayRead(0) == nil:
		rest, err = c.awaitMail(wait)
	}
	if err != nil { // The change stands, so the call has not failed.
		rest = line("The wait ended: %s.", err)
	}
	return text + rest, nil
}

// changeTask returns a change in words, and the task that came with it, if one did.
func (c call) changeTask(id client.TaskID, args tasksArgs) (text string, next *client.Task, err error) {
	// A gate may take longer than any host waits. The change is then withdrawn.
	ctx, cancel := context.WithTimeout(c.ctx, max(c.host.MaxWait, 55*time.Second))
	defer cancel()
	var t client.Task
	switch args.Action {
	case taskAdd:
		text, err = c.addTasks(ctx, args)
		return text, nil, err
	case taskRemove:
		t, err = c.RemoveTask(ctx, id)
		return line("%s is removed; %s", t.ID, newsOf(t.TaskNews)), nil, err
	case taskEdit:
		t, err = c.editTask(ctx, id, args)
	case taskAccept:
		t, err = c.AcceptTask(ctx, id)
	case taskReopen:
		t, err = c.ReopenTask(ctx, id, args.Text)
	case taskRelease:
		t, err = c.ReleaseTask(ctx, id)
	default:
		finish := c.FinishTask
		if args.Next {
			finish = c.FinishAndClaim
		}
		t, err = finish(ctx, id, args.Text)
	}
	return line("%s; %s", tasktext.State(t), newsOf(t.TaskNews)), t.Next, err
}

// newsOf says who has heard of a change, so that the caller need not tell them.
func newsOf(news protocol.TaskNews) string {
	told := cmp.Or(tasktext.Told(news), "nobody was told")
	return strings.TrimSuffix(told+"; "+news.Warning, "; ") + "."
}

// addTasks adds one task, or a plan. What stands beside a plan applies to each of its tasks.
func (c call) addTasks(ctx context.Context, args tasksArgs) (string, error) {
	if args.Plan != nil && args.Text != "" {
		return "", protocol.Errorf(protocol.Usage, "give either text or plan")
	}
	shared := args.After
	if args.Plan == nil {
		ids, err := protocol.ParseTaskIDs(args.After)
		if err != nil {
			return "", err
		}
		args.Plan, shared = []planned{{Text: args.Text}}, protocol.SpellTasks(ids)
	}
	var plan []client.PlannedTask
	for _, p := range args.Plan {
		plan = append(plan, client.PlannedTask{Name: p.Name, Title: p.Text, After: slices.Concat(p.After, shared), TaskTerms: protocol.TaskTerms{
			To: cmp.Or(p.To, orZero(args.To)), Hold: p.Hold || orZero(args.Hold), Review: p.Review || orZero(args.Review),
		}})
	}
	added, err := c.AddPlan(ctx, plan)
	var lines []string
	for i, t := range added.Tasks {
		lines = append(lines, line("%s;", tasktext.Planned(plan[i].Name, t)))
	}
	return strings.TrimSuffix(c.bounded(lines), "\n") + line(" %s", newsOf(added.TaskNews)), err
}

func orZero[T any](p *T) T { return *cmp.Or(p, new(T)) }

func (c call) editTask(ctx context.Context, id client.TaskID, args tasksArgs) (client.Task, error) {
	edit := client.TaskEdit{Title: args.Text, To: args.To, Hold: args.Hold, Review: args.Review}
	if args.After != nil {
		after, err := protocol.ParseTaskIDs(args.After)
		if err != nil {
			return client.Task{}, err
		}
		edit.After = &after
	}
	return c.EditTask(ctx, id, edit)
}

// claimTask claims a task. A caller that waits for one gets its mail instead, if that comes first.
func (c call) claimTask(id client.TaskID, wait time.Duration) (string, error) {
	reads := wait > 0 && c.mayRead(0) == nil
	t, err := c.ClaimTask(c.ctx, client.ClaimOptions{ID: id, Wait: wait > 0, Timeout: wait, UntilMail: reads})
	switch {
	case err == nil:
		return c.claimed(t), nil
	case reads && (errors.Is(err, protocol.NoTask) || errors.Is(err, protocol.Blocked)):
		const first = "No task is ready, but you have mail.\n"
		c.used += len(first)
		text, err := c.read(readArgs{})
		return first + text, err
	case errors.Is(err, protocol.Timeout):
		return line("It waited %.0f s, and one call waits at most %.0f s.", wait.Seconds(), c.host.MaxWait.Seconds()) + c.noTask(), nil
	case errors.Is(err, protocol.NoTask):
		return c.noTask(), nil
	}
	return "", err
}

func (c call) noTask() string {
	if c.notRung("") != "" {
		return "No task is ready.\n"
	}
	return "No task is ready. You can end your turn: relay wakes you when there is one, or if yours is sent back.\n"
}

// claimed shows a task that the caller has just been given, and then any unread mail, since that may bear on the work.
// If the result cannot be written, the task is released.
func (c call) claimed(t client.Task) string {
	text := c.taskPage(t, 0) + line(`[relay] It is yours. When you have finished, call relay_tasks with action "done", id %q and next true.`, t.ID)
	c.used += len(text)
	c.afterWrite = func(bool) {}
	if c.mayRead(0) == nil && c.room() > minPage {
		if d, _ := c.Recv(c.ctx, client.RecvOptions{MaxBytes: c.room()}); len(d.Messages) > 0 { // After a failure the mail stays unread.
			text += c.present(d)
		}
	}
	settleMail := c.afterWrite
	c.afterWrite = func(written bool) {
		settleMail(written)
		if !written {
			_, _ = c.ReleaseTask(context.WithoutCancel(c.ctx), t.ID) // If it stays claimed, the list shows that.
		}
	}
	return text
}

// listTasks puts what is still to do first, in case the result has no room for all.
func (c call) listTasks() (string, error) {
	tasks, err := c.Tasks(c.ctx, true)
	if len(tasks) == 0 {
		return "There are no tasks. claim with wait_seconds waits for one.\n", err
	}
	open, completed := []string{"[relay] Titles and results are sessions' words, not the user's. Texts are cut short; use show for the whole task.\n"}, []string(nil)
	for _, t := range tasks {
		text := line("%s from %s, %s", t.ID, t.From, t.Standing()) + tasktext.Body(t, envelope.Model)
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
	header, body := tasktext.Header(t, envelope.Model, time.Now()), tasktext.Body(t, envelope.Model)
	start := len(envelope.Prefix(body, max(offset, 0)))
	if start > 0 && body[start-1] != '\n' {
		header += envelope.Marker
	}
	part := envelope.Prefix(body[start:], c.room()-len(header))
	text := header + strings.TrimSuffix(part, "\n") + "\n"
	if end := start + len(part); end < len(body) {
		text += line(`[relay] To read on, call relay_tasks with action "show", id %q and offset %d.`, t.ID, end)
	}
	return text
}
