package daemon

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/internal/mcp"
	"github.com/relay/relay/protocol"
)

func mcpCommand() *cobra.Command {
	var (
		options client.Options
		name    string
	)
	cmd := &cobra.Command{
		Use:     "mcp",
		Short:   "Serve relay's tools to an agent, on standard input and output",
		Long:    "Agents start this themselves. relayctl install sets up " + known.Titles() + ".",
		Example: "  relay mcp --host other    # for any MCP client",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, err := known.Named(protocol.Host(name))
			if err != nil {
				return err
			}
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A closed output is an error to handle.
			return mcp.Serve(cmd.Context(), host, options, os.Stdin, os.Stdout)
		},
	}
	cmd.Flags().StringVar(&name, "host", string(protocol.Other), "the agent's `PROGRAM`: "+hosts.Join(append(known.Names(), string(protocol.Other)), "or"))
	hosts.AddBrokerFlags(cmd.Flags(), &options.Home, &options.Socket)
	return cmd
}
