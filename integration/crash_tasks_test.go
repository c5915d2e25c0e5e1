package integration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// work is one session's part in the crash run: it adds a task, then claims and completes the oldest.
// With no lost or doubled change, a task is always ready, and none is claimed twice.
func (l *ledger) work(ctx context.Context, w *rig.World, i int, enough func() bool) {
	c := socketClient(w, fmt.Sprint("t", i))
	defer func() { _ = c.Close() }()
	for n := 0; !enough() && ctx.Err() == nil; n++ {
		label := fmt.Sprintf("task %d/%d", i, n)
		added := persist(ctx, l, c, protocol.OpTaskAdd, protocol.TaskAddRequest{Title: label, NewChain: true, Key: label})
		claimed := persist(ctx, l, c, protocol.OpTaskClaim, protocol.TaskClaimRequest{Key: "claim " + label})
		persist(ctx, l, c, protocol.OpTaskDone, protocol.TaskDoneRequest{ID: claimed.ID, Result: label, Key: "done " + label})
		l.with(func() {
			if l.results[claimed.ID] != "" {
				l.t.Errorf("%s was claimed twice", claimed.ID)
			}
			l.titles[added.ID], l.results[claimed.ID] = label, label
		})
	}
}

// workerOf names the session to which a lead assigns its tasks.
func workerOf(lead int) string { return fmt.Sprint("worker", lead) }

// lead takes plans through every state of a task, with a worker of its own.
// The tasks are on the list that work uses, whose claims must take none of them.
func (l *ledger) lead(ctx context.Context, w *rig.World, i int, enough func() bool) {
	lead, worker := socketClient(w, fmt.Sprint("lead", i)), socketClient(w, workerOf(i))
	defer func() { _, _ = lead.Close(), worker.Close() }()
	for n := 0; !enough() && ctx.Err() == nil && !l.t.Failed(); n++ {
		l.carryOut(ctx, lead, worker, workerOf(i), fmt.Sprintf("plan %d/%d", i, n))
	}
}

// carryOut adds one plan and sees it through. Each step fails if the one before was lost.
func (l *ledger) carryOut(ctx context.Context, lead, worker *client.Client, to, label string) {
	plan := persist(ctx, l, lead, protocol.OpTaskPlan, protocol.TaskPlanRequest{NewChain: true, Key: label, Tasks: []protocol.PlannedTask{
		{Name: "first", Title: label, TaskTerms: protocol.TaskTerms{To: to, Review: true}},
		{Name: "second", Title: label, After: []string{"first"}, TaskTerms: protocol.TaskTerms{To: to}},
		{Title: "to be edited", After: []string{"first"}, TaskTerms: protocol.TaskTerms{To: to, Hold: true}},
	}}).Tasks
	if len(plan) != 3 {
		l.t.Errorf("%s has %d tasks", label, len(plan))
		return
	}
	first, second, held, steps := plan[0].ID, plan[1].ID, plan[2].ID, 0
	key := func() string { steps++; return fmt.Sprint(label, " step ", steps) }
	expect := func(got client.Task, id client.TaskID, state protocol.TaskState, note string) {
		if got.ID != id || got.State != state || got.Note != note || got.Owner != to {
			l.t.Errorf("at step %d of %s, %s should be %s, and the answer is %+v", steps, label, id, state, got)
		}
	}
	expectBlocked := func(id client.TaskID) {
		if _, err := untilServed(ctx, worker, protocol.OpTaskClaim, protocol.TaskClaimRequest{ID: id}); !errors.Is(err, protocol.Blocked) {
			l.t.Errorf("after step %d of %s, the claim of %s got %v", steps, label, id, err)
		}
	}
	claim := func() client.Task {
		return persist(ctx, l, worker, protocol.OpTaskClaim, protocol.TaskClaimRequest{Key: key()})
	}
	done := func(id client.TaskID, next bool) client.Task {
		return persist(ctx, l, worker, protocol.OpTaskDone, protocol.TaskDoneRequest{ID: id, Result: label, Next: next, Key: key()})
	}
	expect(claim(), first, protocol.TaskInProgress, "")
	expect(done(first, false), first, protocol.TaskInReview, "")
	expectBlocked(second)
	expect(persist(ctx, l, lead, protocol.OpTaskReopen, protocol.TaskReopenRequest{ID: first, Note: "again", Key: key()}), first, protocol.TaskInProgress, "again")
	expect(done(first, false), first, protocol.TaskInReview, "again")
	expect(persist(ctx, l, lead, protocol.OpTaskAccept, protocol.TaskRequest{ID: first, Key: key()}), first, protocol.TaskCompleted, "again")
	expectBlocked(held)
	expect(claim(), second, protocol.TaskInProgress, "")
	persist(ctx, l, lead, protocol.OpTaskEdit, protocol.TaskEditRequest{ID: held, Title: label, Hold: new(false), Key: key()})
	expect(*cmp.Or(done(second, true).Next, &client.Task{}), held, protocol.TaskInProgress, "")
	expect(done(held, false), held, protocol.TaskCompleted, "")
	l.with(func() {
		for _, task := range plan {
			l.titles[task.ID], l.results[task.ID] = label, label
		}
	})
}

// untilServed repeats a request for as long as no broker is running.
func untilServed[Req, Res any](ctx context.Context, c *client.Client, op protocol.Op[Req, Res], req Req) (Res, error) {
	for {
		result, err := client.Do(ctx, c, op, req)
		if !errors.Is(err, client.ErrNotRunning) {
			return result, err
		}
		<-time.After(5 * time.Millisecond)
	}
}

// persist is untilServed for a request that has to succeed.
func persist[Req, Res any](ctx context.Context, l *ledger, c *client.Client, op protocol.Op[Req, Res], req Req) Res {
	result, err := untilServed(ctx, c, op, req)
	if err != nil {
		l.t.Errorf("%s: %v", op, err)
	}
	return result
}

func (l *ledger) checkTasks(w *rig.World) {
	tasks := rig.Lines[client.Task](w.Run("api", "task", "list", "--json"))
	rig.Equal(l.t, "tasks", len(tasks), len(l.titles))
	for _, task := range tasks {
		if task.State != protocol.TaskCompleted || task.Title != l.titles[task.ID] || task.Result != l.results[task.ID] {
			l.t.Errorf("the stored task is %+v", task)
		}
	}
}
