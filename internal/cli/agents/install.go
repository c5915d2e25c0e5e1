package agents

import (
	"cmp"
	"slices"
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
		Long:    "It merges relay's tools and hooks into each agent's settings, leaves the rest as it\nis, and keeps each file's original as FILE.relay-backup. It is safe to repeat.",
	})
}

// Uninstall returns the command "relayctl uninstall".
func Uninstall(con *console.Console) *cobra.Command {
	return installCommand(con, install.PlanRemoval, &cobra.Command{
		Use:     "uninstall [HOST...]",
		Short:   "Remove relay from the agents' settings",
		Example: "  relayctl uninstall\n  relayctl uninstall " + known.Names()[0],
		Long:    "It leaves your own entries as they are, and ends with what remains of relay and how\nto remove that.",
	})
}

func installCommand(con *console.Console, plan func(*hosts.Host) (install.Report, error), cmd *cobra.Command) *cobra.Command {
	dryRun := cmd.Flags().Bool("dry-run", false, "print the exact change, and change nothing")
	cmd.ValidArgs = known.Names()
	cmd.RunE = con.WithClient(func(args []string) error {
		installing := cmd.Name() == "install"
		chosen, err := install.Choose(args, installing)
		if err != nil {
			return err
		}
		var status int
		var ending installEnding
		for i, host := range chosen {
			r, err := plan(host)
			if err != nil {
				r = install.Report{Host: host.Name}
			} else {
				err = r.Apply(*dryRun)
			}
			if !installing && i == len(chosen)-1 && status == 0 && err == nil {
				r.Remains = append(r.Remains, install.Remains(con.Ctx, con.Options, chosen)...)
			}
			if err == nil || len(r.ByHand) > 0 {
				ending.add(host, r)
				err = cmp.Or(console.Emit(con, r, func(r install.Report) string { return describeInstall(con, host, r, len(args) > 0) }), err)
			}
			if err != nil {
				status = cmp.Or(status, con.Report(err)) // One agent's broken file does not hold up the others.
			}
		}
		if !con.JSON && !*dryRun {
			err = con.Print(ending.describe(con))
		}
		return cmp.Or(err, report.Failure(status))
	})
	return cmd
}

// describeInstall tells what happens to a host's files. It passes over a host that is neither there nor named.
func describeInstall(con *console.Console, host *hosts.Host, r install.Report, named bool) string {
	if len(r.Changes) == 0 && len(r.ByHand) == 0 {
		if !named && !install.Present(host) {
			return ""
		}
		return con.Line("%s: nothing to change", host.Title)
	}
	var b strings.Builder
	quote := func(text string) {
		for line := range strings.Lines(text) {
			b.WriteString(quotedLine(con, line))
		}
	}
	b.WriteString(con.Line("%s:", host.Title))
	for _, c := range r.Changes {
		if r.DryRun {
			b.WriteString(con.Line("  would %s %s: %s", c.Action, c.Path, c.What))
			quote(c.Diff)
		} else {
			b.WriteString(con.Line("  %sd %s: %s", c.Action, c.Path, c.What))
		}
	}
	for _, edit := range r.ByHand {
		if edit.Add != "" {
			b.WriteString(con.Line("  add this to %s:", edit.Path))
		} else {
			b.WriteString(con.Line("  make this change to %s:", edit.Path))
		}
		quote(edit.Add + edit.Diff)
	}
	return b.String()
}

// quotedLine indents a line of a file. It keeps the line's tabs, and escapes what else a terminal would act on.
func quotedLine(con *console.Console, line string) string {
	parts := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
	for i, part := range parts {
		parts[i] = strings.TrimSuffix(con.Line("%s", part), "\n")
	}
	return "    " + strings.Join(parts, "\t") + "\n"
}

// installEnding gathers what is left to do for all hosts, so that it comes last and once.
type installEnding struct{ toRestart, steps, remains []string }

func (e *installEnding) add(host *hosts.Host, r install.Report) {
	for _, step := range r.Next {
		if step == install.RestartStep(host.Title) {
			e.toRestart = append(e.toRestart, host.Title)
		} else {
			e.steps = append(e.steps, step)
		}
	}
	e.remains = append(e.remains, r.Remains...)
}

func (e *installEnding) describe(con *console.Console) string {
	steps := e.steps
	if len(e.toRestart) > 0 {
		steps = slices.Insert(steps, 0, install.RestartStep(e.toRestart...))
	}
	list := func(title string, items []string) (text string) {
		for _, item := range items {
			text += con.Line("  - %s", item)
		}
		if text == "" {
			return ""
		}
		return "\n" + title + "\n" + text
	}
	return list("Left to do:", steps) + list("What remains, and how to remove it:", e.remains)
}
