package agents

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/internal/install"
	"github.com/relay/relay/internal/report"
)

// Install returns the command "relayctl install".
func Install(con *console.Console) *cobra.Command {
	return installCommand(con, install.Plan, &cobra.Command{
		Use:     "install [HOST...]",
		Short:   "Add relay to " + known.Titles(),
		Example: "  relayctl install                    # every agent that is there\n  relayctl install " + known.Names()[0] + " --dry-run",
		Long:    "It merges relay's tools and hooks into each agent's settings, leaves the rest as it\nis, and keeps each file's last version as FILE.relay-backup. It is safe to repeat.",
	})
}

// Uninstall returns the command "relayctl uninstall".
func Uninstall(con *console.Console) *cobra.Command {
	return installCommand(con, install.PlanRemoval, &cobra.Command{
		Use:     "uninstall [HOST...]",
		Short:   "Remove relay from the agents' settings",
		Example: "  relayctl uninstall\n  relayctl uninstall " + known.Names()[0],
	})
}

func installCommand(con *console.Console, plan func(*hosts.Host) (install.Report, error), cmd *cobra.Command) *cobra.Command {
	dryRun := cmd.Flags().Bool("dry-run", false, "print what would change, and change nothing")
	cmd.ValidArgs = known.Names()
	cmd.RunE = con.WithClient(func(args []string) error {
		chosen, err := install.Choose(args, cmd.Name() == "install")
		if err != nil {
			return err
		}
		status := 0
		for _, host := range chosen {
			r, err := plan(host)
			r.DryRun = *dryRun
			if err == nil && !r.DryRun {
				err = r.Apply()
			}
			if err == nil {
				err = console.Emit(con, r, func(r install.Report) string { return describeInstall(con, host, r) })
			}
			if err != nil {
				status = cmp.Or(status, con.Report(err)) // One agent's broken file does not hold up the others.
			}
		}
		return report.Failure(status)
	})
	return cmd
}

func describeInstall(con *console.Console, host *hosts.Host, r install.Report) string {
	if len(r.Changes) == 0 && len(r.Next) == 0 {
		return con.Line("%s: nothing to change", host.Title)
	}
	var b strings.Builder
	b.WriteString(con.Line("%s:", host.Title))
	if len(r.Changes) == 0 {
		b.WriteString("  nothing to change\n")
	}
	for _, c := range r.Changes {
		text := fmt.Sprintf("%sd %s: %s", c.Action, c.Path, c.What)
		if r.DryRun {
			text = fmt.Sprintf("would %s %s: %s", c.Action, c.Path, c.What)
		} else if c.Backup != "" {
			text += " (backup: " + c.Backup + ")"
		}
		b.WriteString(con.Line("  %s", text))
	}
	for _, step := range r.Next {
		b.WriteString(con.Line("  to do: %s", step))
	}
	return b.String()
}
