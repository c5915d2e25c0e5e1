package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// help opens with examples, since they answer most questions. It is no template, because
// linking text/template keeps every method of every package, which slows each start.
func help(cmd *cobra.Command, _ []string) {
	parts := []string{cmd.Short}
	for _, text := range []string{cmd.Example, cmd.Long} {
		if text != "" {
			parts = append(parts, strings.TrimRight(text, " \n"))
		}
	}
	usage, rest := cmd.UseLine(), &cobra.Group{Title: "Commands:"}
	if cmd.HasAvailableSubCommands() {
		usage = cmd.CommandPath() + " COMMAND"
	}
	parts = append(parts, "Usage: "+usage)
	if len(cmd.Groups()) > 0 {
		rest.Title = "Other:"
	}
	for _, group := range append(cmd.Groups(), rest) {
		list := group.Title
		for _, sub := range cmd.Commands() {
			if sub.GroupID == group.ID && sub.IsAvailableCommand() {
				list += fmt.Sprintf("\n  %-*s %s", sub.NamePadding(), sub.Name(), sub.Short)
			}
		}
		if list != group.Title {
			parts = append(parts, list)
		}
	}
	_, _ = fmt.Fprint(cmd.OutOrStdout(), strings.Join(append(parts, "Flags:\n"+cmd.Flags().FlagUsages()), "\n\n"))
}
