package client

import (
	"context"

	"github.com/relay/relay/protocol"
)

// Inbox lists everything that needs the person, oldest first. An agent may not call it.
func (c *Client) Inbox(ctx context.Context) (protocol.Inbox, error) {
	return Do(ctx, c, protocol.OpInbox, protocol.None{})
}

// Seen takes messages that the person has been shown out of the inbox. A question stays until it is answered.
func (c *Client) Seen(ctx context.Context, messages ...Message) error {
	var req protocol.AckRequest
	for _, m := range messages {
		req.Ack = append(req.Ack, protocol.MarkOf(m))
	}
	_, err := Do(ctx, c, protocol.OpSeen, req)
	return err
}
