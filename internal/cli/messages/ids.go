package messages

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/protocol"
)

// aboutMessage makes cmd take message ids, call do with each, and print the results. A mistyped id stops it before the first.
func aboutMessage(con *console.Console, cmd *cobra.Command, describe func(*console.Console, client.Message) string, do func(envelope.ID) (client.Message, error)) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.MinimumNArgs(1), completePending(con)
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

// completePending offers the ids of pending messages for the first argument.
func completePending(con *console.Console) cobra.CompletionFunc {
	return con.Completion(func(ctx context.Context, c *client.Client) (choices []string) {
		messages, _ := c.Queues(ctx, "")
		for _, m := range messages {
			if m.Machine == "" {
				choices = append(choices, fmt.Sprintf("%s\t%s to %s, %s", m.ID, m.From, m.To, m.State))
			}
		}
		return choices
	})
}

// completeReceived offers the ids of the latest messages that were read and not answered.
func completeReceived(con *console.Console) cobra.CompletionFunc {
	return con.Completion(func(ctx context.Context, c *client.Client) (choices []string) {
		messages, _ := c.Log(ctx, protocol.LogRequest{Last: 20})
		for _, m := range messages {
			if m.State.Read() && m.Answer == 0 {
				choices = append(choices, fmt.Sprintf("%s\t%s to %s", m.ID, m.From, m.To))
			}
		}
		return choices
	})
}
