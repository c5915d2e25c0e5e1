package client

import (
	"context"
	"errors"

	"github.com/relay/relay/client/internal/connection"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

// AwaitBell is for a program inside a container. It keeps the container's agent live,
// and for a ringer returns the next ring. If the broker is down it waits, since a
// container cannot start one.
func (c *Client) AwaitBell(ctx context.Context, req hostevent.BellRequest) (hostevent.Bell, error) {
	for {
		bell, err := await(ctx, c, hostevent.OpBell, fixed(req))
		if !errors.Is(err, protocol.Unreachable) && !errors.Is(err, protocol.Storage) || c.connector.Closed() || !connection.Pause(ctx, outagePause) {
			return bell, err
		}
	}
}
