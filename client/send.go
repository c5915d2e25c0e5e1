package client

import (
	"context"
	"slices"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// A SendOption changes how a message is sent.
type SendOption func(*outgoing)

type outgoing struct {
	protocol.SendRequest
	timeout time.Duration
}

// IfPending says what to do when the last message to the same recipient is
// still unread. The default is to fail with protocol.InFlight.
func IfPending(choice protocol.IfPending) SendOption {
	return func(o *outgoing) { o.IfPending = choice }
}

// TTL is how long the message may wait unread.
func TTL(d time.Duration) SendOption { return func(o *outgoing) { o.TTL = protocol.ToMillis(d) } }

// Key makes a send safe to repeat, even from another process: for ten minutes,
// the same key and text to the same recipient get the first receipt.
func Key(key string) SendOption { return func(o *outgoing) { o.Key = key } }

// NewChain sends at hop 1, whatever the caller has received. An agent may not.
func NewChain() SendOption { return func(o *outgoing) { o.NewChain = true } }

// Question marks the message as one that expects a reply, without waiting for it.
func Question() SendOption { return func(o *outgoing) { o.Ask = true } }

// NoWake sends quiet mail. It starts no turn, and an agent gets it with its next mail or prompt.
func NoWake() SendOption { return func(o *outgoing) { o.Quiet = true } }

// UntilRead makes the send return only once the recipient has read the message.
func UntilRead() SendOption { return func(o *outgoing) { o.Until = protocol.UntilRead } }

// Yield keeps a question that would get protocol.Deadlock: it is sent, the call does not wait, and the
// receipt has Yielded set. It is for [Client.AskLeased], and for [Client.Send] under [UntilRead].
func Yield() SendOption { return func(o *outgoing) { o.Yield = true } }

// Typed says that the person has typed the text into this program. If the broker finds the program to be the
// foreground command of a terminal, under no agent, then a new message or an answer to the inbox is from user.
func Typed() SendOption { return func(o *outgoing) { o.Typed = true } }

// InReplyTo makes the message a reply, which goes to that message's sender.
func InReplyTo(id ID) SendOption { return func(o *outgoing) { o.ReplyTo = id } }

// Timeout bounds the waiting that a send does. Unlike a context's deadline it
// is kept by the broker, so the error says for certain whether the text was sent.
func Timeout(d time.Duration) SendOption { return func(o *outgoing) { o.timeout = d } }

// Send sends text to an address, and returns once the message is on disk. If
// the error comes later, while waiting under [UntilRead], the receipt is set too.
func (c *Client) Send(ctx context.Context, to, text string, options ...SendOption) (Receipt, error) {
	receipt, outcome, err := c.send(ctx, to, text, options)
	if err == nil && outcome.ID != 0 {
		receipt.State, receipt.DeliveredAt = outcome.State, outcome.DeliveredAt
		receipt.Outlook, receipt.Note = protocol.OutlookReading, "it has been read"
	}
	return receipt, err
}

// Post is Send for reports: if the last message is still unread, the text joins it.
func (c *Client) Post(ctx context.Context, to, text string, options ...SendOption) (Receipt, error) {
	return c.Send(ctx, to, text, append([]SendOption{IfPending(protocol.Append)}, options...)...)
}

// Announce tells each agent in the caller's repository once, also those that start later, and wakes nobody.
// It lasts a day, unless it has a [TTL] or is cancelled.
func (c *Client) Announce(ctx context.Context, text string, options ...SendOption) (Receipt, error) {
	return c.Send(ctx, envelope.All, text, options...)
}

// Reply answers a message that the caller received.
func (c *Client) Reply(ctx context.Context, id ID, text string, options ...SendOption) (Receipt, error) {
	return c.Send(ctx, "", text, append([]SendOption{InReplyTo(id)}, options...)...)
}

// Ask sends a question and returns its answer, which it acknowledges.
func (c *Client) Ask(ctx context.Context, to, text string, options ...SendOption) (Message, error) {
	_, answer, err := c.AskLeased(ctx, to, text, append(slices.Clip(options), func(o *outgoing) { o.Yield = false })...)
	if err == nil {
		err = c.Ack(ctx, answer)
	}
	return answer, err
}

// AskLeased is Ask for a caller that acknowledges the answer itself, once it has
// written it out. The receipt is set if the question was sent, even on an error.
func (c *Client) AskLeased(ctx context.Context, to, text string, options ...SendOption) (Receipt, Message, error) {
	return c.send(ctx, to, text, append(options[:len(options):len(options)], func(o *outgoing) { o.Ask, o.Until, o.Renew = true, protocol.UntilAnswered, true }))
}

func (c *Client) send(ctx context.Context, to, text string, options []SendOption) (receipt Receipt, outcome Message, err error) {
	o := outgoing{SendRequest: protocol.SendRequest{To: to}}
	for _, option := range options {
		option(&o)
	}
	o.Text, err = protocol.CleanText(text, envelope.CeilingBytes)
	if err != nil {
		return receipt, outcome, err
	}
	if o.Key == "" {
		o.Key = newKey()
	}
	clock, number := startCountdown(o.timeout), c.lastCall.Add(1)
	receipt, err = exchange[protocol.SendRequest, Receipt]{
		op: protocol.OpSend, number: number, clock: clock, waits: o.IfPending == protocol.Wait,
		request: func() protocol.SendRequest {
			o.Timeout = clock.left()
			return o.SendRequest
		},
	}.run(ctx, c)
	if err != nil {
		return receipt, outcome, err
	}
	receipt.Text = o.Text
	if o.Until == "" || receipt.Yielded {
		return receipt, outcome, nil
	}
	asked := time.Now()
	outcome, err = exchange[protocol.AwaitRequest, Message]{
		op: protocol.OpAwait, number: number, waits: true, continues: true, clock: clock, retryOn: storeTrouble,
		request: func() protocol.AwaitRequest {
			return protocol.AwaitRequest{ID: receipt.ID, Appends: receipt.Appends, Until: o.Until, Timeout: clock.left(), Renew: o.Renew}
		},
	}.run(ctx, c)
	if err == nil && o.Renew {
		c.keep(asked, outcome)
	}
	if conn := c.connector.Last(); ctx.Err() != nil && err != nil && conn != nil {
		c.abandon(conn, number) // The context may have ended between the two requests.
	}
	return receipt, outcome, err
}

// Cancel withdraws an unread message.
func (c *Client) Cancel(ctx context.Context, id ID) (Message, error) {
	return Do(ctx, c, protocol.OpCancel, protocol.IDRequest{ID: id})
}
