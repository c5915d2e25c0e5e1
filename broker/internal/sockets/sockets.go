// Package sockets keeps the containers' own sockets open, and limits what comes through each.
package sockets

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/container"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/facts"
	"github.com/relay/relay/broker/internal/listener"
	"github.com/relay/relay/broker/internal/loop"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/protocol"
)

// A container earns tokens each second, and can save as many. A read from its
// socket, of up to 16 KiB, costs one, and a request or a connection costs more.
const tokens, cost = 1000, 4

// Options say what the sockets work with.
type Options struct {
	Facts *facts.Finder
	Ops   *core.Ops
	// Home and MainSocket are the broker's own, which no container may get.
	Home       home.Home
	MainSocket string
	// Serve takes each new connection.
	Serve func(*Socket, net.Conn)
}

// Sockets are the open sockets. It is safe for concurrent use.
type Sockets struct {
	options Options
	running context.Context
	any     atomic.Bool

	// mu is held while a socket changes.
	mu   sync.Mutex
	open map[record.SessionID]*Socket
}

// Socket is one on which every caller is the same agent.
type Socket struct {
	Session record.SessionID
	// Requests counts those that are open, on all of its connections.
	Requests atomic.Int32

	listener *listener.Listener
	// ctx ends when the socket is closed.
	ctx    context.Context
	cancel context.CancelFunc
	budget *rate.Limiter
}

// ChargeRequest counts a request against the socket's budget.
func (s *Socket) ChargeRequest() { s.budget.ReserveN(time.Now(), cost) }

// throttled is a connection that is read more slowly when its socket is over budget, so nothing is refused or lost.
type throttled struct {
	net.Conn
	socket *Socket
	// unhook keeps the end of the socket from closing it once more.
	unhook func() bool
}

func (t throttled) Read(p []byte) (int, error) {
	if err := t.socket.budget.Wait(t.socket.ctx); err != nil {
		return 0, err
	}
	return t.Conn.Read(p)
}

func (t throttled) Close() error {
	t.unhook()
	return t.Conn.Close()
}

// New returns the sockets, none of them open yet. They last until running ends.
func New(running context.Context, options Options) *Sockets {
	return &Sockets{options: options, running: running, open: map[record.SessionID]*Socket{}}
}

func (ss *Sockets) add(id record.SessionID, l *listener.Listener) {
	s := &Socket{Session: id, listener: l, budget: rate.NewLimiter(tokens, tokens)}
	s.ctx, s.cancel = context.WithCancel(ss.running)
	ss.drop(id)
	ss.open[id] = s
	go func() {
		for s.budget.WaitN(s.ctx, cost) == nil {
			select {
			case conn := <-l.Arrivals():
				unhook := context.AfterFunc(s.ctx, func() {
					if ss.running.Err() == nil { // A broker that is stopping sends its last answers first.
						_ = conn.Close()
					}
				})
				ss.options.Serve(s, throttled{conn, s, unhook})
			case <-s.ctx.Done():
			}
		}
	}()
}

func (ss *Sockets) drop(id record.SessionID) {
	if s := ss.open[id]; s != nil {
		s.listener.Close()
		s.cancel()
		delete(ss.open, id)
	}
}

// Close closes every socket.
func (ss *Sockets) Close() {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for id := range ss.open {
		ss.drop(id)
	}
}

func (ss *Sockets) stored() ([]container.Socket, error) {
	return loop.Query(ss.options.Facts.Loop, func(c *core.Core) []container.Socket { return c.Containers.Sockets() })
}

// Reopen listens again on each socket that is missing, and closes any that other users could reach. It returns the trouble that it met.
func (ss *Sockets) Reopen() (trouble []string) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	stored, _ := ss.stored() // Without the store, there is nothing to serve.
	for _, s := range stored {
		if err := ss.reopen(s); err != nil {
			trouble = append(trouble, "the socket of "+s.Name+": "+err.Error())
		}
	}
	ss.any.Store(len(stored) > 0)
	return trouble
}

func (ss *Sockets) reopen(stored container.Socket) error {
	if err := checkPrivate(filepath.Dir(stored.Path)); err != nil {
		ss.drop(stored.Session)
		return err
	}
	if s := ss.open[stored.Session]; s != nil {
		return s.listener.Restore()
	}
	l, err := listener.Open(stored.Path, 0o666)
	if err == nil {
		ss.add(stored.Session, l)
	}
	return err
}

// Keep puts back the sockets that a cleaner removes, until the broker stops.
func (ss *Sockets) Keep() {
	for tick := time.Tick(2 * time.Second); ; {
		select {
		case <-ss.running.Done():
			return
		case <-tick:
			if ss.any.Load() {
				ss.Reopen() // doctor tells of any trouble.
			}
		}
	}
}

// Change serves the operation socket.
func (ss *Sockets) Change(c *call.Call, req protocol.SocketRequest) (none protocol.Session, err error) {
	old, err := facts.Decide(ss.options.Facts, ss.options.Ops.CheckSocket, c, req)
	if err != nil {
		return none, err
	}
	ss.mu.Lock()
	defer ss.mu.Unlock()
	req.Path = filepath.Clean(req.Path)
	var l *listener.Listener
	if !req.Remove && (old.Path != req.Path || ss.open[old.Session] == nil) {
		if l, err = ss.listen(req.Path, old.Session); err != nil {
			return none, err
		}
	}
	changed, err := facts.Decide(ss.options.Facts, ss.options.Ops.SetSocket, c, req)
	switch {
	case err != nil && l != nil:
		l.Close()
	case err != nil:
	case req.Remove:
		markRevoked(old.Path)
		ss.drop(changed.Session)
	case l != nil:
		_ = os.Remove(home.StopMark(req.Path))
		ss.add(changed.Session, l)
		ss.any.Store(true)
	}
	return changed.View, err
}
