// Package agents defines the commands that add relay to an agent's settings, and
// those that the agent then runs by itself.
package agents

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/internal/report"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

// hookTimeout is how long a hook may hold up its agent.
const hookTimeout = 800 * time.Millisecond

// Hook returns the command "relayctl hook".
func Hook(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:       "hook HOST",
		Short:     "Report an agent's event to the broker (agents run this themselves)",
		Example:   "  relayctl install    # adds the hooks to each agent's settings",
		Long:      "It reads the event from standard input. It never fails its agent, and tells of\ntrouble only on a terminal.",
		ValidArgs: known.Names(),
		RunE: func(_ *cobra.Command, args []string) error {
			host, err := known.Named(protocol.Host(append(args, "")[0]))
			if err != nil {
				con.Report(err)
				return report.Status(1) // To an agent, the usual 2 would mean "block the prompt".
			}
			ctx, cancel := context.WithTimeout(con.Ctx, hookTimeout)
			defer cancel()
			done := make(chan error, 1)
			go func() { done <- runHook(ctx, con, host) }()
			select {
			case err = <-done:
			case <-ctx.Done():
				err = protocol.Errorf(protocol.Timeout, "the event or the broker's answer did not come in time")
			}
			// Some hosts show a hook's standard error to their user.
			if err != nil && console.IsTerminal(con.Err) {
				con.Report(err)
			}
			return nil
		},
	}
	hosts.AddBrokerFlags(cmd.Flags(), &con.Options.Home, &con.Options.Socket)
	return cmd
}

func runHook(ctx context.Context, con *console.Console, host *hosts.Host) error {
	if host.ReadHook == nil {
		return nil
	}
	hook, err := host.ReadHook(con.In)
	if hook.Answer != nil {
		return report.JSON(con.Out, hook.Answer)
	}
	if err != nil {
		return err
	}
	// The person is shown the mail even if the broker cannot be told.
	doorbell, untold := tellBroker(ctx, con, host, hook)
	if doorbell == "" && len(hook.Lines) == 0 {
		return untold
	}
	output, err := hook.Output(doorbell, hook.Lines)
	if err != nil {
		return err
	}
	return cmp.Or(report.JSON(con.Out, output), untold)
}

// tellBroker reports the hook's event, if it has one, and returns the doorbell that the hook is to carry, if any.
func tellBroker(ctx context.Context, con *console.Console, host *hosts.Host, hook hosts.Hook) (doorbell string, err error) {
	req := hook.Request
	if req.Event == "" {
		return "", nil
	}
	req.Host, req.OneShot = host.Name, host.UnderOneShot(true)
	if req.OneShot && req.Event == hostevent.NeedsInput {
		return "", nil // With no person to ask, the host refuses the call and goes on.
	}
	c, err := client.New(client.Options{Home: con.Options.Home, Socket: con.Options.Socket, Dir: hook.Dir, NoStart: req.Event == hostevent.End})
	if err != nil {
		return "", err
	}
	result, err := client.Do(ctx, c.Conversation(hook.Conversation), hostevent.Op, req)
	if err == nil && !req.OneShot && (result.NeedsRinger || result.Boxed && req.Event == hostevent.Start) {
		_ = host.StartRinger(c.Socket(), req, hook.Conversation) // Without one, hooks carry the doorbell.
	}
	return result.Doorbell, err
}

// Ringer returns the command "relayctl ringer".
// It is what a hook leaves running inside a container.
func Ringer(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use: "ringer HOST PID INBOX CONVERSATION", Hidden: true, Args: cobra.ExactArgs(4),
		RunE: con.WithClient(func(args []string) error {
			host, err := known.Named(protocol.Host(args[0]))
			pid, _ := strconv.Atoi(args[1])
			if process, running := identity.Running(pid); running && err == nil {
				host.RunRinger(con.Ctx, con.Client, hosts.Target{Process: process, Inbox: args[2], Conversation: args[3]})
			}
			return err
		}),
	}
}
