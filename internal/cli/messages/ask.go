package messages

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/protocol"
)

// Ask returns the command "relayctl ask".
func Ask(con *console.Console) *cobra.Command {
	f := sendFlags{timeout: console.Duration{Value: 5 * time.Minute}}
	var noWait bool
	cmd := &cobra.Command{
		Use:     "ask TO [TEXT]",
		Short:   "Send a question, wait, and print the answer",
		Example: "  relayctl ask api \"which port does the server use?\"\n  port=$(relayctl ask api --timeout 30s \"which port?\")",
		Long:    "In a pipe the answer is printed bare. An answer adds no hop, so questions can go on\nfor many rounds.",
		Args:    cobra.MinimumNArgs(1),
		RunE: con.WithClient(func(args []string) error {
			if strings.Contains(args[0], ",") || args[0] == "" {
				return console.UsageError("a question goes to one session").Hintf("ask each in turn")
			}
			text, err := con.Text(args[1:], f.file)
			if err != nil {
				return err
			}
			if noWait {
				return sendToEach(con, args[:1], text, f, client.Question())
			}
			_, answer, err := con.Client.AskLeased(con.Ctx, args[0], text, f.options()...)
			if err != nil {
				return err
			}
			if err := console.Emit(con, answer, func(m client.Message) string { return describeAnswer(con, m) }); err != nil {
				return err
			}
			return con.Client.Ack(con.Ctx, answer)
		}),
		ValidArgsFunction: con.CompleteRecipients,
	}
	f.add(cmd, protocol.Fail)
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "print the receipt; the answer then comes as a message")
	return cmd
}

func describeAnswer(con *console.Console, m client.Message) string {
	if console.IsTerminal(con.Out) || con.Client.Audience() == envelope.Model {
		return con.Frame(m)
	}
	return m.Text + "\n"
}
