package daemon

import (
	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/top"
)

// topCommand shows the board. relayctl top runs it, so that relayctl need not link a terminal library.
func topCommand() *cobra.Command {
	var options client.Options
	cmd := &cobra.Command{
		Use: "top", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := client.New(options)
			if err != nil {
				return err
			}
			return top.Run(cmd.Context(), c)
		},
	}
	cmd.Flags().StringVar(&options.As, "as", "", "")
	return cmd
}
