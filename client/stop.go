package client

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/relay/relay/client/internal/connection"
	"github.com/relay/relay/protocol"
)

// Stop stops the broker and returns once it is gone. Clients that are waiting
// get an error. If none is running, the error matches [ErrNotRunning].
func (c *Client) Stop(ctx context.Context) (protocol.Info, error) {
	return c.stop(ctx, protocol.StopRequest{})
}

// HandOver is Stop for a caller that starts the next broker itself. Clients that are waiting carry on with that one.
func (c *Client) HandOver(ctx context.Context) (protocol.Info, error) {
	return c.stop(ctx, protocol.StopRequest{HandOver: true})
}

// Restart replaces the broker, or starts one. Clients that are waiting carry on.
func (c *Client) Restart(ctx context.Context) (protocol.Info, error) {
	if !c.connector.HasHome() {
		return protocol.Info{}, protocol.Errorf(protocol.Usage, "the socket is named outright (RELAY_SOCKET), so a new broker could not be started").
			Hintf("unset the variable, or restart the broker in the way that it was started")
	}
	if _, err := c.stop(ctx, protocol.StopRequest{Restart: true}); err != nil && !errors.Is(err, ErrNotRunning) {
		return protocol.Info{}, err
	}
	return c.Info(ctx)
}

func (c *Client) stop(ctx context.Context, req protocol.StopRequest) (info protocol.Info, err error) {
	conn, err := c.connector.DialRunning(ctx)
	if err != nil {
		return info, err
	}
	defer conn.Close()
	closed := conn.StatusChanged(nats.CLOSED)
	info, err = exchange[protocol.StopRequest, protocol.Info]{op: protocol.OpStop, request: fixed(req)}.try(ctx, c, conn)
	if err != nil && !errors.Is(err, errLost) {
		return info, err
	}
	if !conn.IsClosed() {
		select {
		case <-closed:
		case <-ctx.Done():
			return info, connection.ContextError(ctx)
		}
	}
	return info, c.connector.AwaitExit(ctx)
}
