package connection

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"

	"github.com/relay/relay/protocol"
)

// DialRunning makes a separate connection, which the caller closes. It never starts a broker.
func (c *Connector) DialRunning(ctx context.Context) (*nats.Conn, error) {
	conn, err := c.dial(ctx)
	if errors.Is(err, ErrNotRunning) {
		return nil, c.notRunning()
	}
	return conn, err
}

// dial connects once, and tells apart the reasons for which it cannot.
func (c *Connector) dial(ctx context.Context) (*nats.Conn, error) {
	if c.home != "" {
		if err := c.home.CheckSocketFolder(); err != nil {
			return nil, err
		}
	}
	socket, err := c.openSocket(ctx)
	var conn *nats.Conn
	if err == nil {
		conn, err = handshake(ctx, socket)
	}
	var netErr net.Error
	switch {
	case err == nil:
		return conn, nil
	case ctx.Err() != nil:
		return nil, ContextError(ctx)
	case errors.Is(err, fs.ErrPermission):
		return nil, protocol.Errorf(protocol.Unreachable, "connecting to %s is not permitted", c.socket).
			Hintf("this is likely an agent's sandbox, which blocks Unix sockets: use the relay_* MCP tools, or run the command outside the sandbox")
	case isNATSError(err, "authorization"):
		return nil, protocol.Errorf(protocol.Unreachable, "the broker on %s belongs to another user", c.socket).Hintf("use a RELAY_HOME of your own")
	case isNATSError(err, "maximum connections"):
		return nil, protocol.Errorf(protocol.Limit, "the broker has too many connections").Hintf("close some clients")
	case errors.As(err, &netErr) && netErr.Timeout():
		return nil, protocol.Errorf(protocol.Unreachable, "the broker on %s does not answer", c.socket).
			Hintf("it may be suspended; the last \"starting\" line of its relay.log has its pid")
	case socket != nil, errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ENOTSOCK):
		return nil, ErrNotRunning
	}
	return nil, protocol.Errorf(protocol.Unreachable, "cannot reach the broker: %v", err).Hintf("check RELAY_HOME and RELAY_SOCKET")
}

// openSocket connects, and waits while the broker's backlog of connections is full.
func (c *Connector) openSocket(ctx context.Context) (net.Conn, error) {
	for began := time.Now(); ; {
		// This never blocks. Given ctx, it could report a passed deadline before ctx does, which would look like a silent broker.
		socket, err := net.Dial("unix", c.socket)
		if !c.backlogFull(err, time.Since(began)) {
			return socket, err
		}
		if time.Since(began) > handshakeWait || !Pause(ctx, 5*time.Millisecond) {
			return nil, os.ErrDeadlineExceeded
		}
	}
}

// backlogFull reports whether err may mean a broker with a full backlog. macOS gives the same error for that as for
// a dead broker's socket, so the home's lock has to tell. Without a home, only trying for a while can.
func (c *Connector) backlogFull(err error, waited time.Duration) bool {
	switch {
	case !c.refusesWhenFull || !errors.Is(err, syscall.ECONNREFUSED):
		return errors.Is(err, syscall.EAGAIN)
	case c.home == "":
		return waited < time.Second
	}
	lock := flock.New(c.home.Lock())
	defer func() { _ = lock.Close() }()
	free, err := lock.TryRLock()
	return !free && err == nil
}

// connected gives the NATS client a socket that is already connected.
type connected struct{ socket net.Conn }

func (d connected) Dial(string, string) (net.Conn, error) { return d.socket, nil }

func handshake(ctx context.Context, socket net.Conn) (*nats.Conn, error) {
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	// The broker lets a connection subscribe only to the inbox that has its name.
	name := rand.Text()
	conn, err := nats.Options{
		Url: "nats://relay", CustomDialer: connected{socket}, SkipHostLookup: true, NoRandomize: true,
		Name: name, InboxPrefix: "_INBOX." + name, Timeout: handshakeWait, NoCallbacksAfterClientClose: true,
		AsyncErrorCB: func(*nats.Conn, *nats.Subscription, error) {},
	}.Connect()
	if err != nil {
		_ = socket.Close()
	}
	return conn, err
}

func isNATSError(err error, text string) bool {
	return err != nil && strings.Contains(strings.ToLower(err.Error()), text)
}
