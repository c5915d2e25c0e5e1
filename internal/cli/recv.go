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
		script  string
	)
	cmd := &cobra.Command{
		Use:   "recv",
		Short: "Print your unread messages",
		Example: `  relayctl recv
  relayctl recv -n 1 --wait --timeout 10m
  relayctl recv --follow --json | jq -r .text
  relayctl recv --follow --as upper --exec 'tr a-z A-Z'    # a worker`,
		Long: `A message counts as delivered once it has been written out.

With --exec, the command gets each text on standard input, and RELAY_FROM and RELAY_ID
in its environment. Its output answers a question. If it fails, the message is kept
and tried again, five times in all.`,
		Args: cobra.NoArgs,
	}
	cmd.RunE = a.run(func([]string) error {
		if cmd.Flags().Changed("count") && options.Count < 1 {
			return usageError("the number of messages must be at least 1")
		}
		options.Timeout = timeout.value
		options.Wait = options.Wait || options.Timeout > 0
		if cmd.Flags().Changed("exec") {
			return a.work(script, options)
		}
		return a.read(options, func(m client.Message) error { return emit(a, m, a.frame) })
	})
	flags := cmd.Flags()
	flags.BoolVarP(&options.Wait, "wait", "w", false, "block until there is a message")
	flags.BoolVarP(&options.Follow, "follow", "f", false, "go on printing messages as they come")
	flags.IntVarP(&options.Count, "count", "n", 0, "take at most `N` messages, and leave the rest unread")
	flags.Var(&timeout, "timeout", "wait at most this long, as in 30s")
	flags.BoolVar(&options.Peek, "peek", false, "leave the messages unread")
	flags.StringVar(&script, "exec", "", "give each message to the shell `COMMAND` instead of printing it")
	return cmd
}

func (a *app) read(options client.RecvOptions, handle func(client.Message) error) error {
	got := false
	err := a.client.Read(a.ctx, options, func(m client.Message) error {
		got = true
		return handle(m)
	})
	if got && options.Follow && errors.Is(err, protocol.Timeout) {
		return nil
	}
	if err == nil && !got && !a.json && isTerminal(a.out) {
		return a.print("no unread messages\n")
	}
	return err
}

func (a *app) frame(m client.Message) string {
	answer := "relayctl reply %s TEXT"
	if a.options.As != "" && a.client.Audience() == envelope.Person {
		answer = "relayctl reply --as " + a.options.As + " %s TEXT" // The broker has checked the name.
	}
	return envelope.Frame{Audience: a.client.Audience(), Answer: answer, Now: time.Now()}.Render(m)
}
