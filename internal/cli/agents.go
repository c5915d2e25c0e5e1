package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/report"
	"github.com/relay/relay/protocol"
)

// hookPatience is how long a hook may hold up its agent.
const hookPatience = 800 * time.Millisecond

func (a *app) hookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:       "hook HOST",
		Short:     "Report an agent's event to the broker (agents run this themselves)",
		Example:   "  relayctl install    # adds the hooks to each agent's settings",
		Long:      "It reads the event from standard input. It never fails its agent, and tells of\ntrouble only on a terminal.",
		ValidArgs: hosts.Names(),
		RunE: func(_ *cobra.Command, args []string) error {
			host, err := hosts.Named(protocol.Host(append(args, "")[0]))
			if err != nil {
				a.report(err)
				return report.Status(1) // To an agent, the usual 2 would mean "block the prompt".
			}
			ctx, cancel := context.WithTimeout(a.ctx, hookPatience)
			defer cancel()
			done := make(chan error, 1)
			go func() { done <- a.hook(ctx, host) }()
			select {
			case err = <-done:
			case <-ctx.Done():
				err = protocol.Errorf(protocol.Timeout, "the event or the broker's answer did not come in time")
			}
			// Gemini CLI shows a hook's standard error to its user.
			if err != nil && isTerminal(a.err) {
				a.report(err)
			}
			return nil
		},
	}
	hosts.AddBrokerFlags(cmd.Flags(), &a.options.Home, &a.options.Socket)
	return cmd
}

func (a *app) hook(ctx context.Context, host *hosts.Host) error {
	in, req, err := host.ReadHook(a.in)
	if verdict, needed := in.Verdict(); needed {
		return report.JSON(a.out, verdict)
	}
	if err != nil || req.Event == "" {
		return err
	}
	req.OneShot = host.UnderOneShot(true)
	c, err := client.New(client.Options{Home: a.options.Home, Socket: a.options.Socket, Dir: in.Dir, NoStart: req.Event == protocol.AgentEnd})
	if err != nil {
		return err
	}
	result, err := client.Do(ctx, c.Conversation(in.Session), protocol.OpAgent, req)
	if err == nil && !req.OneShot && (result.NeedsRinger || result.Boxed && req.Event == protocol.AgentStart) {
		_ = host.StartRinger(c.Socket(), req, in.Session) // Without one, hooks carry the doorbell.
	}
	if err != nil || result.Doorbell == "" {
		return err
	}
	return report.JSON(a.out, hosts.HookOutput(in.Event, result.Doorbell))
}

func (a *app) ringCommand() *cobra.Command {
	describe := func(r protocol.RingResult) string { return a.line("%s, %d unread: %s", r.Name, r.Unread, r.Outcome) }
	return aboutSession(a, protocol.OpRing, describe, &cobra.Command{
		Use:     "ring NAME",
		Short:   "Ring an agent's doorbell again",
		Example: "  relayctl ring api",
	})
}
