package client

import (
	"context"
	"errors"
	"time"

	"github.com/relay/relay/protocol"
)

// AwaitBell is for a program inside a box. It keeps the box's agent live, and for a
// ringer returns the next ring. It waits out a broker that is down, since a box cannot start one.
func (c *Client) AwaitBell(ctx context.Context, req protocol.BellRequest) (protocol.Bell, error) {
	for {
		bell, err := await(ctx, c, protocol.OpBell, func() protocol.BellRequest { return req })
		if !errors.Is(err, protocol.Unreachable) && !errors.Is(err, protocol.Storage) || c.closed.Load() || !pause(ctx, 250*time.Millisecond) {
			return bell, err
		}
	}
}
