package tasks

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/protocol"
)

func claimCommand(con *console.Console) *cobra.Command {
	var (
		options client.ClaimOptions
		timeout console.Duration
	)
	cmd := &cobra.Command{
		Use:               "claim [ID]",
		Short:             "Take a task and print it: by default the oldest that is ready, your own first",
		Example:           "  relayctl task claim t2\n  relayctl task claim --wait --json | jq -r .id",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: complete(con, claimable),
		RunE: con.WithClient(func(args []string) (err error) {
			if len(args) > 0 {
				options.ID, err = protocol.ParseTaskID(args[0])
				if err != nil {
					return err
				}
			}
			options.Wait, options.Timeout = options.Wait || timeout.Value > 0, timeout.Value
			t, err := con.Client.ClaimTask(con.Ctx, options)
			return printTask(con, t, err, frame)
		}),
	}
	cmd.Flags().BoolVarP(&options.Wait, "wait", "w", false, "block until a task is ready")
	cmd.Flags().Var(&timeout, "timeout", "wait at most this long, as in 30s")
	return cmd
}

func doneCommand(con *console.Console) *cobra.Command {
	var (
		file string
		next bool
	)
	cmd := &cobra.Command{
		Use:               "done ID [RESULT]",
		Short:             "Complete a task, or put it up for review",
		Example:           "  relayctl task done t1 \"it is in db/0042.sql\" --next\n  make test 2>&1 | tail | relayctl task done t2 -",
		Long:              "It records the worktree's branch and commit, so commit first.",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: complete(con, finishable),
		RunE: withID(con, func(id client.TaskID, rest []string) error {
			result, err := con.OptionalText(rest, file)
			if err != nil {
				return err
			}
			warnOfID(con, rest, "the result", "done takes one task")
			if next {
				t, err := con.Client.FinishAndClaim(con.Ctx, id, result)
				return printTask(con, t, err, describeWithNext)
			}
			t, err := con.Client.FinishTask(con.Ctx, id, result)
			return printTask(con, t, err, describe)
		}),
	}
	cmd.Flags().StringVarP(&file, "file", "f", "", "read the result from `PATH`")
	cmd.Flags().BoolVar(&next, "next", false, "also claim the next task that is ready")
	return cmd
}

func describeWithNext(con *console.Console, t client.Task) string {
	if t.Next == nil {
		return describe(con, t) + "no other task is ready\n"
	}
	return describe(con, t) + frame(con, *t.Next)
}

func reopenCommand(con *console.Console) *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:               "reopen ID NOTE",
		Short:             "Send a task that was done back to its owner",
		Example:           "  relayctl task reopen t1 \"the migration has no way back\"",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: complete(con, reopenable),
		RunE: withID(con, func(id client.TaskID, rest []string) error {
			if len(rest) == 0 && file == "" && console.IsTerminal(con.In) {
				return errNoNote(id)
			}
			note, err := con.Text(rest, file)
			if err != nil {
				return err
			}
			t, err := con.Client.ReopenTask(con.Ctx, id, note)
			if errors.Is(err, protocol.Empty) {
				return errNoNote(id)
			}
			return printTask(con, t, err, describe)
		}),
	}
	cmd.Flags().StringVarP(&file, "file", "f", "", "read the note from `PATH`")
	return cmd
}

func errNoNote(id client.TaskID) error {
	return protocol.Errorf(protocol.Empty, "reopen needs a note that says what to mend").Hintf(`relayctl task reopen %s "NOTE"`, id)
}
