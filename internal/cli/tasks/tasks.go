// Package tasks defines the commands for the task list.
package tasks

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/internal/tasktext"
	"github.com/relay/relay/protocol"
)

// Command returns the command "relayctl task".
func Command(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "task",
		Short: "Share a task list with the repository's other sessions",
		Example: `  relayctl task add "write the migration" --to api --review
  relayctl task add "update the client" --after t1
  relayctl task claim
  relayctl task done t1 "it is in db/0042.sql"
  relayctl task accept t1`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(addCommand(con), planCommand(con), editCommand(con), listCommand(con),
		aboutTask(con, anyTask, "show", "Print a task, whole", (*client.Client).ShowTask, frame),
		claimCommand(con), doneCommand(con), reopenCommand(con),
		aboutTask(con, inReview, "accept", "Complete a task that awaits review", (*client.Client).AcceptTask, describe),
		aboutTask(con, releasable, "release", "Make a claimed task free again", (*client.Client).ReleaseTask, describe),
		aboutTask(con, anyTask, "remove", "Drop a task, which then blocks no other", (*client.Client).RemoveTask, func(con *console.Console, t client.Task) string {
			return withNews(con, t.ID.String()+" is removed", t.TaskNews)
		}),
	)
	return cmd
}

// A describer puts a task into words.
type describer func(*console.Console, client.Task) string

func frame(con *console.Console, t client.Task) string {
	return tasktext.Header(t, con.Client.Audience(), time.Now()) + tasktext.Body(t, con.Client.Audience())
}

func describe(con *console.Console, t client.Task) string {
	return withNews(con, tasktext.State(t), t.TaskNews)
}

func withNews(con *console.Console, text string, news protocol.TaskNews) string {
	return con.Line("%s", strings.TrimSuffix(text+"; "+tasktext.Told(news), "; "))
}

func printTask(con *console.Console, t client.Task, err error, words describer) error {
	if err != nil {
		return err
	}
	warn(con, t.TaskNews)
	return console.Emit(con, t, func(t client.Task) string { return words(con, t) })
}

func warn(con *console.Console, news protocol.TaskNews) {
	if news.Warning != "" && !con.JSON {
		con.Warn(news.Warning)
	}
}

// withID returns a command's function whose first argument is a task.
func withID(con *console.Console, run func(id client.TaskID, rest []string) error) func(*cobra.Command, []string) error {
	return con.WithClient(func(args []string) error {
		id, err := protocol.ParseTaskID(args[0])
		if err != nil {
			return err
		}
		return run(id, args[1:])
	})
}

func aboutTask(con *console.Console, takes filter, verb, short string, do func(*client.Client, context.Context, client.TaskID) (client.Task, error), words describer) *cobra.Command {
	return &cobra.Command{
		Use: verb + " ID", Short: short, Example: "  relayctl task " + verb + " t1", Args: cobra.ExactArgs(1), ValidArgsFunction: complete(con, takes),
		RunE: withID(con, func(id client.TaskID, _ []string) error {
			t, err := do(con.Client, con.Ctx, id)
			return printTask(con, t, err, words)
		}),
	}
}

func listCommand(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the repository's tasks", Example: "  relayctl task list", Args: cobra.NoArgs,
		RunE: con.WithClient(func([]string) error {
			tasks, err := con.Client.Tasks(con.Ctx, !con.JSON)
			if err != nil {
				return err
			}
			return console.List(con, tasks, "no tasks", []string{"ID", "STATE", "OWNER", "BLOCKED BY", "FROM", "TITLE"}, func(t client.Task) []string {
				return []string{t.ID.String(), string(t.State), tasktext.Holder(t), cmp.Or(tasktext.Obstacles(t), "-"), t.From, t.Title}
			})
		}),
	}
}
