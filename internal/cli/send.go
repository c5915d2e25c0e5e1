package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/report"
	"github.com/relay/relay/protocol"
)

// sendFlags are the flags that everything which sends has in common.
type sendFlags struct {
	file, ifPending, key     string
	timeout, ttl             duration
	untilRead, newChain, all bool
}

func (f *sendFlags) add(cmd *cobra.Command, ifPending protocol.IfPending) {
	flags := cmd.Flags()
	flags.StringVarP(&f.file, "file", "f", "", "read the text from `PATH`")
	f.ifPending = string(ifPending)
	choice(cmd, &f.ifPending, "if-pending", "when your last message is unread", "fail", "wait", "append", "replace")
	flags.Var(&f.timeout, "timeout", "give up waiting after this long, as in 30s")
	flags.Var(&f.ttl, "ttl", "let the message expire unread after this long (default: message_ttl)")
	flags.StringVar(&f.key, "key", "", "make the send safe to repeat: the same `KEY` gets the first receipt")
	flags.BoolVar(&f.newChain, "new-chain", false, "start at hop 1, whatever this shell has received")
	if cmd.Name() != "ask" {
		flags.BoolVar(&f.untilRead, "until-read", false, "return only once the message has been read")
	}
}

func (f *sendFlags) options() []client.SendOption {
	options := []client.SendOption{
		client.IfPending(protocol.IfPending(f.ifPending)), client.Key(f.key),
		client.Timeout(f.timeout.value), client.TTL(f.ttl.value),
	}
	if f.newChain {
		options = append(options, client.NewChain())
	}
	if f.untilRead {
		options = append(options, client.UntilRead())
	}
	return options
}

func (a *app) sendCommand() *cobra.Command {
	return a.sender(protocol.Fail, &cobra.Command{
		Use:   "send TO [TEXT]",
		Short: "Send a message",
		Example: `  relayctl send web "the schema migration finished"
  relayctl send api,web --file notes.txt
  relayctl send --all "main was rebased"
  relayctl send web <<'EOF'
  Quoted like this, ` + "`backticks`" + ` and $(commands) stay text.
  EOF`,
		Long: `TO is a session's name, a worktree's folder or branch, or REPO/NAME. The text comes
from the arguments, from --file, or from standard input.`,
	})
}

func (a *app) postCommand() *cobra.Command {
	return a.sender(protocol.Append, &cobra.Command{
		Use:     "post TO [TEXT]",
		Short:   "Send a report, adding to the last one if it is still unread",
		Example: "  relayctl post api \"build started\"\n  make test 2>&1 | tail -n 20 | relayctl post api",
	})
}

func (a *app) sender(ifPending protocol.IfPending, cmd *cobra.Command) *cobra.Command {
	var f sendFlags
	f.add(cmd, ifPending)
	cmd.Flags().BoolFunc("all", "in place of TO: every other live session in the repository", func(value string) (err error) {
		if cmd.Flags().NArg() > 1 { // As in: send web please run git add --all
			return errors.New("it follows a recipient and a text; if it is part of the text, quote that")
		}
		f.all, err = strconv.ParseBool(value)
		return err
	})
	cmd.ValidArgsFunction = a.completeSessions
	cmd.RunE = a.run(func(args []string) error {
		var recipients []string
		if !f.all {
			if len(args) == 0 {
				return usageError("the message has no recipient").Hintf("relayctl %s TO [TEXT]; relayctl sessions lists who is there", cmd.Name())
			}
			if recipients, args = splitAddresses(args[0]), args[1:]; len(recipients) == 0 {
				return protocol.Errorf(protocol.BadName, "the recipient's name is empty").Hintf("relayctl sessions lists who is there")
			}
		}
		text, err := a.text(args, f.file)
		if err == nil && f.all {
			recipients, err = a.peers(text)
		}
		if err != nil {
			return err
		}
		// One key for all, so that two spellings of one recipient make one message.
		f.key = cmp.Or(f.key, rand.Text()[:16])
		return a.sendToEach(recipients, text, f.options())
	})
	return cmd
}

func splitAddresses(list string) []string {
	addresses := strings.Split(list, ",")
	for i := range addresses {
		addresses[i] = strings.TrimSpace(addresses[i])
	}
	return slices.DeleteFunc(addresses, func(s string) bool { return s == "" })
}

// peers returns the recipients of --all. Bad text is an error even with none.
func (a *app) peers(text string) (addresses []string, err error) {
	if _, err := protocol.CleanText(text, envelope.CeilingBytes); err != nil {
		return nil, err
	}
	peers, err := a.client.Peers(a.ctx)
	for _, p := range peers {
		addresses = append(addresses, p.Address)
	}
	if err == nil && len(peers) == 0 && !a.json {
		err = a.print("nobody else is live here, so nothing was sent\n")
	}
	return addresses, err
}

