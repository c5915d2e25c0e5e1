package client

import (
	"context"
	"errors"
	"time"

	"github.com/relay/relay/protocol"
)

// RecvOptions say how to read. The zero value takes what is there and does not wait.
type RecvOptions struct {
	// Wait blocks until there is a message.
	Wait bool
	// Follow, for [Client.Read], goes on waiting after each message.
	Follow bool
	// Timeout bounds the waiting, which then fails with protocol.Timeout.
	Timeout time.Duration
	// Peek leaves the messages unread.
	Peek bool
	// Limit bounds the number of messages in one delivery, and MaxBytes its size.
	Limit, MaxBytes int
}

// Recv takes a lease on unread messages, oldest first. Write them out, then
// [Client.Ack] them: until then they are on offer again as soon as the
// connection ends. [Client.Read] does all of that.
func (c *Client) Recv(ctx context.Context, options RecvOptions) (protocol.Delivery, error) {
	return c.recv(ctx, options.request(), startCountdown(options.Timeout), false)
}

func (o RecvOptions) request() protocol.RecvRequest {
	return protocol.RecvRequest{Wait: o.Wait || o.Follow, Peek: o.Peek, Limit: o.Limit, MaxBytes: o.MaxBytes}
}

func (c *Client) recv(ctx context.Context, req protocol.RecvRequest, clock countdown, continues bool) (protocol.Delivery, error) {
	return exchange[protocol.RecvRequest, protocol.Delivery]{
		op: protocol.OpRecv, waits: req.Wait, continues: continues,
		request: func() protocol.RecvRequest {
			req.Timeout = clock.left()
			return req
		},
	}.run(ctx, c)
}

// ErrRetryLater, returned or wrapped by the handler of [Client.Read], keeps the
// message for another try after a pause, and lets the reading go on. After five
// tries the message ends as failed.
var ErrRetryLater = errors.New("the message is to be tried again")

// Read passes each unread message to handle, and acknowledges it when handle
// returns nil. Any other error leaves the message unread, and ends the reading.
func (c *Client) Read(ctx context.Context, options RecvOptions, handle func(Message) error) (err error) {
	req, clock := options.request(), startCountdown(options.Timeout)
	defer func() {
		if errors.Is(err, protocol.Unreachable) {
			return
		}
		// What has been handled is acknowledged, even though the context has ended.
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), returnWait)
		defer cancel()
		if acked := c.ack(last, req.Ack); err == nil {
			err = acked
		}
	}()
	for continues := false; ; continues = true {
		d, err := c.recv(ctx, req, clock, continues)
		if err != nil {
			return err
		}
		req.Ack = nil
		for i, m := range d.Messages {
			if err = ctx.Err(); err == nil {
				err = handle(m)
			}
			switch {
			case errors.Is(err, ErrRetryLater):
				req.Patient, err = true, c.release(ctx, d.Messages[i:i+1], true)
			case err == nil && options.Peek:
				req.After = m.ID
			case err == nil:
				req.Ack = append(req.Ack, protocol.MarkOf(m))
			}
			if err != nil {
				_ = c.Release(context.WithoutCancel(ctx), d.Messages[i:]...) // The leases also end with the connection.
				return err
			}
		}
		if req.Wait = options.Follow; !options.Follow && d.More == 0 {
			return nil
		}
	}
}

// Ack says that the messages have been written out, which makes them delivered.
func (c *Client) Ack(ctx context.Context, messages ...Message) error {
	var marks []protocol.Mark
	for _, m := range messages {
		marks = append(marks, protocol.MarkOf(m))
	}
	return c.ack(ctx, marks)
}

func (c *Client) ack(ctx context.Context, marks []protocol.Mark) error {
	if len(marks) == 0 {
		return nil
	}
	_, err := exchange[protocol.AckRequest, protocol.None]{
		op: protocol.OpAck, continues: true, request: func() protocol.AckRequest { return protocol.AckRequest{Ack: marks} },
	}.run(ctx, c)
	return err
}

// Release puts leased messages on offer again.
func (c *Client) Release(ctx context.Context, messages ...Message) error {
	return c.release(ctx, messages, false)
}

func (c *Client) release(ctx context.Context, messages []Message, failed bool) error {
	req := protocol.ReleaseRequest{Failed: failed}
	for _, m := range messages {
		req.IDs = append(req.IDs, m.ID)
	}
	_, err := exchange[protocol.ReleaseRequest, protocol.None]{
		op: protocol.OpRelease, continues: true, request: func() protocol.ReleaseRequest { return req },
	}.run(ctx, c)
	return err
}
