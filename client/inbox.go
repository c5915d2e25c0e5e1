package client

import (
	"context"

	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/attention"
)

// Inbox lists everything that needs the person, oldest first. An agent may not call it.
func (c *Client) Inbox(ctx context.Context) (attention.Inbox, error) {
	return Do(ctx, c, attention.OpInbox, attention.Request{})
}

// WholeItem returns an item of the inbox with all of its text, or as it is if it has left the inbox since.
func (c *Client) WholeItem(ctx context.Context, item attention.Item) (attention.Item, error) {
	if m := item.Message; m == nil || len(m.Text) >= m.Bytes {
		return item, nil
	}
	list, err := Do(ctx, c, attention.OpInbox, attention.Request{ID: item.Message.ID})
	return append(list.Items, item)[0], err
}

// Seen takes messages that the person has been shown out of the inbox. A question stays until it is answered.
func (c *Client) Seen(ctx context.Context, messages ...Message) error {
	var req protocol.AckRequest
	for _, m := range messages {
		req.Ack = append(req.Ack, protocol.MarkOf(m))
	}
	_, err := Do(ctx, c, attention.OpSeen, req)
	return err
}
