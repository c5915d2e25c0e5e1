package client

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	mathrand "math/rand/v2"
	"net"
	"os"
	"sync/atomic"
	"syscall"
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
	// returnWait is how long it waits for a broker that it may not start itself.
	returnWait = 10 * time.Second
)

// link keeps one connection to the broker, and makes another when it is lost.
type link struct {
	options Options
	// home is empty when the socket was named outright.
	home   home.Home
	socket string

	// dialing is a lock that a context can give up waiting for.
	dialing  chan struct{}
	conn     atomic.Pointer[nats.Conn]
	closed   atomic.Bool
	tokens   atomic.Uint64
	agent    atomic.Bool
	worktree atomic.Uint64
}

func newLink(options Options) (l *link, err error) {
	l = &link{options: options, socket: options.Socket, dialing: make(chan struct{}, 1)}
	// The broker knows a repeated call by its process and number, and one process may have several clients.
	l.tokens.Store(uint64(mathrand.Uint32()) << 16)
	if l.socket == "" && options.Home == "" {
		l.socket = os.Getenv("RELAY_SOCKET")
	}
	if l.socket == "" {
		l.home, err = home.Find(options.Home)
		l.socket = l.home.Socket()
	}
	return l, err
}

// Close ends the connection, and with it every wait and lease.
func (l *link) Close() error {
	l.closed.Store(true)
	if conn := l.conn.Load(); conn != nil {
		conn.Close()
	}
	return nil
}

// Socket returns the path of the broker's socket.
func (l *link) Socket() string { return l.socket }

// connection returns the open connection, or makes one. A call that is
// resuming does not start a broker that was stopped on purpose.
func (l *link) connection(ctx context.Context, resuming bool) (*nats.Conn, error) {
	if conn := l.conn.Load(); conn != nil && !conn.IsClosed() {
		return conn, nil
	}
	select {
	case l.dialing <- struct{}{}:
		defer func() { <-l.dialing }()
	case <-ctx.Done():
		return nil, contextError(ctx)
	}
	conn, err := l.conn.Load(), error(nil)
	if !l.closed.Load() && (conn == nil || conn.IsClosed()) {
		if conn, err = l.reach(ctx, resuming); err != nil {
			return nil, err
		}
		l.conn.Store(conn)
	}
	if l.closed.Load() {
		_ = l.Close()
		return nil, protocol.Errorf(protocol.Unreachable, "the client is closed")
	}
	return conn, nil
}

// errAbsent means that no broker is there, so that starting one would help.
var errAbsent = errors.New("no broker is running")

var errStopped = protocol.Errorf(protocol.Unreachable, "the broker was stopped").Hintf("no mail is lost, and the next command starts it again")

func (l *link) reach(ctx context.Context, resuming bool) (*nats.Conn, error) {
	canStart := l.home != "" && !l.options.NoStart
	began := time.Now()
	var giveUp time.Time
	if resuming && canStart {
		giveUp = began.Add(successorWait)
	} else if resuming {
		giveUp = began.Add(returnWait)
	}
	for {
		conn, err := l.dial(ctx)
		if !errors.Is(err, errAbsent) {
			return conn, err
		}
		if mark, err := os.ReadFile(home.StopMark(l.socket)); resuming && err == nil {
			if string(mark) != home.StoppedBySignal {
				return nil, errStopped
			}
			// A service manager may be restarting it, and another broker would be in its way.
			canStart, giveUp = false, began.Add(returnWait)
		}
		if time.Now().After(giveUp) {
			break
		}
		if !pause(ctx, 10*time.Millisecond) {
			return nil, contextError(ctx)
		}
	}
	if canStart {
		return l.start(ctx)
	}
	return nil, l.absent()
}

func (l *link) absent() error {
	e := protocol.Errorf(protocol.Unreachable, "no broker is running on %s", l.socket)
	if l.home == "" {
		return absentError{e.Hintf("RELAY_SOCKET names it, so none is started: start it or unset the variable; in a box, its socket may be revoked")}
	}
	return absentError{e.Hintf("run: relayctl restart")}
}

// ErrNotRunning matches the error of a client that found no broker and may not start one.
var ErrNotRunning = errAbsent

type absentError struct{ err *protocol.Error }

func (e absentError) Error() string   { return e.err.Message }
func (e absentError) Unwrap() []error { return []error{e.err, errAbsent} }

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// dial connects once, and tells apart the reasons for which it cannot.
func (l *link) dial(ctx context.Context) (*nats.Conn, error) {
	if l.home != "" {
		if err := l.home.CheckSocketFolder(); err != nil {
			return nil, err
		}
	}
	socket, err := new(net.Dialer).DialContext(ctx, "unix", l.socket)
	for errors.Is(err, syscall.EAGAIN) && pause(ctx, 5*time.Millisecond) { // Its backlog is full.
		socket, err = new(net.Dialer).DialContext(ctx, "unix", l.socket)
	}
	var conn *nats.Conn
	if err == nil {
		conn, err = handshake(ctx, socket)
	}
	var late net.Error
	switch {
	case err == nil:
		return conn, nil
	case ctx.Err() != nil:
		return nil, contextError(ctx)
	case errors.Is(err, fs.ErrPermission):
		return nil, protocol.Errorf(protocol.Unreachable, "connecting to %s is not permitted", l.socket).
			Hintf("this is likely an agent's sandbox, which blocks Unix sockets: use the relay_* MCP tools, or run the command outside the sandbox")
	case isNATSError(err, "authorization"):
		return nil, protocol.Errorf(protocol.Unreachable, "the broker on %s belongs to another user", l.socket).Hintf("use a RELAY_HOME of your own")
	case isNATSError(err, "maximum connections"):
		return nil, protocol.Errorf(protocol.Limit, "the broker has too many connections").Hintf("close some clients")
	case errors.As(err, &late) && late.Timeout():
		return nil, protocol.Errorf(protocol.Unreachable, "the broker on %s does not answer", l.socket).
			Hintf("it may be suspended; the last \"starting\" line of its relay.log has its pid")
	case socket != nil, errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ENOTSOCK):
		return nil, errAbsent
	}
	return nil, protocol.Errorf(protocol.Unreachable, "cannot reach the broker: %v", err).Hintf("check RELAY_HOME and RELAY_SOCKET")
}

type dialed struct{ socket net.Conn }

func (d dialed) Dial(string, string) (net.Conn, error) { return d.socket, nil }

func handshake(ctx context.Context, socket net.Conn) (*nats.Conn, error) {
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	// Only this connection may hear the inbox that has its name.
	name := rand.Text()
	conn, err := nats.Options{
		Url: "nats://relay", CustomDialer: dialed{socket}, SkipHostLookup: true, NoRandomize: true,
		Name: name, InboxPrefix: "_INBOX." + name, Timeout: handshakeWait, NoCallbacksAfterClientClose: true,
		AsyncErrorCB: func(*nats.Conn, *nats.Subscription, error) {},
	}.Connect()
	if err != nil {
		_ = socket.Close()
	}
	return conn, err
}
