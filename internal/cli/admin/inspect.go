package admin

import (
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/internal/doctor"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/internal/report"
)

// Doctor returns the command "relayctl doctor".
func Doctor(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:     "doctor",
		Short:   "Check the broker, its store and each agent's set-up",
		Example: "  relayctl doctor",
		Long:    "It makes a real round trip through the store. Each failure comes with its fix, and\nmakes the exit status 1.",
		Args:    cobra.NoArgs,
		RunE: con.WithClient(func([]string) error {
			status, findings := 0, doctor.Examine(con.Ctx, con.Client)
			err := console.EmitAll(con, findings, func(f doctor.Finding) string {
				text := con.Line("%-4s  %-13s  %s", f.Verdict, f.Check, f.Detail)
				if f.Fix != "" {
					text += con.Line("%21sfix: %s", "", f.Fix)
				}
				return text
			})
			for _, f := range findings {
				if f.Verdict == doctor.Fail {
					status = 1
				}
			}
			if err != nil {
				return err
			}
			return report.Failure(status)
		}),
	}
}

// Top returns the command "relayctl top".
// It executes the relay program, so that relayctl need not link the board's libraries.
func Top(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:     "top",
		Short:   "Watch and steer everything on a live board",
		Example: "  relayctl top",
		Long:    "Tab changes the pane, and the arrows select. Enter opens a message, s sends one, and\na, d and c approve, deny and cancel. q quits.",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if con.JSON || !console.IsTerminal(con.Out) || !console.IsTerminal(con.In) {
				return console.UsageError("top needs a terminal").Hintf("for a script, use sessions, queues and log --follow, with --json")
			}
			program, err := home.Program("")
			if err != nil {
				return err
			}
			return syscall.Exec(program, []string{program, "top", "--as", con.Options.As}, os.Environ())
		},
	}
}
