// Package connection keeps a client connected to its broker. It finds the socket,
// dials it, connects again after a loss, and starts a broker when none runs. It
// knows nothing of the requests that are made.
package connection

import (
	"context"
	"errors"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/protocol"
)

const (
	// handshakeWait covers a broker that is still opening its store.
	handshakeWait = 20 * time.Second
	// successorWait is how long a client that lost its broker lets whoever is
	// restarting it go first, so that the newest program is the one that runs.
	successorWait = 250 * time.Millisecond
	// ReturnWait is how long a client waits for a broker that it may not start itself.
	ReturnWait = 10 * time.Second
)

// Options are those of package client that say how to reach the broker.
type Options struct {
	Home, Socket, Program string
	NoStart               bool
	Warn                  func(text string)
}

// Connector keeps one connection to the broker, and makes another when it is
// lost. It is safe for concurrent use.
type Connector struct {
	options Options
	// home is empty when the socket was named outright.
	home   home.Home
	socket string
	// refusesWhenFull is set on a system that refuses a connection while the backlog is full.
	refusesWhenFull bool

	// dialing is a lock that a context can give up waiting for.
	dialing chan struct{}
	conn    atomic.Pointer[nats.Conn]
	closed  atomic.Bool
	// stops counts the connections that were lost to relayctl stop.
	stops atomic.Uint64
}

// New finds the broker's socket, and does not connect yet.
func New(options Options) (c *Connector, err error) {
	c = &Connector{options: options, socket: options.Socket, refusesWhenFull: runtime.GOOS == "darwin", dialing: make(chan struct{}, 1)}
	if c.socket == "" && options.Home == "" {
		c.socket = os.Getenv("RELAY_SOCKET")
	}
	if c.socket == "" {
		c.home, err = home.Find(options.Home)
		c.socket = c.home.Socket()
	}
	return c, err
}

// Close ends the connection, and no other is made.
func (c *Connector) Close() {
	c.closed.Store(true)
	if conn := c.conn.Load(); conn != nil {
		conn.Close()
	}
}

// Closed reports whether Close was called.
func (c *Connector) Closed() bool { return c.closed.Load() }

// Last returns the latest connection, which may be lost, or nil if there has been none.
func (c *Connector) Last() *nats.Conn { return c.conn.Load() }

// HasHome reports whether the broker's folder is known. Without it, no broker can be started.
func (c *Connector) HasHome() bool { return c.home != "" }

func (c *Connector) canStart() bool { return c.HasHome() && !c.options.NoStart }

// Socket returns the path of the broker's socket.
func (c *Connector) Socket() string { return c.socket }

// Get returns the open connection, or makes one. Set resuming for a call that began
// on an earlier connection: it must not start a broker that was stopped on purpose.
func (c *Connector) Get(ctx context.Context, resuming bool) (*nats.Conn, error) {
	if conn := c.conn.Load(); conn != nil && !conn.IsClosed() {
		return conn, nil
	}
	select {
	case c.dialing <- struct{}{}:
		defer func() { <-c.dialing }()
	case <-ctx.Done():
		return nil, ContextError(ctx)
	}
	conn := c.conn.Load() // Another call may have connected meanwhile.
	if !c.closed.Load() && (conn == nil || conn.IsClosed()) {
		fresh, err := c.connect(ctx, resuming)
		if err != nil {
			return nil, err
		}
		conn = fresh
		conn.SetClosedHandler(func(*nats.Conn) { c.noteLoss() })
		c.conn.Store(conn)
	}
	if c.closed.Load() {
		c.Close()
		return nil, protocol.Errorf(protocol.Unreachable, "the client is closed")
	}
	return conn, nil
}

// connect dials the broker, and starts one if there is none and that is allowed.
// When resuming, it first gives the broker time to come back.
func (c *Connector) connect(ctx context.Context, resuming bool) (*nats.Conn, error) {
	canStart := c.canStart()
	began := time.Now()
	var giveUp time.Time
	if resuming && canStart {
		giveUp = began.Add(successorWait)
	} else if resuming {
		giveUp = began.Add(ReturnWait)
	}
	for {
		conn, err := c.dial(ctx)
		if !errors.Is(err, ErrNotRunning) {
			return conn, err
		}
		if stop := c.readStopMark(); resuming && stop != NotStopped {
			if stop != HandedOver {
				return nil, c.stopped(stop)
			}
			// A service manager may be restarting it, and another broker would be in its way.
			canStart, giveUp = false, began.Add(ReturnWait)
		}
		if time.Now().After(giveUp) {
			break
		}
		if !Pause(ctx, 10*time.Millisecond) {
			return nil, ContextError(ctx)
		}
	}
	if canStart {
		conn, _, err := c.start(ctx)
		return conn, err
	}
	return nil, c.notRunning()
}

// Pause waits for d, and reports false if ctx ends first.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
