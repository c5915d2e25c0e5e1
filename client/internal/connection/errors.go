package connection

import (
	"context"
	"errors"

	"github.com/relay/relay/protocol"
)

// ErrNotRunning means that no broker is there, so that starting one would help.
var ErrNotRunning = errors.New("no broker is running")

// ErrStopped is the error of a call that was waiting when the broker was stopped on purpose.
var ErrStopped = protocol.Errorf(protocol.Unreachable, "the broker was stopped").Hintf("no mail is lost, and the next command starts it again")

// ErrNoAnswer is the cause to give a context that ends when the broker should have reported a timeout.
var ErrNoAnswer = protocol.Errorf(protocol.Timeout, "the time ran out with no word from the broker, so whether it acted on the request is not known").
	Hintf("it may be suspended or out of order; run: relayctl doctor")

// stopped returns an error that matches ErrStopped, in words that claim no more than the mark shows.
func (c *Connector) stopped(stop Stop) error {
	switch {
	case stop == Revoked:
		return causedError{c.revoked(), ErrStopped}
	case c.home == "":
		return causedError{protocol.Errorf(protocol.Unreachable, "the broker was stopped, or the socket %s was revoked", c.socket).
			Hintf("RELAY_SOCKET names it, so none is started: its owner can run relayctl restart, or make the socket again"), ErrStopped}
	}
	return ErrStopped
}

func (c *Connector) revoked() *protocol.Error {
	return protocol.Errorf(protocol.Unreachable, "the socket %s was revoked", c.socket).Hintf("its owner can make it again with: relayctl socket NAME")
}

// notRunning returns ErrNotRunning in the form for users, with a hint.
func (c *Connector) notRunning() error {
	if c.readStopMark() == Revoked {
		return causedError{c.revoked(), ErrNotRunning}
	}
	e := protocol.Errorf(protocol.Unreachable, "no broker is running on %s", c.socket)
	if c.home == "" {
		return causedError{e.Hintf("RELAY_SOCKET names it, so none is started: start it or unset the variable; in a container, its socket may be revoked"), ErrNotRunning}
	}
	return causedError{e.Hintf("run: relayctl restart"), ErrNotRunning}
}

// ContextError returns the error for a call whose context has ended.
func ContextError(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), ErrNoAnswer) {
		return ErrNoAnswer
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return causedError{protocol.Errorf(protocol.Timeout, "the time ran out"), context.DeadlineExceeded}
	}
	return ctx.Err()
}

// causedError matches both a protocol error and its cause with errors.Is.
type causedError struct {
	err   *protocol.Error
	cause error
}

func (e causedError) Error() string   { return e.err.Message }
func (e causedError) Unwrap() []error { return []error{e.err, e.cause} }
