package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/relay/relay/client/internal/connection"
	"github.com/relay/relay/protocol"
)

// releaseWait is how long a reader that is ending waits for the broker to take back its messages.
const releaseWait = time.Second

// RecvOptions say how to read. The zero value takes what is there and does not wait.
type RecvOptions struct {
	// Wait blocks until there is a message.
	Wait bool
	// Follow, for [Client.Read], goes on waiting after each message.
	Follow bool
	// Timeout bounds the waiting, which then fails with protocol.Timeout.
	Timeout time.Duration
	// SkipQuiet leaves quiet mail until there is other mail to take with it.
	SkipQuiet bool
	// Peek leaves the messages unread.
	Peek bool
	// Limit bounds the number of messages in one delivery, and MaxBytes its size.
	Limit, MaxBytes int
	// OneJob takes joined questions one at a time, so that each can get its own answer.
	OneJob bool
	// Count, for [Client.Read], ends the reading after that many messages.
	Count int
}

// Recv takes a lease on unread messages, oldest first. Write them out, then
// [Client.Ack] them: until then they are on offer again as soon as the
// client is closed or the program ends. [Client.Read] does all of that.
func (c *Client) Recv(ctx context.Context, options RecvOptions) (protocol.Delivery, error) {
	return c.recv(ctx, options.request(), startCountdown(options.Timeout), false, options.retryOn())
}

func (o RecvOptions) request() protocol.RecvRequest {
	return protocol.RecvRequest{Wait: o.Wait || o.Follow, SkipQuiet: o.SkipQuiet, Peek: o.Peek, Renew: !o.Peek, OneJob: o.OneJob, Limit: o.Limit, MaxBytes: o.MaxBytes}
}

// retryOn returns the test for the errors after which a reader tries again, or nil.
func (o RecvOptions) retryOn() func(error) bool {
	switch {
	case o.Follow:
		return outage
	case o.Wait:
		return storeTrouble
	}
	return nil
}

func (c *Client) recv(ctx context.Context, req protocol.RecvRequest, clock countdown, continues bool, retryOn func(error) bool) (protocol.Delivery, error) {
	for _, mark := range req.Ack {
		c.leases.drop(mark.ID)
	}
	asked := time.Now()
	d, err := exchange[protocol.RecvRequest, protocol.Delivery]{
		op: protocol.OpRecv, waits: req.Wait, continues: continues, clock: clock, retryOn: retryOn,
		request: func() protocol.RecvRequest {
			req.Timeout = clock.left()
			return req
		},
	}.run(ctx, c)
	if !req.Peek {
		c.keep(asked, d.Messages...)
	}
	return d, err
}

// ErrRetryLater, returned or wrapped by the handler of [Client.Read], keeps the
// message for another try after a pause, and lets the reading go on. After five
// tries the message ends as failed.
var ErrRetryLater = errors.New("the message is to be tried again")

// ErrGiveUp is like ErrRetryLater, but ends the message as failed at once.
var ErrGiveUp = errors.New("the message has failed")

// Read passes each unread message to handle, and acknowledges it when handle
// returns nil. Any other error leaves the message unread, and ends the reading.
// With Follow it carries on through any outage of the broker but relayctl stop.
func (c *Client) Read(ctx context.Context, options RecvOptions, handle func(Message) error) (err error) {
	req, clock, retryOn := options.request(), startCountdown(options.Timeout), options.retryOn()
	stopped := c.connector.WatchStops()
	defer func() {
		if len(req.Ack) == 0 {
			return
		}
		// What has been handled is acknowledged, even though the context has ended.
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), connection.ReturnWait)
		defer cancel()
		ack := recording{client: c, record: func(ctx context.Context) error { return c.ack(ctx, req.Ack) }}
		if acked := ack.run(last); err == nil {
			err = acked
		}
	}()
	for continues, handled := false, 0; options.Count == 0 || handled < options.Count; continues = true {
		if left := options.Count - handled; left > 0 {
			req.Limit = min(left, cmp.Or(options.Limit, left))
		}
		if err := stopped(); err != nil {
			return err
		}
		d, err := c.recv(ctx, req, clock, continues, retryOn)
		if err == nil || errors.Is(err, protocol.Unreachable) {
			req.Ack = nil // They went with the request, and starting a broker to repeat them would delay every stop.
		}
		if err != nil {
			return err
		}
		for i, m := range d.Messages {
			if !options.Peek && !c.Holds(ctx, m.ID) {
				continue
			}
			err = ctx.Err()
			if err == nil {
				err = handle(m)
			}
			handled++
			switch final := errors.Is(err, ErrGiveUp); {
			case final || errors.Is(err, ErrRetryLater):
				req.Patient = true
				err = c.release(ctx, protocol.ReleaseRequest{IDs: []ID{m.ID}, Failed: true, Final: final}, retryOn)
			case errors.Is(err, ErrFinished):
				err = nil
			case err == nil && options.Peek:
				req.After = m.ID
			case err == nil:
				req.Ack = append(req.Ack, protocol.MarkOf(m))
			}
			if err != nil {
				last, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseWait)
				_ = c.Release(last, d.Messages[i:]...) // Unrenewed, the leases lapse anyway.
				cancel()
				return err
			}
		}
		req.Wait = options.Follow
		if !options.Follow && d.More == 0 {
			break
		}
	}
	return nil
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
	for _, mark := range marks {
		c.leases.drop(mark.ID)
	}
	_, err := exchange[protocol.AckRequest, protocol.None]{op: protocol.OpAck, continues: true, request: fixed(protocol.AckRequest{Ack: marks})}.run(ctx, c)
	return err
}

// Release puts leased messages on offer again.
func (c *Client) Release(ctx context.Context, messages ...Message) error {
	var req protocol.ReleaseRequest
	for _, m := range messages {
		req.IDs = append(req.IDs, m.ID)
	}
	return c.release(ctx, req, nil)
}

func (c *Client) release(ctx context.Context, req protocol.ReleaseRequest, retryOn func(error) bool) error {
	for _, id := range req.IDs {
		c.leases.drop(id)
	}
	_, err := exchange[protocol.ReleaseRequest, protocol.None]{op: protocol.OpRelease, continues: true, retryOn: retryOn, request: fixed(req)}.run(ctx, c)
	return err
}
