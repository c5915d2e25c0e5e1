package hostwatch

import (
	"context"

	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/protocol"
)

// Ring rings an agent's doorbell for its unread messages.
func Ring(ctx context.Context, agent Agent, unread int, serial uint64) error {
	host, err := known.Named(agent.Host)
	if err != nil {
		return err
	}
	return host.Ring(ctx, agent.Target, hosts.Doorbell(unread, serial))
}

// Interrupt ends an agent's turn, if it is in one that closing its terminal would not end.
func Interrupt(ctx context.Context, agent Agent) error {
	if agent.State == protocol.Idle || agent.Inbox == "" {
		return nil
	}
	host, err := known.Named(agent.Host)
	if err != nil {
		return err
	}
	return host.Interrupt(ctx, agent.Target)
}
