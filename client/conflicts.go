package client

import (
	"context"

	"github.com/relay/relay/protocol/conflict"
)

// Conflicts lists the paths on which two worktrees of the caller's repository would conflict, if merged as they are now.
func (c *Client) Conflicts(ctx context.Context, req conflict.Request) (conflict.List, error) {
	return await(ctx, c, conflict.Op, fixed(req))
}
