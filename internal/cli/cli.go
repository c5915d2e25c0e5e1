// Package cli is the command line of relayctl.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/report"
	"github.com/relay/relay/protocol"
)

// app is one run of relayctl.
type app struct {
	in       io.Reader
	out, err io.Writer
	ctx      context.Context
	json     bool
	options  client.Options
	// client is set before a command runs, and connects on first use.
	client *client.Client
}

// Main runs relayctl, and returns its exit status.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{in: stdin, out: stdout, err: stderr, ctx: context.Background()}
	a.options.Warn = a.warn
	root := a.root(append(args, "")[0])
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
	a.json = a.json || slices.Contains(args, "--json")
	return a.report(err)
}

// Command returns relayctl's commands, for generating manuals and completions.
func Command() *cobra.Command { return (&app{}).root("") }

type command struct {
	group, name string
	build       func(*app) *cobra.Command
}

var commands = []command{
	{"Messages", "send", (*app).sendCommand},
	{"Messages", "post", (*app).postCommand},
	{"Messages", "ask", (*app).askCommand},
	{"Messages", "recv", (*app).recvCommand},
	{"Messages", "reply", (*app).replyCommand},
	{"Messages", "cancel", (*app).cancelCommand},
	{"Messages", "run", (*app).runCommand},
	{"Sessions", "join", (*app).joinCommand},
	{"Sessions", "sessions", (*app).sessionsCommand},
	{"Sessions", "status", (*app).statusCommand},
	{"Teams", "task", (*app).taskCommand},
	{"Teams", "wait", (*app).waitCommand},
	{"Teams", "spawn", (*app).spawnCommand},
	{"Teams", "dismiss", (*app).dismissCommand},
	{"Agents", "install", (*app).installCommand},
	{"Agents", "uninstall", (*app).uninstallCommand},
	{"Agents", "ring", (*app).ringCommand},
	{"Agents", "hook", (*app).hookCommand},
	{"Agents", "ringer", (*app).ringerCommand},
	{"Inspect", "top", (*app).topCommand},
	{"Inspect", "queues", (*app).queuesCommand},
	{"Inspect", "show", (*app).showCommand},
	{"Inspect", "log", (*app).logCommand},
	{"Inspect", "trace", (*app).traceCommand},
	{"Inspect", "doctor", (*app).doctorCommand},
	{"Steer", "policy", (*app).policyCommand},
	{"Steer", "approve", (*app).approveCommand},
	{"Steer", "deny", (*app).denyCommand},
	{"Steer", "resume", (*app).resumeCommand},
	{"Steer", "forget", (*app).forgetCommand},
	{"Steer", "stop", (*app).stopCommand},
	{"Steer", "restart", (*app).restartCommand},
	{"Containers and machines", "socket", (*app).socketCommand},
	{"Containers and machines", "link", (*app).linkCommand},
}

// root returns the tree of commands. If only names one, the others are not built, which saves time.
func (a *app) root(only string) *cobra.Command {
	root := &cobra.Command{
		Use:   "relayctl",
		Short: "Pass messages between coding agents and scripts",
		Example: `  relayctl recv --wait                           # in the worktree web
  relayctl send web "the migration finished"     # in another
  relayctl sessions                              # who is there`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("as") && a.options.As == "" {
				return protocol.Errorf(protocol.BadName, "the name given with --as is empty").Hintf("give a name, or leave the flag out")
			}
			return nil
		},
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON object per line")
	root.PersistentFlags().StringVar(&a.options.As, "as", "", "act as the shell session `NAME` (default: RELAY_SESSION, else WORKTREE-shell)")
	_ = root.RegisterFlagCompletionFunc("as", func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return a.completeSessions(cmd, nil, typed)
	})
	cobra.EnableCommandSorting = false
	if i := slices.IndexFunc(commands, func(c command) bool { return c.name == only }); i >= 0 {
		root.AddCommand(commands[i].build(a))
	} else {
		for _, c := range commands {
			cmd := c.build(a)
			if cmd.GroupID = c.group; !root.ContainsGroup(c.group) {
				root.AddGroup(&cobra.Group{ID: c.group, Title: c.group + ":"})
			}
			root.AddCommand(cmd)
		}
	}
	root.SetHelpFunc(help)
	report.Configure(root)
	return root
}

// run adapts a command that uses the client.
func (a *app) run(command func(args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) (err error) {
		if a.client, err = client.New(a.options); err != nil {
			return err
		}
		return command(args) // The connection ends with the process.
	}
}

func (a *app) report(err error) int { return report.Error(a.err, "relayctl", err, a.json) }

func (a *app) warn(text string) {
	if a.json {
		_ = report.JSON(a.err, struct {
			Warning string `json:"warning"`
		}{text})
		return
	}
	_, _ = fmt.Fprintln(a.err, "relayctl:", envelope.Model.Line(text))
}

// emit prints v as JSON, or else the text that describe returns.
func emit[T any](a *app, v T, describe func(T) string) error {
	if a.json {
		return outputError(report.JSON(a.out, v))
	}
	return a.print(describe(v))
}

func (a *app) print(text string) error {
	_, err := io.WriteString(a.out, text)
	return outputError(err)
}

func outputError(err error) error {
	if err != nil {
		return protocol.Errorf(protocol.Internal, "cannot write the output: %v", err)
	}
	return nil
}

// line returns one line of relay's own words, around values that others chose.
func (a *app) line(format string, args ...any) string {
	return a.client.Audience().Line(fmt.Sprintf(format, args...)) + "\n"
}

func parseID(text string) (envelope.ID, error) {
	id, err := envelope.ParseID(text)
	if bare, machine := protocol.SplitAddress(text); machine != "" {
		return 0, protocol.Errorf(protocol.UnknownMessage, "%s is another machine's message", text).Hintf("there, it is %s", bare)
	}
	if err != nil {
		return 0, protocol.Errorf(protocol.UnknownMessage, "%v", err).Hintf("a message's id is in its header, and in relayctl queues")
	}
	return id, nil
}

func usageError(format string, args ...any) *protocol.Error {
	return protocol.Errorf(protocol.Usage, format, args...)
}

func isTerminal[T any](stream T) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
