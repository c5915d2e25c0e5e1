package messages

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/internal/report"
	"github.com/relay/relay/internal/runner"
)

// Run returns the command "relayctl run".
func Run(con *console.Console) *cobra.Command {
	var (
		to       string
		newChain bool
		wakeOn   = "always"
	)
	cmd := &cobra.Command{
		Use:     "run --notify TO -- COMMAND...",
		Short:   "Run a command, then send its outcome and last lines",
		Example: "  relayctl run --notify api -- make release\n  relayctl run --notify api --wake-on failure -- go test ./...",
		Long: `Input, output, signals and the exit status pass through; the command's output is a
pipe, not a terminal. A failure to notify is reported, and never changes the exit status.`,
		Args: cobra.MinimumNArgs(1),
		RunE: con.WithClient(func(args []string) error {
			recipients := console.SplitList(to)
			if len(recipients) == 0 {
				return console.UsageError("there is nobody to notify").Hintf("relayctl run --notify TO -- COMMAND...")
			}
			if wakeOn != "always" && wakeOn != "failure" {
				return console.UsageError("%q is not a choice for --wake-on", wakeOn).Hintf("use always or failure")
			}
			r := runner.Runner{
				Broker: con.Client, Recipients: recipients, NewChain: newChain, QuietPass: wakeOn == "failure",
				In: con.In, Out: con.Out, Err: con.Err,
				Warn: con.Warn, Report: func(err error) { con.Report(err) },
			}
			status, err := r.Run(con.Ctx, args)
			return cmp.Or(err, report.Failure(status))
		}),
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&to, "notify", "", "send the report to `TO`")
	cmd.Flags().BoolVar(&newChain, "new-chain", false, "send it at hop 1, whatever this shell has received")
	console.Choice(cmd, &wakeOn, "wake-on", "when the report wakes an agent", "always", "failure")
	_ = cmd.RegisterFlagCompletionFunc("notify", con.CompleteRecipients)
	return cmd
}
