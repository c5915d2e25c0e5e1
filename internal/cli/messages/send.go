// Package messages defines the commands that send, read, inspect and withdraw messages.
package messages

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/internal/fanout"
	"github.com/relay/relay/internal/report"
	"github.com/relay/relay/protocol"
)

// sendFlags are the flags that everything which sends has in common.
type sendFlags struct {
	file, ifPending, key             string
	timeout, ttl                     console.Duration
	untilRead, newChain, all, noWake bool
}

// addBasic adds the flags that apply even without a recipient. defaultTTL is for the help.
func (f *sendFlags) addBasic(cmd *cobra.Command, defaultTTL string) {
	flags := cmd.Flags()
	flags.StringVarP(&f.file, "file", "f", "", "read the text from `PATH`")
	flags.Var(&f.ttl, "ttl", "let the message expire unread after this long (default: "+defaultTTL+")")
	flags.StringVar(&f.key, "key", "", "make the send safe to repeat: the same `KEY` gets the first receipt")
	flags.BoolVar(&f.newChain, "new-chain", false, "start at hop 1, whatever this shell has received")
}

func (f *sendFlags) add(cmd *cobra.Command, ifPending protocol.IfPending) {
	f.addBasic(cmd, "message_ttl")
	flags := cmd.Flags()
	f.ifPending = string(ifPending)
	console.Choice(cmd, &f.ifPending, "if-pending", "when your last message is unread", "fail", "wait", "append", "replace")
	flags.Var(&f.timeout, "timeout", "give up waiting after this long, as in 30s")
	if cmd.Name() != "ask" {
		flags.BoolVar(&f.untilRead, "until-read", false, "return only once the message has been read")
		flags.BoolVar(&f.noWake, "no-wake", false, "wake nobody: an agent gets it with its next mail or prompt")
	}
}

func (f *sendFlags) options() []client.SendOption {
	options := []client.SendOption{
		client.IfPending(protocol.IfPending(f.ifPending)), client.Key(f.key),
		client.Timeout(f.timeout.Value), client.TTL(f.ttl.Value),
	}
	if f.newChain {
		options = append(options, client.NewChain())
	}
	if f.noWake {
		options = append(options, client.NoWake())
	}
	if f.untilRead {
		options = append(options, client.UntilRead())
	}
	return options
}

// Send returns the command "relayctl send".
func Send(con *console.Console) *cobra.Command {
	return sendCommand(con, protocol.Fail, &cobra.Command{
		Use:   "send TO [TEXT]",
		Short: "Send a message",
		Example: `  relayctl send web "the schema migration finished"
  relayctl send api,web --file notes.txt
  relayctl send --all "main was rebased"
  relayctl send web <<'EOF'
  Quoted like this, ` + "`backticks`" + ` and $(commands) stay text.
  EOF`,
		Long: `TO is a session's name, a worktree's folder or branch, REPO/NAME, or user. The text
comes from the arguments, from --file, or from standard input.`,
	})
}

// Post returns the command "relayctl post".
func Post(con *console.Console) *cobra.Command {
	return sendCommand(con, protocol.Append, &cobra.Command{
		Use:     "post TO [TEXT]",
		Short:   "Send a report, adding to the last one if it is still unread",
		Example: "  relayctl post api --no-wake \"build started\"\n  make test 2>&1 | tail -n 20 | relayctl post api",
	})
}

// Announce returns the command "relayctl announce".
func Announce(con *console.Console) *cobra.Command {
	var f sendFlags
	cmd := &cobra.Command{
		Use:     "announce [TEXT]",
		Short:   "Tell every agent in the repository, also those that start later",
		Example: "  relayctl announce \"the schema is frozen until the release\"\n  relayctl announce --ttl 2h \"the staging database is down\"",
		Long:    "It wakes nobody; send --all does that. relayctl show says who has read it, and\nrelayctl cancel ends it.",
		RunE: con.WithClient(func(args []string) error {
			text, err := con.Text(args, f.file)
			if err != nil {
				return err
			}
			return sendToEach(con, []string{envelope.All}, text, f)
		}),
	}
	f.addBasic(cmd, "a day")
	return cmd
}

