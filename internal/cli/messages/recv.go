package messages

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/internal/report"
	"github.com/relay/relay/internal/worker"
	"github.com/relay/relay/protocol"
)

// Recv returns the command "relayctl recv".
func Recv(con *console.Console) *cobra.Command {
	var (
		options client.RecvOptions
		timeout console.Duration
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
	cmd.RunE = con.WithClient(func([]string) error {
		if cmd.Flags().Changed("count") && options.Count < 1 {
			return console.UsageError("the number of messages must be at least 1")
		}
		options.Timeout = timeout.Value
		options.Wait = options.Wait || options.Timeout > 0
		if cmd.Flags().Changed("exec") {
			return runWorker(con, script, options)
		}
		return read(con, options, func(m client.Message) error { return console.Emit(con, m, con.Frame) })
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

// read passes unread messages to handle. For a reader that follows, a timeout is an error only if nothing came.
func read(con *console.Console, options client.RecvOptions, handle func(client.Message) error) error {
	got := false
	err := con.Client.Read(con.Ctx, options, func(m client.Message) error {
		got = true
		return handle(m)
	})
	if got && options.Follow && errors.Is(err, protocol.Timeout) {
		return nil
	}
	if err == nil && !got && !con.JSON && console.IsTerminal(con.Out) {
		return con.Print("no unread messages\n")
	}
	return err
}

// runWorker gives each message to script. Unless it follows, a failed job also makes the exit status non-zero.
func runWorker(con *console.Console, script string, options client.RecvOptions) error {
	if options.Peek || strings.TrimSpace(script) == "" {
		return console.UsageError("--exec needs a command, and consumes what it handles, so it does not go with --peek")
	}
	w := worker.Start(con.Ctx, worker.Config{
		Broker: con.Client, Script: script, Session: con.Options.As, Persistent: options.Follow,
		Out: con.Out, Err: con.Err, Print: con.Print, Report: func(err error) { con.Report(err) },
	})
	options.Limit, options.OneJob = 1, true
	err := read(con, options, func(m client.Message) error { return w.Handle(con.Ctx, m) })
	if stopped, ok := errors.AsType[worker.Stopped](err); ok {
		return report.Status(128 + int(stopped.Signal))
	}
	if err == nil && w.Failed() && !options.Follow {
		return report.Status(protocol.Failed.Class())
	}
	return err
}
