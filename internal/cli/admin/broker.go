// Package admin defines the commands that look after the broker itself: stopping
// and checking it, and opening it to containers and other machines.
package admin

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/cli/console"
)

// brokerState is what stop and restart print.
type brokerState struct {
	State   string `json:"state"`
	PID     int    `json:"pid,omitzero"`
	Version string `json:"version,omitzero"`
}

// Stop returns the command "relayctl stop".
func Stop(con *console.Console) *cobra.Command {
	var handOver bool
	cmd := &cobra.Command{
		Use:     "stop",
		Short:   "Stop the broker; mail is kept",
		Example: "  relayctl stop",
		Args:    cobra.NoArgs,
		RunE: con.WithClient(func([]string) error {
			stop := con.Client.Stop
			if handOver {
				stop = con.Client.HandOver
			}
			info, err := stop(con.Ctx)
			words := "the broker has stopped\n"
			if errors.Is(err, client.ErrNotRunning) {
				words = "no broker was running\n"
			} else if err != nil {
				return err
			}
			return console.Emit(con, brokerState{"stopped", info.PID, info.Version}, func(brokerState) string { return words })
		}),
	}
	cmd.Flags().BoolVar(&handOver, "hand-over", false, "have waiting clients wait for the next broker, which a service manager is about to start")
	return cmd
}

// Restart returns the command "relayctl restart".
func Restart(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:     "restart",
		Short:   "Replace the broker, while waiting clients carry on",
		Example: "  relayctl restart    # after an upgrade, or a change to config.toml",
		Args:    cobra.NoArgs,
		RunE: con.WithClient(func([]string) error {
			info, err := con.Client.Restart(con.Ctx)
			if err != nil {
				return err
			}
			return console.Emit(con, brokerState{"running", info.PID, info.Version}, func(s brokerState) string {
				return con.Line("the broker is running: relay %s, pid %d", s.Version, s.PID)
			})
		}),
	}
}
