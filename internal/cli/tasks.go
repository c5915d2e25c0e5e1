package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/protocol"
)

func (a *app) taskCommand() *cobra.Command {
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
	cmd.AddCommand(a.taskAddCommand(), a.taskListCommand(),
		a.aboutTask("show", "Print a task, whole", (*client.Client).ShowTask, a.frameTask),
		a.taskClaimCommand(), a.taskDoneCommand(),
		a.aboutTask("release", "Make a claimed task free again", (*client.Client).ReleaseTask, a.describeTask),
		a.aboutTask("remove", "Drop a task, which then blocks no other", (*client.Client).RemoveTask, func(t client.Task) string { return a.line("%s is removed", t.ID) }),
	)
	return cmd
}

func (a *app) frameTask(t client.Task) string {
	return t.Header(a.client.Audience(), time.Now()) + t.Body(a.client.Audience())
}

func (a *app) describeTask(t client.Task) string { return a.line("%s is %s", t.ID, t.Standing()) }

func (a *app) printTask(t client.Task, err error, describe func(client.Task) string) error {
	if err != nil {
		return err
	}
	if t.Warning != "" && !a.json {
		a.warn(t.Warning)
	}
	return emit(a, t, describe)
}

func (a *app) aboutTask(verb, short string, do func(*client.Client, context.Context, client.TaskID) (client.Task, error), describe func(client.Task) string) *cobra.Command {
	return &cobra.Command{
		Use: verb + " ID", Short: short, Example: "  relayctl task " + verb + " t1", Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeTasks,
		RunE: a.run(func(args []string) error {
			id, err := protocol.ParseTaskID(args[0])
			if err != nil {
				return err
			}
			t, err := do(a.client, a.ctx, id)
			return a.printTask(t, err, describe)
		}),
	}
}

func (a *app) taskAddCommand() *cobra.Command {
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
		RunE: a.run(func(args []string) error {
			for _, text := range splitAddresses(strings.Join(after, ",")) {
				id, err := protocol.ParseTaskID(text)
				if err != nil {
					return err
				}
				options.After = append(options.After, id)
			}
			title, err := a.text(args, file)
			if err != nil {
				return err
			}
			t, err := a.client.AddTask(a.ctx, title, options)
			return a.printTask(t, err, a.describeTask)
		}),
	}
	cmd.Flags().StringArrayVar(&after, "after", nil, "it is blocked until the tasks `ID,...` are completed")
	cmd.Flags().StringVarP(&file, "file", "f", "", "read the title from `PATH`")
	cmd.Flags().BoolVar(&options.NewChain, "new-chain", false, "add it at hop 1, whatever this shell has received")
	return cmd
}

func (a *app) taskListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the repository's tasks", Example: "  relayctl task list", Args: cobra.NoArgs,
		RunE: a.run(func([]string) error {
			tasks, err := a.client.Tasks(a.ctx, !a.json)
			if err != nil {
				return err
			}
			return list(a, tasks, "no tasks", []string{"ID", "STATE", "OWNER", "BLOCKED BY", "FROM", "TITLE"}, func(t client.Task) []string {
				return []string{t.ID.String(), string(t.State), cmp.Or(t.Owner, "-"), cmp.Or(protocol.JoinTasks(t.BlockedBy), "-"), t.From, t.Title}
			})
		}),
	}
}

func (a *app) taskClaimCommand() *cobra.Command {
	var (
		options client.ClaimOptions
		timeout duration
	)
	cmd := &cobra.Command{
		Use:               "claim [ID]",
		Short:             "Take a task, by default the oldest that is ready, and print it",
		Example:           "  relayctl task claim t2\n  relayctl task claim --wait --json | jq -r .id",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeTasks,
		RunE: a.run(func(args []string) (err error) {
			if len(args) > 0 {
				if options.ID, err = protocol.ParseTaskID(args[0]); err != nil {
					return err
				}
			}
			options.Wait, options.Timeout = options.Wait || timeout.value > 0, timeout.value
			t, err := a.client.ClaimTask(a.ctx, options)
			return a.printTask(t, err, a.frameTask)
		}),
	}
	cmd.Flags().BoolVarP(&options.Wait, "wait", "w", false, "block until a task is ready")
	cmd.Flags().Var(&timeout, "timeout", "wait at most this long, as in 30s")
	return cmd
}

func (a *app) taskDoneCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:               "done ID [RESULT]",
		Short:             "Complete a task",
		Example:           "  relayctl task done t1 \"it is in db/0042.sql\"\n  make test 2>&1 | tail | relayctl task done t2 -",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeTasks,
		RunE: a.run(func(args []string) error {
			id, err := protocol.ParseTaskID(args[0])
			if err != nil {
				return err
			}
			result, err := a.optionalText(args[1:], file)
			if err != nil {
				return err
			}
			t, err := a.client.FinishTask(a.ctx, id, result)
			return a.printTask(t, err, a.describeTask)
		}),
	}
	cmd.Flags().StringVarP(&file, "file", "f", "", "read the result from `PATH`")
	return cmd
}

// completeTasks offers the ids of the tasks that are not completed.
func (a *app) completeTasks(_ *cobra.Command, args []string, _ string) (choices []string, _ cobra.ShellCompDirective) {
	a.completing(len(args) == 0, func(ctx context.Context, c *client.Client) {
		tasks, _ := c.Tasks(ctx, true)
		for _, t := range tasks {
			if t.State != protocol.TaskCompleted {
				choices = append(choices, t.ID.String()+"\t"+c.Audience().Line(t.Title))
			}
		}
	})
	return choices, cobra.ShellCompDirectiveNoFileComp
}