// sendToEach sends at once, so that one recipient's wait holds up no other. The
// exit status is that of the first refusal.
func (a *app) sendToEach(recipients []string, text string, options []client.SendOption) error {
	receipts, errs := make([]client.Receipt, len(recipients)), make([]error, len(recipients))
	var sends errgroup.Group
	sends.SetLimit(256)
	for i, to := range recipients {
		sends.Go(func() error {
			receipts[i], errs[i] = a.client.Send(a.ctx, to, text, options...)
			return nil
		})
	}
	_ = sends.Wait() // Each has its own verdict.
	status, printed := 0, map[envelope.ID]bool{}
	for i, err := range errs {
		if id := receipts[i].ID; id != 0 && !printed[id] {
			printed[id] = true
			err = errors.Join(err, a.printReceipt(receipts[i]))
		}
		if err != nil {
			e := *protocol.AsError(err)
			if e.To = recipients[i]; len(recipients) > 1 && !a.json {
				e.Message = e.To + ": " + e.Message
			}
			status = cmp.Or(status, a.report(&e))
		}
	}
	return report.Failure(status)
}

func (a *app) printReceipt(r client.Receipt) error {
	return emit(a, r, func(r client.Receipt) string { return a.line("%s", r.Summary()) })
}

func (a *app) replyCommand() *cobra.Command {
	var f sendFlags
	cmd := &cobra.Command{
		Use:     "reply ID [TEXT]",
		Short:   "Answer a message that you received",
		Example: "  relayctl reply m12 \"done, and the tests pass\"",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.run(func(args []string) error {
			id, err := parseID(args[0])
			if err != nil {
				return err
			}
			text, err := a.text(args[1:], f.file)
			if err != nil {
				return err
			}
			return a.sendToEach([]string{""}, text, append(f.options(), client.InReplyTo(id)))
		}),
		ValidArgsFunction: a.completeReceived,
	}
	f.add(cmd, protocol.Fail)
	return cmd
}

func (a *app) askCommand() *cobra.Command {
	f := sendFlags{timeout: duration{value: 5 * time.Minute}}
	var noWait bool
	cmd := &cobra.Command{
		Use:     "ask TO [TEXT]",
		Short:   "Send a question, wait, and print the answer",
		Example: "  relayctl ask api \"which port does the server use?\"\n  port=$(relayctl ask api --timeout 30s \"which port?\")",
		Long:    "In a pipe the answer is printed bare. An answer adds no hop, so questions can go on\nfor many rounds.",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.run(func(args []string) error {
			if strings.Contains(args[0], ",") || args[0] == "" {
				return usageError("a question goes to one session").Hintf("ask each in turn")
			}
			text, err := a.text(args[1:], f.file)
			if err != nil {
				return err
			}
			if noWait {
				return a.sendToEach(args[:1], text, append(f.options(), client.Question()))
			}
			_, answer, err := a.client.AskLeased(a.ctx, args[0], text, f.options()...)
			if err != nil {
				return err
			}
			if err := emit(a, answer, a.describeAnswer); err != nil {
				return err
			}
			return a.client.Ack(a.ctx, answer)
		}),
		ValidArgsFunction: a.completeSessions,
	}
	f.add(cmd, protocol.Fail)
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "print the receipt; the answer then comes as a message")
	return cmd
}

func (a *app) describeAnswer(m client.Message) string {
	if isTerminal(a.out) || a.client.Audience() == envelope.Model {
		return a.frame(m)
	}
	return m.Text + "\n"
}

func (a *app) cancelCommand() *cobra.Command {
	return a.aboutMessage(&cobra.Command{
		Use:     "cancel ID",
		Short:   "Withdraw an unread message",
		Example: "  relayctl cancel m12",
	}, a.describeState, func(id envelope.ID) (client.Message, error) { return a.client.Cancel(a.ctx, id) })
}

// aboutMessage completes a command that does something with one message and prints it.
func (a *app) aboutMessage(cmd *cobra.Command, describe func(client.Message) string, do func(envelope.ID) (client.Message, error)) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), a.completePending
	cmd.RunE = a.run(func(args []string) error {
		id, err := parseID(args[0])
		if err != nil {
			return err
		}
		m, err := do(id)
		if err != nil {
			return err
		}
		return emit(a, m, describe)
	})
	return cmd
}

func (a *app) describeState(m client.Message) string {
	return a.line("%s from %s to %s is %s", m.ID, m.From, m.To, m.Outcome())
}