func sendCommand(con *console.Console, ifPending protocol.IfPending, cmd *cobra.Command) *cobra.Command {
	var f sendFlags
	f.add(cmd, ifPending)
	cmd.Flags().BoolFunc("all", "in place of TO: every other live session in the repository", func(value string) (err error) {
		if cmd.Flags().NArg() > 1 { // As in: send web please run git add --all
			return errors.New("it follows a recipient and a text; if it is part of the text, quote that")
		}
		f.all, err = strconv.ParseBool(value)
		return err
	})
	cmd.ValidArgsFunction = con.CompleteRecipients
	cmd.RunE = con.WithClient(func(args []string) error {
		var recipients []string
		if !f.all {
			if len(args) == 0 {
				return console.UsageError("the message has no recipient").Hintf("relayctl %s TO [TEXT]; relayctl sessions lists who is there", cmd.Name())
			}
			recipients, args = console.SplitList(args[0]), args[1:]
			if len(recipients) == 0 {
				return protocol.Errorf(protocol.BadName, "the recipient's name is empty").Hintf("relayctl sessions lists who is there")
			}
		}
		text, err := con.Text(args, f.file)
		if err == nil && f.all {
			recipients, err = peerAddresses(con, text)
		}
		if err != nil {
			return err
		}
		return sendToEach(con, recipients, text, f)
	})
	return cmd
}

// peerAddresses returns the recipients of --all. Bad text is an error even with none.
func peerAddresses(con *console.Console, text string) (addresses []string, err error) {
	if _, err := protocol.CleanText(text, envelope.CeilingBytes); err != nil {
		return nil, err
	}
	peers, err := con.Client.Peers(con.Ctx)
	for _, p := range peers {
		addresses = append(addresses, p.Address)
	}
	if err == nil && len(peers) == 0 && !con.JSON {
		err = con.Print("nobody else is live here, so nothing was sent\n")
	}
	return addresses, err
}

// sendToEach sends text to each recipient, and prints the receipts and refusals.
// The exit status is that of the first refusal.
func sendToEach(con *console.Console, recipients []string, text string, f sendFlags, more ...client.SendOption) error {
	results := fanout.Send(recipients, f.key, func(to, key string) (client.Receipt, error) {
		options := append(f.options(), client.Key(key))
		return con.Client.Send(con.Ctx, to, text, append(options, more...)...)
	})
	status, printed := 0, map[client.ID]bool{}
	for i, result := range results {
		e := result.Err
		if id := result.Receipt.ID; id != 0 && !printed[id] {
			printed[id] = true
			if err := console.Emit(con, result.Receipt, func(r client.Receipt) string { return describeReceipt(con, r) }); err != nil && e == nil {
				e = protocol.AsError(err)
				e.To = recipients[i]
			}
		}
		if e == nil {
			continue
		}
		if len(recipients) > 1 && !con.JSON {
			e.Message = e.To + ": " + e.Message
		}
		status = cmp.Or(status, con.Report(e))
	}
	return report.Failure(status)
}

// describeReceipt also tells the person who has answered the inbox under which name that went.
func describeReceipt(con *console.Console, r client.Receipt) string {
	if r.FromKind == envelope.PersonKind {
		return con.Line("as user: %s", r.Summary())
	}
	if r.ReplyTo != 0 && r.FromKind == envelope.Shell && console.IsTerminal(con.Err) {
		if parent, _ := con.Client.Show(con.Ctx, r.ReplyTo); parent.To == envelope.User { // Only a hint depends on it.
			return con.Line("as %s, not as user: %s", r.From, r.Summary())
		}
	}
	return con.Line("%s", r.SummaryFor(con.Client.Audience()))
}

// Reply returns the command "relayctl reply".
func Reply(con *console.Console) *cobra.Command {
	var f sendFlags
	cmd := &cobra.Command{
		Use:     "reply ID [TEXT]",
		Short:   "Answer a message that you received, or one in the inbox",
		Long:    "An answer to the inbox is from user if you type this as a command of its own. From a\nscript or in a pipe, it is from the shell.",
		Example: "  relayctl reply m12 \"done, and the tests pass\"",
		Args:    cobra.MinimumNArgs(1),
		RunE: con.WithClient(func(args []string) error {
			id, err := parseID(args[0])
			if err != nil {
				return err
			}
			text, err := con.Text(args[1:], f.file)
			if err != nil {
				return err
			}
			return sendToEach(con, []string{""}, text, f, client.InReplyTo(id), client.Typed())
		}),
		ValidArgsFunction: con.Completion(answerable),
	}
	f.add(cmd, protocol.Fail)
	return cmd
}
