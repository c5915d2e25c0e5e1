// Package sessions defines the commands that list sessions and steer them.
package sessions

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/cli/console"
)

// Join returns the command "relayctl join".
func Join(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:     "join",
		Aliases: []string{"whoami"},
		Short:   "Create your session if need be, and print it (also: whoami)",
		Example: "  relayctl whoami\n  relayctl join --as builder",
		Args:    cobra.NoArgs,
		RunE: con.WithClient(func([]string) error {
			s, err := con.Client.Join(con.Ctx)
			if err != nil {
				return err
			}
			return console.Emit(con, s, func(s client.Session) string {
				where := ""
				if s.Worktree != "" {
					where = " in " + s.Worktree
				}
				if s.Branch != "" {
					where += " on " + s.Branch
				}
				return con.Line("%s (%s%s), %d unread", s.Name, s.Kind, where, s.Unread)
			})
		}),
	}
}

// List returns the command "relayctl sessions".
func List(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:     "sessions",
		Short:   "List who is there",
		Example: "  relayctl sessions\n  relayctl sessions --json | jq -r 'select(.state == \"idle\").address'",
		Args:    cobra.NoArgs,
		RunE: con.WithClient(func([]string) error {
			sessions, err := con.Client.Sessions(con.Ctx)
			if err != nil {
				return err
			}
			client.SortSessions(sessions)
			if !con.JSON && console.IsTerminal(con.Out) {
				sessions = goneLast(sessions)
			}
			header := []string{"NAME", "KIND", "STATE", "WORKTREE", "BRANCH", "UNREAD", "STATUS"}
			return console.List(con, sessions, "no sessions yet", header, func(s client.Session) []string {
				if console.IsTerminal(con.Out) {
					return terminalRow(s)
				}
				return plainRow(s)
			})
		}),
	}
}

// goneLast moves the sessions that are gone to the end of a sorted list. A helper stays under its parent.
func goneLast(sessions []client.Session) []client.Session {
	var present, gone []client.Session
	for len(sessions) > 0 {
		size := 1
		for size < len(sessions) && sessions[size].Parent != "" {
			size++
		}
		family := sessions[:size]
		if slices.ContainsFunc(family, func(s client.Session) bool { return !s.Gone() }) {
			present = append(present, family...)
		} else {
			gone = append(gone, family...)
		}
		sessions = sessions[size:]
	}
	return append(present, gone...)
}

// plainRow returns a session's cells for a pipe. Scripts compare them, so each holds one bare value.
func plainRow(s client.Session) []string {
	return []string{s.Address, string(s.Kind), string(s.State), filepath.Base(cmp.Or(s.Worktree, "-")), cmp.Or(s.Branch, "-"), strconv.Itoa(s.Unread), s.Activity()}
}

// terminalRow adds an agent's host, its time in its state, and what it needs or last said.
func terminalRow(s client.Session) []string {
	const name, kind, state, status = 0, 1, 2, 6
	cells := plainRow(s)
	cells[kind], cells[status] = cmp.Or(string(s.Host), cells[kind]), s.Detail()
	if s.Parent != "" {
		cells[name] = "└ " + cells[name]
	}
	if !s.Since.IsZero() {
		cells[state] += " " + envelope.Age(time.Since(s.Since))
	}
	return cells
}

// Status returns the command "relayctl status".
func Status(con *console.Console) *cobra.Command {
	var clearIt bool
	cmd := &cobra.Command{
		Use:               "status [TEXT | NAME]",
		Short:             "Set your status line, which wakes nobody",
		Example:           "  relayctl status \"running migrations\"\n  relayctl status            # print it\n  relayctl status api        # print that session's\n  relayctl status -- api     # set yours to \"api\"\n  relayctl status --clear",
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.RunE = con.WithClient(func(args []string) (err error) {
		if len(args) == 1 && !clearIt && cmd.ArgsLenAtDash() < 0 {
			if named := sessionsCalled(con, args[0]); len(named) > 0 {
				return console.EmitAll(con, named, func(s client.Session) string {
					return con.Line("%s is %s: %s", s.Address, s.State, cmp.Or(s.Activity(), "(no status)"))
				})
			}
		}
		var s client.Session
		switch {
		case clearIt && len(args) > 0:
			return console.UsageError("give either a text or --clear")
		case clearIt || len(args) > 0:
			var text string
			if !clearIt {
				text, err = con.Text(args, "")
			}
			if err == nil {
				s, err = con.Client.SetStatus(con.Ctx, text)
			}
		default:
			s, err = con.Client.Join(con.Ctx)
		}
		if err != nil {
			return err
		}
		return console.Emit(con, s, func(s client.Session) string { return con.Line("%s: %s", s.Name, cmp.Or(s.Status, "(no status)")) })
	})
	cmd.Flags().BoolVar(&clearIt, "clear", false, "remove the status line")
	return cmd
}

// sessionsCalled returns the session that has word as its address, or else those that have it as their name or their worktree's.
func sessionsCalled(con *console.Console, word string) []client.Session {
	if strings.ContainsAny(word, " \n") {
		return nil
	}
	is := func(name string) bool { return identity.Fold(name) == identity.Fold(word) }
	sessions, _ := con.Client.Sessions(con.Ctx) // A caller that may not list them can still set its status.
	if i := slices.IndexFunc(sessions, func(s client.Session) bool { return is(s.Address) }); i >= 0 {
		return sessions[i : i+1]
	}
	return slices.DeleteFunc(sessions, func(s client.Session) bool {
		return !is(s.Name) && (s.Worktree == "" || !is(filepath.Base(s.Worktree)))
	})
}
