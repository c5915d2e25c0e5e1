package wire

import (
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/internal/version"
	"github.com/relay/relay/protocol"
)

// Peer is a client's connection. Each of its requests has a goroutine, which
// does the slow work before and after the loop decides. It implements bus.Handler.
type Peer struct {
	Router *Router
	Conn   call.Conn
	// Known is done once Conn has its ancestry.
	Known sync.WaitGroup
	// Open counts the requests that are, of which there may be MaxOpen. Several peers may share it.
	Open    *atomic.Int32
	MaxOpen int32
	// OnRequest, if set, is called for each request, and OnClose at the end.
	OnRequest, OnClose func()
}

// Close implements bus.Handler.
func (p *Peer) Close() { p.OnClose() }

// Request implements bus.Handler.
func (p *Peer) Request(subject string, body []byte, answer func([]byte)) {
	if p.OnRequest != nil {
		p.OnRequest()
	}
	op, current := strings.CutPrefix(subject, protocol.Prefix)
	switch route := p.Router.routes[op]; {
	case !current && strings.HasPrefix(subject, "relay.v"):
		answer(refusal(&p.Conn, protocol.Errorf(protocol.VersionMismatch, "this broker (relay %s) speaks %s* only", version.Version, protocol.Prefix).
			Hintf("run: relayctl restart")))
	case route == nil:
		answer(refusal(&p.Conn, unrecognized("there is no operation %q", op)))
	case p.Open.Load() >= p.MaxOpen && op != string(protocol.OpAbandon):
		answer(refusal(&p.Conn, protocol.Errorf(protocol.Limit, "this caller already has %d requests open", p.MaxOpen).Hintf("wait for some to end")))
	default:
		p.Open.Add(1)
		p.Router.Pool.Run(func() {
			reply := p.serve(route, body)
			p.Open.Add(-1)
			if reply != nil {
				answer(reply)
			}
		})
	}
}

func (p *Peer) serve(route func(*call.Conn, []byte) []byte, body []byte) (reply []byte) {
	defer func() {
		if r := recover(); r != nil {
			p.Router.Log.Error().Bytes("stack", debug.Stack()).Msgf("panic: %v", r)
			reply = refusal(&p.Conn, protocol.Errorf(protocol.Internal, "the broker hit a bug").Hintf("relay.log in its home has the details"))
		}
	}()
	p.Known.Wait()
	return route(&p.Conn, body)
}
