package cli

import (
	"cmp"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
)

func (a *app) joinCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "join",
		Aliases: []string{"whoami"},
		Short:   "Create your session if need be, and print it (also: whoami)",
		Example: "  relayctl whoami\n  relayctl join --as builder",
		Args:    cobra.NoArgs,
		RunE: a.run(func([]string) error {
			s, err := a.client.Join(a.ctx)
			if err != nil {
				return err
			}
			return emit(a, s, func(s client.Session) string {
				where := ""
				if s.Worktree != "" {
					where = " in " + s.Worktree
				}
				if s.Branch != "" {
					where += " on " + s.Branch
				}
				return a.line("%s (%s%s), %d unread", s.Name, s.Kind, where, s.Unread)
			})
		}),
	}
}

func (a *app) sessionsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "sessions",
		Short:   "List who is there",
		Example: "  relayctl sessions\n  relayctl sessions --json | jq -r 'select(.state == \"idle\").address'",
		Args:    cobra.NoArgs,
		RunE: a.run(func([]string) error {
			sessions, err := a.client.Sessions(a.ctx)
			if err != nil {
				return err
			}
			client.SortSessions(sessions)
			header := []string{"NAME", "KIND", "STATE", "WORKTREE", "BRANCH", "UNREAD", "STATUS"}
			return list(a, sessions, "no sessions yet", header, func(s client.Session) []string {
				if s.Parent != "" && isTerminal(a.out) {
					s.Address = "└ " + s.Address
				}
				return []string{s.Address, string(s.Kind), string(s.State), filepath.Base(cmp.Or(s.Worktree, "-")), cmp.Or(s.Branch, "-"), strconv.Itoa(s.Unread), s.Activity()}
			})
		}),
	}
}

func (a *app) statusCommand() *cobra.Command {
	var clearIt bool
	cmd := &cobra.Command{
		Use:     "status [TEXT]",
		Short:   "Set your status line, which wakes nobody",
		Example: "  relayctl status \"running migrations\"\n  relayctl status            # print it\n  relayctl status --clear",
		RunE: a.run(func(args []string) (err error) {
			var s client.Session
			switch {
			case clearIt && len(args) > 0:
				return usageError("give either a text or --clear")
			case clearIt || len(args) > 0:
				var text string
				if !clearIt {
					text, err = a.text(args, "")
				}
				if err == nil {
					s, err = a.client.SetStatus(a.ctx, text)
				}
			default:
				s, err = a.client.Join(a.ctx)
			}
			if err != nil {
				return err
			}
			return emit(a, s, func(s client.Session) string { return a.line("%s: %s", s.Name, cmp.Or(s.Status, "(no status)")) })
		}),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().BoolVar(&clearIt, "clear", false, "remove the status line")
	return cmd
}
