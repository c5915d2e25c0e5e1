package tasks

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/protocol"
)

// A filter reports whether a command takes a task from this caller.
type filter func(t client.Task, caller client.Session) bool

func anyTask(client.Task, client.Session) bool { return true }

func claimable(t client.Task, caller client.Session) bool {
	return t.State == protocol.TaskPending && !t.Hold && len(t.BlockedBy) == 0 && (t.To == "" || t.To == caller.Address)
}

func editable(t client.Task, _ client.Session) bool { return !t.Done() }

func finishable(t client.Task, caller client.Session) bool {
	return editable(t, caller) && (caller.Kind != envelope.Agent || t.Owner == caller.Address)
}

func releasable(t client.Task, caller client.Session) bool {
	return t.State == protocol.TaskInProgress && finishable(t, caller)
}

func inReview(t client.Task, _ client.Session) bool { return t.State == protocol.TaskInReview }

func reopenable(t client.Task, _ client.Session) bool { return t.Done() }

// complete offers the ids of the tasks that a command takes.
func complete(con *console.Console, takes filter) cobra.CompletionFunc {
	return con.Completion(func(ctx context.Context, c *client.Client) (choices []string) {
		tasks, _ := c.Tasks(ctx, true)
		caller := console.Self(ctx, c)
		for _, t := range tasks {
			if takes(t, caller) {
				choices = append(choices, t.ID.String()+"\t"+c.Audience().Line(t.Title))
			}
		}
		return choices
	})
}
