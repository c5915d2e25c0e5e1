// Package cli is the command line of relayctl. It puts together the commands
// that the packages below it define.
package cli

import (
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/cli/admin"
	"github.com/relay/relay/internal/cli/agents"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/internal/cli/inbox"
	"github.com/relay/relay/internal/cli/messages"
	"github.com/relay/relay/internal/cli/sessions"
	"github.com/relay/relay/internal/cli/tasks"
	"github.com/relay/relay/internal/cli/teams"
	"github.com/relay/relay/internal/report"
	"github.com/relay/relay/protocol"
)

// Main runs relayctl, and returns its exit status.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	con := console.New(stdin, stdout, stderr)
	root := newRoot(con, append(args, "")[0])
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.Execute()
	if err == nil {
		return 0
	}
	// A mistake earlier in the line keeps the flag from being parsed.
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	con.JSON = con.JSON || slices.Contains(args, "--json")
	return con.Report(err)
}

// Command returns relayctl's commands, for generating manuals and completions.
func Command() *cobra.Command { return newRoot(console.New(nil, nil, nil), "") }

// A command is one entry of the help, under the heading group. Its name must be
// the one that build gives it.
type command struct {
	group, name string
	build       func(*console.Console) *cobra.Command
}

var commands = []command{
	{"Messages", "send", messages.Send},
	{"Messages", "post", messages.Post},
	{"Messages", "announce", messages.Announce},
	{"Messages", "ask", messages.Ask},
	{"Messages", "recv", messages.Recv},
	{"Messages", "reply", messages.Reply},
	{"Messages", "cancel", messages.Cancel},
	{"Messages", "run", messages.Run},
	{"Sessions", "join", sessions.Join},
	{"Sessions", "sessions", sessions.List},
	{"Sessions", "status", sessions.Status},
	{"Teams", "task", tasks.Command},
	{"Teams", "wait", teams.Wait},
	{"Teams", "conflicts", teams.Conflicts},
	{"Teams", "spawn", teams.Spawn},
	{"Teams", "attach", teams.Attach},
	{"Teams", "dismiss", teams.Dismiss},
	{"Agents", "install", agents.Install},
	{"Agents", "uninstall", agents.Uninstall},
	{"Agents", "ring", sessions.Ring},
	{"Agents", "hook", agents.Hook},
	{"Agents", "ringer", agents.Ringer},
	{"Inspect", "inbox", inbox.Command},
	{"Inspect", "top", admin.Top},
	{"Inspect", "queues", messages.Queues},
	{"Inspect", "show", messages.Show},
	{"Inspect", "log", messages.Log},
	{"Inspect", "trace", messages.Trace},
	{"Inspect", "doctor", admin.Doctor},
	{"Steer", "policy", sessions.Policy},
	{"Steer", "approve", messages.Approve},
	{"Steer", "deny", messages.Deny},
	{"Steer", "resume", sessions.Resume},
	{"Steer", "forget", sessions.Forget},
	{"Steer", "stop", admin.Stop},
	{"Steer", "restart", admin.Restart},
	{"Containers and machines", "socket", admin.Socket},
	{"Containers and machines", "link", admin.Link},
}

// otherWords are what people type when they mean a command.
var otherWords = map[string][]string{
	"sessions": {"ls", "list", "ps", "who"},
	"recv":     {"read", "receive"},
	"reply":    {"answer"},
	"log":      {"history"},
	"forget":   {"rm", "remove"},
}

// newRoot returns the tree of commands. If only is the name of a command, the others
// are not built, which takes 3 to 4% off the time of an empty recv.
func newRoot(con *console.Console, only string) *cobra.Command {
	root := &cobra.Command{
		Use:   "relayctl",
		Short: "Pass messages between coding agents and scripts",
		Example: `  relayctl recv --wait                           # in the worktree web
  relayctl send web "the migration finished"     # in another
  relayctl sessions                              # who is there`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("as") && con.Options.As == "" {
				return protocol.Errorf(protocol.BadName, "the name given with --as is empty").Hintf("give a name, or leave the flag out")
			}
			return nil
		},
	}
	root.PersistentFlags().BoolVar(&con.JSON, "json", false, "print one JSON object per line")
	root.PersistentFlags().StringVar(&con.Options.As, "as", "", "act as the shell session `NAME` (default: RELAY_SESSION, else WORKTREE-shell)")
	_ = root.RegisterFlagCompletionFunc("as", con.FlagCompletion(console.Sessions(func(s protocol.Session) bool {
		return s.Kind == envelope.Shell && s.Machine == "" && s.Address == s.Name
	})))
	cobra.EnableCommandSorting = false
	if i := slices.IndexFunc(commands, func(c command) bool { return c.name == only }); i >= 0 {
		root.AddCommand(commands[i].build(con))
	} else {
		for _, c := range commands {
			cmd := c.build(con)
			cmd.GroupID, cmd.SuggestFor = c.group, otherWords[c.name]
			if !root.ContainsGroup(c.group) {
				root.AddGroup(&cobra.Group{ID: c.group, Title: c.group + ":"})
			}
			root.AddCommand(cmd)
		}
	}
	addHelp(root)
	report.Configure(root)
	return root
}
