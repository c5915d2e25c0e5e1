package speed

import (
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
)

func BenchmarkTasks(b *testing.B) {
	w := world(b)
	lead, worker := w.Client("api", "lead"), w.Client("web", "worker")
	add := func(after ...client.TaskID) client.Task {
		task, err := lead.AddTask(b.Context(), small, client.TaskOptions{After: after})
		rig.Must(b, err)
		return task
	}
	// The older half is blocked, so a claim that looked through the list would pay for it.
	first := add()
	_, err := lead.ClaimTask(b.Context(), client.ClaimOptions{})
	rig.Must(b, err)
	for range 5000 {
		add(first.ID)
	}
	for range 5000 {
		add()
	}
	send := baseline{"sends", sendOnce(w, small)}
	send.measure("a claim, with 10,000 tasks in the list", "1.2 sends", 3000, func() time.Duration {
		return timed(func() {
			_, err := worker.ClaimTask(b.Context(), client.ClaimOptions{})
			rig.Must(b, err)
		})
	})
	send.measure("adding a task to that list", "", 1000, func() time.Duration { return timed(func() { add() }) })
	send.measure("`Wait` on a session that is at rest", "", 1000, func() time.Duration {
		return timed(func() {
			_, err := worker.Wait(b.Context(), "lead", 0)
			rig.Must(b, err)
		})
	})
	call, _ := mcpServer(w, "api")
	send.measure("a claim through `relay_tasks`", "", 1000, func() time.Duration { return call("tasks", `"action":"claim"`) })
	e := emptyProgram(w)
	e.measure("`relayctl task claim`", "", 300, command(w, "web", "task", "claim"))
	e.measure("`relayctl task list` of 11,000", "", 10, command(w, "web", "task", "list"))
}
