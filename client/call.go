package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/relay/relay/protocol"
)

const (
	// patience is how long a broker may take over a request that does not wait.
	patience = 45 * time.Second
	// maxLosses bounds the connections that one call may lose in quick succession.
	maxLosses = 50
	// lateAnswer is how long after a wait's time limit the broker has to say so. It may be suspended.
	lateAnswer = 2 * time.Second
	// outagePause is the time between two tries while the broker is out of order.
	outagePause = 250 * time.Millisecond
)

// Do makes one request of any operation. The methods of [Client] cover all but
// the owner's rarer ones.
func Do[Req, Res any](ctx context.Context, c *Client, op protocol.Op[Req, Res], req Req) (Res, error) {
	return exchange[Req, Res]{op: op, request: fixed(req)}.run(ctx, c)
}

// await is Do for a request that may rightly take any time.
func await[Req, Res any](ctx context.Context, c *Client, op protocol.Op[Req, Res], request func() Req) (Res, error) {
	return exchange[Req, Res]{op: op, request: request, waits: true}.run(ctx, c)
}

// awaitUntil is await for a wait with a time limit, which outlasts trouble with the store.
func awaitUntil[Req, Res any](ctx context.Context, c *Client, op protocol.Op[Req, Res], clock countdown, request func() Req) (Res, error) {
	return exchange[Req, Res]{op: op, request: request, waits: true, clock: clock, endures: storeTrouble}.run(ctx, c)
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
	// token names the call, and is drawn if zero.
	token uint64
	// waits is set when the broker may rightly take any time to answer.
	waits bool
	// continues is set when the call carries on from an earlier one, and so must
	// not start a broker that was stopped in between.
	continues bool
	// clock is the time limit that the request gives the broker, if any.
	clock countdown
	// endures, if set, picks the errors after which the request is made again.
	endures func(error) bool
}

// storeTrouble reports whether err is from a broker that is opening its store again.
func storeTrouble(err error) bool {
	return errors.Is(err, protocol.Storage) || errors.Is(err, protocol.Internal)
}

// outage reports whether a broker may come back from err without the caller's doing.
func outage(err error) bool {
	return storeTrouble(err) || errors.Is(err, protocol.Unreachable) && !errors.Is(err, errStopped)
}

func (x exchange[Req, Res]) run(ctx context.Context, c *Client) (Res, error) {
	if x.token == 0 {
		x.token = c.tokens.Add(1)
	}
	if limit := time.Time(x.clock); !limit.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, limit.Add(lateAnswer), errSilent)
		defer cancel()
	}
	for warned := false; ; warned = true {
		result, err := x.acrossLosses(ctx, c)
		// A client that has never reached a broker has met a fault in its set-up, and no outage.
		if err == nil || x.endures == nil || !x.endures(err) || c.conn.Load() == nil || c.closed.Load() {
			return result, err
		}
		if !warned && c.options.Warn != nil {
			c.options.Warn(err.Error() + "; waiting for the broker to recover")
		}
		if x.continues = true; !pause(ctx, outagePause) {
			return result, contextError(ctx)
		}
	}
}

var errSilent = protocol.Errorf(protocol.Timeout, "the time ran out with no word from the broker, so whether it acted on the request is not known").
	Hintf("it may be suspended or out of order; run: relayctl doctor")

// acrossLosses makes the request until a connection lasts for its answer.
func (x exchange[Req, Res]) acrossLosses(ctx context.Context, c *Client) (none Res, err error) {
	for losses := 0; losses < maxLosses; losses++ {
		if ctx.Err() != nil {
			return none, contextError(ctx)
		}
		conn, err := c.connection(ctx, x.continues || losses > 0)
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

func (x exchange[Req, Res]) try(ctx context.Context, c *Client, conn *nats.Conn) (none Res, err error) {
	caller := c.caller
	caller.Worktree = c.worktree.Load()
	body, err := json.Marshal(&protocol.Request[Req]{Caller: caller, Call: x.token, Args: x.request()})
	if err != nil {
		return none, protocol.Errorf(protocol.NotText, "an argument is not valid UTF-8").Hintf("relay carries text only")
	}
	limited := ctx
	if !x.waits {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, patience)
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
		c.abandon(conn, x.token)
		if ctx.Err() != nil {
			return none, contextError(ctx)
		}
		return none, protocol.Errorf(protocol.Unreachable, "the broker did not answer within %s", patience).Hintf("run: relayctl doctor")
	}
	var response protocol.Response[Res]
	if err := json.Unmarshal(reply.Data, &response); err != nil || response.Error == nil && response.Result == nil {
		return none, mismatch("its answer cannot be read")
	}
	if e := response.Error; e != nil && e.Unrecognized {
		return none, mismatch(e.Message)
	} else if e != nil {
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
func (c *Client) abandon(conn *nats.Conn, token uint64) {
	// Nobody listens for the answer, and a lost connection ends the call too.
	_ = conn.PublishRequest(protocol.Prefix+string(protocol.OpAbandon), "_INBOX.none", fmt.Appendf(nil, `{"call":%d}`, token))
}

func contextError(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), errSilent) {
		return errSilent
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return deadlineError{protocol.Errorf(protocol.Timeout, "the time ran out")}
	}
	return ctx.Err()
}

type deadlineError struct{ err *protocol.Error }

func (e deadlineError) Error() string   { return e.err.Message }
func (e deadlineError) Unwrap() []error { return []error{e.err, context.DeadlineExceeded} }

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

func isNATSError(err error, text string) bool {
	return err != nil && strings.Contains(strings.ToLower(err.Error()), text)
}
