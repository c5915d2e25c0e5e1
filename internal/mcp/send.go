package mcp

import (
	"cmp"
	"errors"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

type sendArgs struct {
	To        string             `json:"to,omitzero" jsonschema:"Session, worktree, user, or @all to announce; optional with reply_to"`
	Text      string             `json:"text"`
	ReplyTo   string             `json:"reply_to,omitzero" jsonschema:"Id of the message you answer"`
	IfPending protocol.IfPending `json:"if_pending,omitzero" jsonschema:"If your last message to it is unread"`
	Ask       bool               `json:"ask,omitzero" jsonschema:"You expect an answer. Use it to delegate, and for every round of a back-and-forth"`
	Wait      float64            `json:"wait_seconds,omitzero" jsonschema:"With ask: block this long for the answer"`
	Wake      *bool              `json:"wake,omitzero" jsonschema:"false: news that can wait"`
	subagentMark
}

// optionalID takes "" for none, which some models send for every argument that they do not use.
func optionalID(text string) (client.ID, error) {
	id, err := envelope.ParseID(text)
	if err != nil && text != "" {
		return 0, protocol.Errorf(protocol.UnknownMessage, "%v", err).Hintf("a message's id is in its header")
	}
	return id, nil
}

// notRung returns a hint about a message that comes later, for a caller that no doorbell
// will tell of it. what names the message. Any other caller gets "".
func (c call) notRung(what string) string {
	switch {
	case c.subagent || c.guest:
		return line("This session's main agent will get %s, and you will not.", what)
	case c.oneShot:
		return line("No doorbell rings in a one-shot run. To get %s, call relay_read with wait_seconds before you end your turn.", what)
	case c.host.SendDoorbell == nil:
		return line("Nothing can wake you once your turn has ended. To get %s before that, call relay_read with wait_seconds.", what)
	}
	return ""
}

// laterAnswer says what becomes of an answer that the call does not return.
func (c call) laterAnswer() string {
	if c.subagent || c.guest {
		return "The answer will go to this session's main agent, and not to you. To get an answer yourself, ask with wait_seconds.\n"
	}
	return cmp.Or(c.notRung("the answer"), "The answer will come as a message, with a doorbell: carry on, or end your turn.\n")
}

func (c call) send(args sendArgs) (string, error) {
	c.subagent = c.subagent || args.Subagent
	parent, err := optionalID(args.ReplyTo)
	wait, waitErr := c.wait(args.Wait)
	if err = cmp.Or(err, waitErr); err != nil {
		return "", withNote{err, notSent}
	}
	options := []client.SendOption{client.InReplyTo(parent), client.IfPending(args.IfPending), client.Timeout(cmp.Or(wait, c.host.MaxWait))}
	if args.Wake != nil && !*args.Wake {
		options = append(options, client.NoWake())
	}
	var receipt client.Receipt
	var answer client.Message
	switch {
	case args.Ask && wait > 0:
		receipt, answer, err = c.AskLeased(c.ctx, args.To, args.Text, append(options, client.Yield())...)
	case args.Ask:
		receipt, err = c.Send(c.ctx, args.To, args.Text, append(options, client.Question())...)
	default:
		receipt, err = c.Send(c.ctx, args.To, args.Text, options...)
	}

	sent := line("%s.", receipt.SummaryFor(envelope.Model))
	switch {
	case receipt.ID != 0 && errors.Is(err, protocol.Timeout):
		return line("%s to %s was sent, and has no answer yet.", receipt.ID, receipt.To) + c.laterAnswer() + c.unreadNow(receipt.To, 0), nil
	case err != nil:
		e := protocol.AsError(err)
		unread := c.unreadNote("that session", e.UnreadFrom)
		if receipt.ID != 0 {
			unread = c.unreadNow(receipt.To, 0)
		}
		return "", withNote{err, fate(receipt, e) + unread}
	case answer.ID != 0:
		return c.present(protocol.Delivery{Messages: []client.Message{answer}}) + line("[relay] Your question was %s.", receipt.ID) + c.unreadNow(receipt.To, answer.ID), nil
	case receipt.Yielded:
		return sent + line("It was sent without waiting, because %s is itself waiting for you. Call relay_read and answer first.", receipt.To) + c.laterAnswer(), nil
	case args.Ask:
		sent += c.laterAnswer()
	}
	return sent + c.unreadNote(receipt.To, receipt.UnreadFrom), nil
}

const notSent = "Your text was not sent.\n"

// fate says what became of the text of a send that has ended in an error.
func fate(receipt client.Receipt, e *protocol.Error) string {
	switch {
	case receipt.ID != 0:
		return line("Your text was sent, as %s.", receipt.ID)
	case e.Sent != 0 && e.Kept:
		return line("Your text was sent, as the answer %s. Its question is kept in the user's inbox.", e.Sent)
	case e.Sent != 0:
		return line("Your text was sent, as the answer %s.", e.Sent)
	case e.Kept:
		return line("Your text was not sent. It is kept for the user as %s, and is delivered if they approve it.", e.Logged)
	case e.Code.Class() == protocol.ClassFailure || e.Code == protocol.Unreachable:
		return "Your text may or may not have been sent.\n"
	}
	return notSent
}

// unreadNow is unreadNote after a wait, which has outdated the receipt. The message shown does not count.
func (c call) unreadNow(from string, shown client.ID) string {
	pending, _ := c.Queues(c.ctx, "") // Only a hint depends on it.
	count := 0
	for _, m := range pending {
		if m.From == from && m.ID != shown && m.State == envelope.Queued && !m.Quiet {
			count++
		}
	}
	return c.unreadNote(from, count)
}

func (c call) unreadNote(from string, count int) string {
	if count == 0 || c.subagent || c.guest {
		return ""
	}
	return line("You have unread mail from %s: call relay_read.", from)
}
