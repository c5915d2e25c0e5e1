package client

import (
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/relay/relay/client/internal/connection"
	"github.com/relay/relay/protocol"
)

const (
	// answerTimeout is how long a broker may take over a request that does not wait.
	answerTimeout = 45 * time.Second
	// maxLosses bounds the connections that one call may lose in quick succession.
	maxLosses = 50
	// timeoutGrace is how long past a wait's time limit the client waits for the broker
	// to report the timeout. A broker that is suspended never does.
	timeoutGrace = 2 * time.Second
	// outagePause is the time between two tries while the broker is out of order.
	outagePause = 250 * time.Millisecond
)

// Do makes one request of any operation. The methods of [Client] cover all but
// the owner's rarer ones.
func Do[Req, Res any](ctx context.Context, c *Client, op protocol.Op[Req, Res], req Req) (Res, error) {
	return exchange[Req, Res]{op: op, request: fixed(req)}.run(ctx, c)
}

// await is Do for a request that may take any length of time.
func await[Req, Res any](ctx context.Context, c *Client, op protocol.Op[Req, Res], request func() Req) (Res, error) {
	return exchange[Req, Res]{op: op, request: request, waits: true}.run(ctx, c)
}

// awaitUntil is await for a wait with a time limit. It tries again while the broker reopens its store.
func awaitUntil[Req, Res any](ctx context.Context, c *Client, op protocol.Op[Req, Res], clock countdown, request func() Req) (Res, error) {
	return exchange[Req, Res]{op: op, request: request, waits: true, clock: clock, retryOn: storeTrouble}.run(ctx, c)
}

// fixed returns the request of an exchange whose tries are all the same.
func fixed[Req any](req Req) func() Req { return func() Req { return req } }

// newKey returns a key that makes a request safe to repeat.
func newKey() string { return rand.Text()[:16] }

// An exchange is a request that is made again if its connection is lost.
type exchange[Req, Res any] struct {
	op protocol.Op[Req, Res]
	// request is called for each try, so that a time limit can shrink.
	request func() Req
	// number names the call to the broker. If it is zero, the next one is taken.
	number uint64
	// waits is set when the broker may take any length of time to answer.
	waits bool
	// continues is set when the call carries on from an earlier one, and so must
	// not start a broker that was stopped in between.
	continues bool
	// clock is the time limit that the request gives the broker, if any.
	clock countdown
	// retryOn, if set, reports the errors after which the request is made again.
	retryOn func(error) bool
}

// storeTrouble reports whether err is from a broker that is opening its store again.
func storeTrouble(err error) bool {
	return errors.Is(err, protocol.Storage) || errors.Is(err, protocol.Internal)
}

// outage reports whether a broker may come back from err without the caller's doing.
func outage(err error) bool {
	return storeTrouble(err) || errors.Is(err, protocol.Unreachable) && !errors.Is(err, connection.ErrStopped)
}

// run makes the request, and makes it again after a lost connection or an error that retryOn accepts.
func (x exchange[Req, Res]) run(ctx context.Context, c *Client) (Res, error) {
	if x.number == 0 {
		x.number = c.lastCall.Add(1)
	}
	if limit := time.Time(x.clock); !limit.IsZero() {
		var cancel context.CancelFunc
		// A request that begins after the limit still needs time for its answer.
		ctx, cancel = context.WithTimeoutCause(ctx, max(0, time.Until(limit))+timeoutGrace, connection.ErrNoAnswer)
		defer cancel()
	}
	for warned := false; ; warned = true {
		result, err := x.tryReconnecting(ctx, c)
		// If the client has never connected, its set-up is at fault, and waiting would not help.
		if err == nil || x.retryOn == nil || !x.retryOn(err) || c.connector.Last() == nil || c.connector.Closed() {
			return result, err
		}
		if !warned && c.warn != nil {
			c.warn(err.Error() + "; waiting for the broker to recover")
		}
		x.continues = true
		if !connection.Pause(ctx, outagePause) {
			return result, connection.ContextError(ctx)
		}
	}
}

// tryReconnecting makes the request again each time that the connection is lost before the answer.
func (x exchange[Req, Res]) tryReconnecting(ctx context.Context, c *Client) (none Res, err error) {
	for losses := 0; losses < maxLosses; losses++ {
		if ctx.Err() != nil {
			return none, connection.ContextError(ctx)
		}
		conn, err := c.connector.Get(ctx, x.continues || losses > 0 || isRecording(ctx))
		if err != nil {
			return none, err
		}
		began := time.Now()
		result, err := x.try(ctx, c, conn)
		if !errors.Is(err, errLost) {
			return result, err
		}
		if time.Since(began) > time.Second {
			losses = 0
		}
	}
	return none, protocol.Errorf(protocol.Unreachable, "the broker keeps dropping the connection").Hintf("run: relayctl doctor")
}

var errLost = protocol.Errorf(protocol.Unreachable, "the connection to the broker was lost")

// try makes the request once. The error is errLost if the connection ends first.
func (x exchange[Req, Res]) try(ctx context.Context, c *Client, conn *nats.Conn) (none Res, err error) {
	caller := c.caller
	caller.Worktree = c.worktree.Load()
	body, err := json.Marshal(&protocol.Request[Req]{Caller: caller, Call: x.number, Args: x.request()})
	if err != nil {
		return none, protocol.Errorf(protocol.NotText, "an argument is not valid UTF-8").Hintf("relay carries text only")
	}
	limited := ctx
	if !x.waits {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, answerTimeout)
		defer cancel()
	}
	reply, err := conn.RequestWithContext(limited, protocol.Prefix+string(x.op), body)
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		return none, protocol.Errorf(protocol.TooLarge, "the request is longer than %d bytes", protocol.MaxPayload)
	case err != nil && limited.Err() == nil:
		conn.Close()
		return none, errLost
	case err != nil:
		c.abandon(conn, x.number)
		if ctx.Err() != nil {
			return none, connection.ContextError(ctx)
		}
		return none, protocol.Errorf(protocol.Unreachable, "the broker did not answer within %s", answerTimeout).Hintf("run: relayctl doctor")
	}
	var response protocol.Response[Res]
	if err := json.Unmarshal(reply.Data, &response); err != nil || response.Error == nil && response.Result == nil {
		return none, mismatch("its answer cannot be read")
	}
	if e := response.Error; e != nil {
		if e.Unrecognized {
			return none, mismatch(e.Message)
		}
		return none, e
	}
	c.agent.Store(response.Agent)
	c.worktree.CompareAndSwap(0, response.Worktree)
	return *response.Result, nil
}

func mismatch(why string) error {
	return protocol.Errorf(protocol.VersionMismatch, "the running broker is from another release of relay: %s", why).
		Hintf("run: relayctl restart (no mail is lost)")
}

// abandon ends a call's wait, and the leases that its answer may have taken.
func (c *Client) abandon(conn *nats.Conn, number uint64) {
	// Nobody listens for the answer, and a lost connection ends the call too.
	_ = conn.PublishRequest(protocol.Prefix+string(protocol.OpAbandon), "_INBOX.none", fmt.Appendf(nil, `{"call":%d}`, number))
}

// A countdown is a time limit that the broker keeps, so that a wait ends with a
// result or with none, never in between. The zero countdown never ends.
type countdown time.Time

func startCountdown(d time.Duration) countdown {
	if d <= 0 {
		return countdown{}
	}
	return countdown(time.Now().Add(d))
}

func (c countdown) left() protocol.Millis {
	if time.Time(c).IsZero() {
		return 0
	}
	return max(1, protocol.ToMillis(time.Until(time.Time(c))))
}
