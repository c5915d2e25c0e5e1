package teams

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/protocol/conflict"
)

// Conflicts returns the command "relayctl conflicts".
func Conflicts(con *console.Console) *cobra.Command {
	var req conflict.Request
	cmd := &cobra.Command{
		Use:     "conflicts",
		Short:   "List the files on which two worktrees would conflict in a merge",
		Example: "  relayctl conflicts\n  relayctl conflicts --overlap --json | jq -r .path",
		Long:    "Commits count, and so do uncommitted edits and new files that are not ignored.\nIt changes nothing in the repository.",
		Args:    cobra.NoArgs,
		RunE: con.WithClient(func([]string) error {
			list, err := con.Client.Conflicts(con.Ctx, req)
			if err != nil {
				return err
			}
			if list.More > 0 {
				defer con.Warn(fmt.Sprintf("%d more are not listed", list.More))
			}
			return console.List(con, list.Conflicts, "no conflicts", []string{"PATH", "WORKTREES", "KIND", "LINES"}, conflictRow)
		}),
	}
	cmd.Flags().BoolVar(&req.Overlap, "overlap", false, "add the files that both changed but that merge cleanly")
	return cmd
}

func conflictRow(c conflict.Conflict) []string {
	worktrees := strings.Join(c.Worktrees, ", ")
	if c.Kind == conflict.NotChecked {
		return []string{cmp.Or(c.Path, "-"), worktrees, "not checked", c.Why}
	}
	var sides []string
	for side, lines := range c.Lines {
		if len(lines) > 0 {
			sides = append(sides, c.Worktrees[side]+":"+conflict.Spell(lines))
		}
	}
	return []string{c.Path, worktrees, string(c.Kind), strings.Join(sides, " ")}
}
