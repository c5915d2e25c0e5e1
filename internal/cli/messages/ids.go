package messages

import (
	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/protocol"
)

// aboutMessage makes cmd take message ids, call do with each, and print the results. A mistyped id stops it before the first.
func aboutMessage(con *console.Console, choices console.Choices, cmd *cobra.Command, describe func(*console.Console, client.Message) string, do func(envelope.ID) (client.Message, error)) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.MinimumNArgs(1), con.Completion(choices)
	cmd.RunE = con.WithClient(func(args []string) error {
		ids := map[string]envelope.ID{}
		for _, arg := range args {
			id, err := parseID(arg)
			if err != nil {
				return err
			}
			ids[arg] = id
		}
		return con.Each(args, func(arg string) error {
			m, err := do(ids[arg])
			if err != nil {
				return err
			}
			return console.Emit(con, m, func(m client.Message) string { return describe(con, m) })
		})
	})
	return cmd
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
