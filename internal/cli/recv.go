package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

func (a *app) recvCommand() *cobra.Command {
	var (
		options client.RecvOptions
		timeout duration
	)
	cmd := &cobra.Command{
		Use:   "recv",
		Short: "Print your unread messages",
		Example: `  relayctl recv
  relayctl recv --wait --timeout 10m
  relayctl recv --follow --json | jq -r .text`,
		Long: "A message counts as delivered once it has been written out.",
		Args: cobra.NoArgs,
		RunE: a.run(func([]string) error {
			options.Timeout = timeout.value
			options.Wait = options.Wait || options.Timeout > 0
			got := false
			err := a.client.Read(a.ctx, options, func(m client.Message) error {
				got = true
				return emit(a, m, a.frame)
			})
			if got && options.Follow && errors.Is(err, protocol.Timeout) {
				return nil
			}
			if err == nil && !got && !a.json && isTerminal(a.out) {
				return a.print("no unread messages\n")
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.BoolVarP(&options.Wait, "wait", "w", false, "block until there is a message")
	flags.BoolVarP(&options.Follow, "follow", "f", false, "go on printing messages as they come")
	flags.Var(&timeout, "timeout", "wait at most this long, as in 30s")
	flags.BoolVar(&options.Peek, "peek", false, "leave the messages unread")
	return cmd
}

func (a *app) frame(m client.Message) string {
	answer := "relayctl reply %s TEXT"
	if a.options.As != "" && a.client.Audience() == envelope.Person {
		answer = "relayctl reply --as " + a.options.As + " %s TEXT" // The broker has checked the name.
	}
	return envelope.Frame{Audience: a.client.Audience(), Answer: answer, Now: time.Now()}.Render(m)
}
