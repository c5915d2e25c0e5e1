package broker

import (
	"net"
	"sync/atomic"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/listener"
	"github.com/relay/relay/broker/internal/sockets"
	"github.com/relay/relay/broker/internal/wire"
	"github.com/relay/relay/identity"
)

// The limits of one container.
const containerConnections, containerRequests = 64, 256

// accept serves the connections to the broker's own socket.
func (e *engine) accept() {
	for {
		select {
		case <-e.running.Done():
			return
		case conn := <-e.broker.listener.Arrivals():
			e.serveUser(conn)
		}
	}
}

func (e *engine) serveUser(conn *net.UnixConn) {
	who, err := identity.PeerOf(conn)
	if err != nil || !who.SameUser() {
		e.log.Warn().Err(err).Int("uid", who.UID).Msg("refused a connection from another user")
		listener.TurnAway(conn, listener.OtherUser)
		return
	}
	p := e.newPeer(conn, listener.Caller{PID: who.PID}, listener.MaxConnections)
	if p == nil {
		return
	}
	p.Open, p.MaxOpen = new(atomic.Int32), call.MaxOpen
	// The ancestors are read while the client is still shaking hands.
	p.Known.Go(func() { p.Conn.Ancestry = identity.Ancestry(who.PID) })
	e.bus.Serve(conn, p)
}

// serveContainer asks nothing of the peer: its uid and pid may be another system's.
func (e *engine) serveContainer(s *sockets.Socket, conn net.Conn) {
	p := e.newPeer(conn, listener.Caller{Container: uint64(s.Session)}, containerConnections)
	if p == nil {
		return
	}
	p.Conn.Fixed, p.Open, p.MaxOpen, p.OnRequest = s.Session, &s.Requests, containerRequests, s.ChargeRequest
	e.bus.Serve(conn, p)
}

// newPeer returns nil, and turns the connection away, if its caller has most already.
func (e *engine) newPeer(conn net.Conn, caller listener.Caller, most int) *wire.Peer {
	if !e.connections.Enter(caller, most) {
		listener.TurnAway(conn, listener.TooMany)
		return nil
	}
	p := &wire.Peer{Router: e.router}
	p.OnClose = func() {
		e.connections.Leave(caller)
		e.loop.Post(func(c *core.Core) { c.Callers.Disconnect(&p.Conn) })
	}
	return p
}
