package cli

import (
	"fmt"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
)

// daily are the commands on the first screen, each with a line that is short enough for it.
var daily = []struct{ name, does string }{
	{"inbox", "List everything that needs you"},
	{"top", "Watch sessions and messages, live"},
	{"reply", "Answer a message"},
	{"approve", "Let a held or stopped message through"},
	{"sessions", "List who is there"},
	{"send", "Send a message"},
	{"ask", "Send a question, and wait for the answer"},
	{"recv", "Print your shell's unread messages"},
	{"conflicts", "List where two worktrees would conflict"},
	{"spawn", "Start an agent in a worktree of its own"},
	{"install", "Set up your coding agents to use relay"},
	{"doctor", "Check that everything works"},
}

// addHelp gives root a first screen that fits 24 lines, and the flag --all for the whole list.
func addHelp(root *cobra.Command) {
	var all bool
	const usage = "list every command in the help"
	root.Flags().BoolVar(&all, "all", false, usage)
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "help" {
			cmd.Flags().BoolVar(&all, "all", false, usage)
		}
	}
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) {
		if cmd == root && !all {
			firstScreen(root)
		} else {
			help(cmd)
		}
	})
}

func firstScreen(root *cobra.Command) {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\n%s\n\nUsage: relayctl COMMAND [--json] [--as NAME]\n\n", root.Short, root.Example)
	for _, c := range daily {
		fmt.Fprintf(&b, "  %-9s %s\n", c.name, c.does)
	}
	b.WriteString("\nEvery command: relayctl help --all\nOne, with examples: relayctl COMMAND --help\n")
	_, _ = fmt.Fprint(root.OutOrStdout(), b.String())
}

// help opens with examples, since they answer most questions. It is no template, because
// linking text/template keeps every method of every package, which slows each start.
func help(cmd *cobra.Command) {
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
	_, _ = fmt.Fprint(cmd.OutOrStdout(), strings.Join(append(parts, "Flags:\n"+flagUsages(cmd)), "\n\n"))
}

// flagUsages lists a command's flags, without the "[=true|false]" that pflag puts after each switch.
func flagUsages(cmd *cobra.Command) string {
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 3, ' ', 0)
	gap := regexp.MustCompile(`(?m)^( +\S.*?)(?:\[=true\|false\])? {2,}`)
	_, _ = fmt.Fprint(table, gap.ReplaceAllString(cmd.Flags().FlagUsages(), "$1\t")) // A Builder does not fail.
	_ = table.Flush()
	return b.String()
}
