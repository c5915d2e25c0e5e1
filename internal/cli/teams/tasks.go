// Package teams defines the commands for the task list and for helpers.
package teams

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/protocol"
)

// Task returns the command "relayctl task".
func Task(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "task",
		Short: "Share a task list with the repository's other sessions",
		Example: `  relayctl task add "write the migration"
  relayctl task add "update the API" --after t1
  relayctl task claim
  relayctl task done t1 "it is in db/0042.sql"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(taskAddCommand(con), taskListCommand(con),
		aboutTask(con, anyTask, "show", "Print a task, whole", (*client.Client).ShowTask, frameTask),
		taskClaimCommand(con), taskDoneCommand(con),
		aboutTask(con, releasable, "release", "Make a claimed task free again", (*client.Client).ReleaseTask, describeTask),
		aboutTask(con, anyTask, "remove", "Drop a task, which then blocks no other", (*client.Client).RemoveTask, func(con *console.Console, t client.Task) string { return con.Line("%s is removed", t.ID) }),
	)
	return cmd
}

func frameTask(con *console.Console, t client.Task) string {
	return t.Header(con.Client.Audience(), time.Now()) + t.Body(con.Client.Audience())
}

func describeTask(con *console.Console, t client.Task) string {
	return con.Line("%s is %s", t.ID, t.Standing())
}

func printTask(con *console.Console, t client.Task, err error, describe func(*console.Console, client.Task) string) error {
	if err != nil {
		return err
	}
	if t.Warning != "" && !con.JSON {
		con.Warn(t.Warning)
	}
	return console.Emit(con, t, func(t client.Task) string { return describe(con, t) })
}

func aboutTask(con *console.Console, takes taskFilter, verb, short string, do func(*client.Client, context.Context, client.TaskID) (client.Task, error), describe func(*console.Console, client.Task) string) *cobra.Command {
	return &cobra.Command{
		Use: verb + " ID", Short: short, Example: "  relayctl task " + verb + " t1", Args: cobra.ExactArgs(1), ValidArgsFunction: completeTasks(con, takes),
		RunE: con.WithClient(func(args []string) error {
			id, err := protocol.ParseTaskID(args[0])
			if err != nil {
				return err
			}
			t, err := do(con.Client, con.Ctx, id)
			return printTask(con, t, err, describe)
		}),
	}
}

func taskAddCommand(con *console.Console) *cobra.Command {
	var (
		options client.TaskOptions
		after   []string
		file    string
	)
	cmd := &cobra.Command{
		Use:     "add TITLE",
		Short:   "Add a task",
		Example: "  relayctl task add \"write the migration\"\n  relayctl task add --after t1,t2 --file plan.txt",
		Long:    "The title may be a whole description. It comes from the arguments, from --file, or\nfrom standard input.",
		RunE: con.WithClient(func(args []string) error {
			for _, text := range console.SplitList(strings.Join(after, ",")) {
				id, err := protocol.ParseTaskID(text)
				if err != nil {
					return err
				}
				options.After = append(options.After, id)
			}
			title, err := con.Text(args, file)
			if err != nil {
				return err
			}
			t, err := con.Client.AddTask(con.Ctx, title, options)
			return printTask(con, t, err, describeTask)
		}),
	}
	cmd.Flags().StringArrayVar(&after, "after", nil, "it is blocked until the tasks `ID,...` are completed")
	cmd.Flags().StringVarP(&file, "file", "f", "", "read the title from `PATH`")
	cmd.Flags().BoolVar(&options.NewChain, "new-chain", false, "add it at hop 1, whatever this shell has received")
	return cmd
}

func taskListCommand(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the repository's tasks", Example: "  relayctl task list", Args: cobra.NoArgs,
		RunE: con.WithClient(func([]string) error {
			tasks, err := con.Client.Tasks(con.Ctx, !con.JSON)
			if err != nil {
				return err
			}
			return console.List(con, tasks, "no tasks", []string{"ID", "STATE", "OWNER", "BLOCKED BY", "FROM", "TITLE"}, func(t client.Task) []string {
				return []string{t.ID.String(), string(t.State), cmp.Or(t.Owner, "-"), cmp.Or(protocol.JoinTasks(t.BlockedBy), "-"), t.From, t.Title}
			})
		}),
	}
}

func taskClaimCommand(con *console.Console) *cobra.Command {
	var (
		options client.ClaimOptions
		timeout console.Duration
	)
	cmd := &cobra.Command{
		Use:               "claim [ID]",
		Short:             "Take a task, by default the oldest that is ready, and print it",
		Example:           "  relayctl task claim t2\n  relayctl task claim --wait --json | jq -r .id",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeTasks(con, claimable),
		RunE: con.WithClient(func(args []string) (err error) {
			if len(args) > 0 {
				options.ID, err = protocol.ParseTaskID(args[0])
				if err != nil {
					return err
				}
			}
			options.Wait, options.Timeout = options.Wait || timeout.Value > 0, timeout.Value
			t, err := con.Client.ClaimTask(con.Ctx, options)
			return printTask(con, t, err, frameTask)
		}),
	}
	cmd.Flags().BoolVarP(&options.Wait, "wait", "w", false, "block until a task is ready")
	cmd.Flags().Var(&timeout, "timeout", "wait at most this long, as in 30s")
	return cmd
}

func taskDoneCommand(con *console.Console) *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:               "done ID [RESULT]",
		Short:             "Complete a task",
		Example:           "  relayctl task done t1 \"it is in db/0042.sql\"\n  make test 2>&1 | tail | relayctl task done t2 -",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeTasks(con, finishable),
		RunE: con.WithClient(func(args []string) error {
			id, err := protocol.ParseTaskID(args[0])
			if err != nil {
				return err
			}
			result, err := con.OptionalText(args[1:], file)
			if err != nil {
				return err
			}
			t, err := con.Client.FinishTask(con.Ctx, id, result)
			return printTask(con, t, err, describeTask)
		}),
	}
	cmd.Flags().StringVarP(&file, "file", "f", "", "read the result from `PATH`")
	return cmd
}

// A taskFilter reports whether a command takes a task from this caller.
type taskFilter func(t client.Task, caller client.Session) bool

func anyTask(client.Task, client.Session) bool { return true }

func claimable(t client.Task, _ client.Session) bool {
	return t.State == protocol.TaskPending && len(t.BlockedBy) == 0
}

func finishable(t client.Task, caller client.Session) bool {
	return t.State != protocol.TaskCompleted && (caller.Kind != envelope.Agent || t.Owner == caller.Address)
}

func releasable(t client.Task, caller client.Session) bool {
	return t.State == protocol.TaskInProgress && finishable(t, caller)
}

// completeTasks offers the ids of the tasks that a command takes.
func completeTasks(con *console.Console, takes taskFilter) cobra.CompletionFunc {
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
