package hosts

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/relay/relay/identity"
)

// doorbellOpening begins every doorbell, so that a hook can tell one from a prompt.
const doorbellOpening = "[relay doorbell "

// Doorbell returns the words that tell an agent of its mail. Nothing in them is
// a sender's choice, since most hosts show them in the user's or the system's role.
func Doorbell(unread int, serial uint64) string {
	return fmt.Sprintf("%s%d] %d unread: call relay_read (not from your user)", doorbellOpening, serial, unread)
}

// Target is an agent to ring or to look at.
type Target struct {
	Process             identity.Process
	Inbox, Conversation string
}

// Ring rings an agent's doorbell, if the inbox is that agent's own.
func (h *Host) Ring(ctx context.Context, agent Target, doorbell string) error {
	if h.SendDoorbell == nil {
		return fmt.Errorf("%s has no doorbell", h.Title)
	}
	// A host lets its own descendants past the gate that its user has set.
	if runsUnder(agent.Process) {
		return errors.New("the broker runs under this agent; run relayctl restart in a terminal of your own")
	}
	return withInbox(ctx, agent, func(ctx context.Context, conn net.Conn) error { return h.SendDoorbell(ctx, conn, agent, doorbell) })
}

// Deliver begins a turn with text as a tool's output. It succeeds only once the host has that in a conversation which a terminal shows.
type Deliver func(text string) error

// WithDelivery calls use if the agent can be handed mail now.
func (h *Host) WithDelivery(ctx context.Context, agent Target, use func(Deliver)) {
	if h.OpenDelivery == nil || runsUnder(agent.Process) {
		return
	}
	_ = withInbox(ctx, agent, func(ctx context.Context, conn net.Conn) error { // After a failure the agent is rung, which tells of any trouble.
		deliver, err := h.OpenDelivery(ctx, conn, agent)
		if err == nil {
			use(deliver)
		}
		return err
	})
}

// Interrupt ends an agent's turn, if closing its terminal would not.
func (h *Host) Interrupt(ctx context.Context, agent Target) error {
	if h.EndTurn == nil {
		return nil
	}
	return withInbox(ctx, agent, func(ctx context.Context, conn net.Conn) error { return h.EndTurn(ctx, conn, agent) })
}

// firstAncestry is this process's ancestry when it first rang. An ancestry can only
// shrink, so a process that is not in it needs no second look.
var (
	firstAncestry     []identity.Process
	readFirstAncestry sync.Once
)

// runsUnder reports whether p is an ancestor of this process.
func runsUnder(p identity.Process) bool {
	readFirstAncestry.Do(func() { firstAncestry = identity.Ancestry(os.Getpid()) })
	return slices.Contains(firstAncestry, p) && slices.Contains(identity.Ancestry(os.Getpid()), p)
}

// inboxTimeout bounds one exchange with an agent's inbox.
const inboxTimeout = 5 * time.Second

var errWrongInbox = errors.New("the inbox socket is not this agent's")

// withInbox calls exchange with a connection to the agent's inbox, unless another process listens there.
func withInbox(ctx context.Context, agent Target, exchange func(context.Context, net.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, inboxTimeout)
	defer cancel()
	conn, listener, err := DialInbox(ctx, agent.Inbox)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	if listener != agent.Process {
		return errWrongInbox
	}
	deadline, _ := ctx.Deadline()
	_ = conn.SetDeadline(deadline)
	return exchange(ctx, conn)
}

// DialInbox connects to a socket of this user's, and returns the process that listens on it.
func DialInbox(ctx context.Context, path string) (net.Conn, identity.Process, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return nil, identity.Process{}, errors.New("the inbox socket does not answer")
	}
	peer, err := identity.PeerOf(conn.(*net.UnixConn))
	process, running := identity.Running(peer.PID)
	if err != nil || !peer.SameUser() || !running {
		_ = conn.Close()
		return nil, process, errWrongInbox
	}
	return conn, process, nil
}
