package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/protocol"
)

// aboutSession completes a command that does something to one session.
func aboutSession[T any](a *app, op protocol.Op[protocol.NameRequest, T], describe func(T) string, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), a.completeSessions
	cmd.RunE = a.run(func(args []string) error {
		result, err := client.Do(a.ctx, a.client, op, protocol.NameRequest{Name: args[0]})
		if err != nil {
			return err
		}
		return emit(a, result, describe)
	})
	return cmd
}

func (a *app) resumeCommand() *cobra.Command {
	describe := func(s client.Session) string { return a.line("%s may go on: depth 0, and a full allowance", s.Address) }
	return aboutSession(a, protocol.OpResume, describe, &cobra.Command{
		Use:     "resume NAME",
		Short:   "Let a stopped session go on: depth 0 and a full allowance",
		Example: "  relayctl resume api",
	})
}

// brokerState is what stop and restart print.
type brokerState struct {
	State   string `json:"state"`
	PID     int    `json:"pid,omitzero"`
	Version string `json:"version,omitzero"`
}

func (a *app) stopCommand() *cobra.Command {
	var handOver bool
	cmd := &cobra.Command{
		Use:     "stop",
		Short:   "Stop the broker; mail is kept",
		Example: "  relayctl stop",
		Args:    cobra.NoArgs,
		RunE: a.run(func([]string) error {
			stop := a.client.Stop
			if handOver {
				stop = a.client.HandOver
			}
			info, err := stop(a.ctx)
			words := "the broker has stopped\n"
			if errors.Is(err, client.ErrNotRunning) {
				words = "no broker was running\n"
			} else if err != nil {
				return err
			}
			return emit(a, brokerState{"stopped", info.PID, info.Version}, func(brokerState) string { return words })
		}),
	}
	cmd.Flags().BoolVar(&handOver, "hand-over", false, "have waiting clients wait for the next broker, which a service manager is about to start")
	return cmd
}

func (a *app) restartCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "restart",
		Short:   "Replace the broker, while waiting clients carry on",
		Example: "  relayctl restart    # after an upgrade, or a change to config.toml",
		Args:    cobra.NoArgs,
		RunE: a.run(func([]string) error {
			info, err := a.client.Restart(a.ctx)
			if err != nil {
				return err
			}
			return emit(a, brokerState{"running", info.PID, info.Version}, func(s brokerState) string {
				return a.line("the broker is running: relay %s, pid %d", s.Version, s.PID)
			})
		}),
	}
}
