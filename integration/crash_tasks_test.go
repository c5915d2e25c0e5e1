package integration

import (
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

// persist repeats a request for as long as no broker is running.
func persist[Req any](ctx context.Context, l *ledger, c *client.Client, op protocol.Op[Req, client.Task], req Req) client.Task {
	for {
		task, err := client.Do(ctx, c, op, req)
		if !errors.Is(err, client.ErrNotRunning) {
			if err != nil {
				l.t.Errorf("%s: %v", op, err)
			}
			return task
		}
		<-time.After(5 * time.Millisecond)
	}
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
