// Package teams defines the commands for helpers.
package teams

import (
	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/protocol"
)

// Wait returns the command "relayctl wait".
func Wait(con *console.Console) *cobra.Command {
	var (
		timeout console.Duration
		notify  bool
	)
	cmd := &cobra.Command{
		Use:               "wait NAME",
		Short:             "Block until a session is idle with its mail read, needs input, or exits",
		Example:           "  relayctl send api \"run the tests\" && relayctl wait api --timeout 10m\n  relayctl wait api --json | jq -r .outcome",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: con.Completion(console.Sessions(func(s client.Session) bool { return !s.Self && s.Machine == "" })),
		RunE: con.WithClient(func(args []string) error {
			if notify {
				rest, err := con.Client.NotifyRest(con.Ctx, args[0])
				return console.EmitSummary(con, rest, err)
			}
			rest, err := con.Client.Wait(con.Ctx, args[0], timeout.Value)
			return console.EmitSummary(con, rest, err)
		}),
	}
	cmd.Flags().Var(&timeout, "timeout", "wait at most this long, as in 30s")
	cmd.Flags().BoolVar(&notify, "notify", false, "do not block; get one message from relay instead")
	return cmd
}

// Spawn returns the command "relayctl spawn".
func Spawn(con *console.Console) *cobra.Command {
	var (
		options    client.SpawnOptions
		timeout    console.Duration
		file, task string
		noWait     bool
	)
	helperHosts := known.HelperNames()
	cmd := &cobra.Command{
		Use:   "spawn NAME {--host HOST | --profile PROFILE} [PROMPT]",
		Short: "Start an agent in a new worktree and branch, in tmux",
		Example: `  relayctl spawn tests --host ` + helperHosts[0] + ` "write tests for the orders API"
  relayctl spawn try-b --host ` + helperHosts[1] + ` --fork --file handoff.txt
  relayctl spawn fix --profile tester --task t3`,
		Long: `The prompt reaches the helper as a question from you, and its answer comes as a message.
spawn succeeds once the helper's agent has registered. An agent's request waits for relayctl approve.`,
		Args: cobra.MinimumNArgs(1),
		RunE: con.WithClient(func(args []string) (err error) {
			options.Prompt, err = con.OptionalText(args[1:], file)
			if err != nil {
				return err
			}
			if task != "" {
				if options.Task, err = protocol.ParseTaskID(task); err != nil {
					return err
				}
			}
			options.Timeout = timeout.Value
			if !noWait {
				options.Requested = func(h protocol.Helper) { con.Warn(h.Summary()) }
			}
			helper, err := con.Client.Spawn(con.Ctx, args[0], options)
			if limit := known.HelperLimit(helper.Host); err == nil && limit != "" && options.Profile == "" {
				con.Warn(limit)
			}
			return console.EmitSummary(con, helper, err)
		}),
	}
	console.Choice(cmd, (*string)(&options.Host), "host", "the agent's program", helperHosts...)
	flags := cmd.Flags()
	flags.StringVar(&options.Profile, "profile", "", "start it as [helpers.`PROFILE`] in config.toml says")
	flags.StringVar(&options.Model, "model", "", "the host's name for the `MODEL` to use")
	flags.StringVar(&task, "task", "", "assign it the task `ID`, and have it claim that")
	flags.BoolVar(&options.Fork, "fork", false, "start from this worktree's files, uncommitted changes included")
	flags.StringVarP(&file, "file", "f", "", "read the prompt from `PATH`")
	flags.BoolVar(&noWait, "no-wait", false, "if approval is needed, print the request and return")
	flags.Var(&timeout, "timeout", "wait at most this long for approval and the start")
	flags.BoolVar(&options.NewChain, "new-chain", false, "send the prompt at hop 1, whatever this shell has received")
	return cmd
}

// Dismiss returns the command "relayctl dismiss".
func Dismiss(con *console.Console) *cobra.Command {
	var force, undo bool
	cmd := &cobra.Command{
		Use:   "dismiss NAME",
		Short: "Stop a helper; uncommitted or unmerged work is kept",
		Example: `  relayctl dismiss tests
  relayctl dismiss --force try-b
  relayctl dismiss --undo try-b`,
		Long: `The helper's worktree and branch are removed if its work is committed and merged.
Whatever is removed can be put back for 7 days.`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: con.Completion(console.Sessions(func(s client.Session) bool { return s.Parent != "" && s.Machine == "" })),
		RunE: con.WithClient(func(args []string) error {
			dismiss := con.Client.Dismiss
			switch {
			case force && undo:
				return protocol.Errorf(protocol.Usage, "--force and --undo do not go together").Hintf("an undo never replaces anything")
			case force:
				dismiss = con.Client.ForceDismiss
			case undo:
				dismiss = con.Client.UndoDismiss
			}
			dismissal, err := dismiss(con.Ctx, args[0])
			return console.EmitSummary(con, dismissal, err)
		}),
	}
	cmd.Flags().BoolVar(&force, "force", false, "remove unmerged and uncommitted work too; not for agents")
	cmd.Flags().BoolVar(&undo, "undo", false, "put back the worktree and branch that dismiss removed")
	return cmd
}
