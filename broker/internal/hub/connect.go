// Package hub talks to the NATS server or cluster through which machines are linked.
//
// One work queue carries packets on relay.mail.TO.FROM, and one stream keeps the
// latest listing of each machine on relay.state.NAME. The hub's permissions tie
// those subjects to credentials, which is what authenticates a machine's name.
package hub

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/linking"
)

const (
	mailStream, stateStream   = "RELAY_MAIL", "RELAY_MACHINES"
	mailSubject, stateSubject = "relay.mail.", "relay.state."
	// patience is how long the hub may take over one request, and pause the time before the next try.
	patience = 3 * time.Second
	pause    = 250 * time.Millisecond
	// keepFor is how long the hub keeps mail that nobody fetches, and a machine that is silent.
	keepFor = 30 * 24 * time.Hour
)

// Settings are a link's, as they are stored.
type Settings struct {
	linking.Hub `json:",embed"`
	Machine     string `json:"machine"`
	// Instance tells this broker from another that takes the same name.
	Instance string `json:"instance"`
	// TLSFirst is set if the hub wanted the TLS handshake before its greeting.
	TLSFirst bool `json:"tls_first,omitzero"`
}

// Conn is a connection to a hub. It reconnects for as long as it is open.
type Conn struct {
	Settings
	nats *nats.Conn
	js   jetstream.JetStream
	// said is the hub's latest complaint, which explains a request that gets no answer.
	said   atomic.Pointer[error]
	closed chan struct{}
}

// plainDialer keeps a link without TLS on this machine, whatever servers the hub advertises.
type plainDialer struct{}

func (plainDialer) Dial(network, address string) (net.Conn, error) {
	if host, _, _ := net.SplitHostPort(address); !loopback(host) {
		return nil, fmt.Errorf("%s is not on this machine, so the link needs TLS", host)
	}
	return net.DialTimeout(network, address, patience)
}

// Connect connects to the hub, and checks its version. It gives up when ctx ends.
func Connect(ctx context.Context, s Settings) (*Conn, error) {
	type result struct {
		conn *Conn
		err  error
	}
	done := make(chan result)
	go func() { // nats.Connect takes no context.
		conn, err := connectEitherWay(s)
		select {
		case done <- result{conn, err}:
		case <-ctx.Done():
			if err == nil {
				conn.Close()
			}
		}
	}()
	select {
	case r := <-done:
		return r.conn, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// connectEitherWay tries both orders in which a server may want its greeting and the TLS
// handshake, beginning with the one in s. The connection's settings have the one that worked.
func connectEitherWay(s Settings) (*Conn, error) {
	_, secure, err := servers(s.URL)
	if err != nil {
		return nil, err
	}
	c := &Conn{Settings: s}
	err = c.dial(secure)
	if err != nil && secure && !errors.Is(err, nats.ErrAuthorization) {
		other := &Conn{Settings: s}
		other.TLSFirst = !s.TLSFirst
		if otherErr := other.dial(secure); otherErr == nil || mayBeWrongOrder(err) && !mayBeWrongOrder(otherErr) {
			c, err = other, otherErr
		}
	}
	if err != nil {
		return nil, c.explain(err)
	}
	if err := c.checkVersion(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// mayBeWrongOrder reports whether err is what a client gets when it and the server disagree on who speaks first.
func mayBeWrongOrder(err error) bool {
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return notTLS || errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded)
}

// checkVersion refuses a server from before 2.10, which does not tell its time, so that no listing would ever go stale.
func (c *Conn) checkVersion() error {
	var major, minor int
	version := c.nats.ConnectedServerVersion()
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err == nil && (major < 2 || major == 2 && minor < 10) {
		return protocol.Errorf(protocol.Unreachable, "the hub at %s runs nats-server %.32q, and relay needs 2.10 or later", c.Shown(), version).Hintf("upgrade the hub")
	}
	return nil
}

func (c *Conn) dial(secure bool) (err error) {
	hear := func(_ *nats.Conn, err error) {
		if err != nil {
			c.said.Store(&err)
		}
	}
	c.closed = make(chan struct{})
	options := []nats.Option{
		nats.ClosedHandler(func(*nats.Conn) { close(c.closed) }),
		nats.Name("relay " + c.Machine), nats.CustomInboxPrefix("_INBOX_" + c.Machine), nats.Timeout(patience), nats.PingInterval(5 * time.Second),
		nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectWait(pause), nats.ReconnectBufSize(-1),
		nats.ReconnectErrHandler(hear), nats.DisconnectErrHandler(hear), nats.ReconnectHandler(func(*nats.Conn) { c.said.Store(nil) }),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) { hear(conn, err) }),
	}
	add := func(wanted bool, option nats.Option) {
		if wanted {
			options = append(options, option)
		}
	}
	add(secure, nats.Secure())
	add(secure && c.TLSFirst, nats.TLSHandshakeFirst())
	add(!secure, nats.SetCustomDialer(plainDialer{}))
	add(c.Creds != "", nats.UserCredentials(c.Creds))
	add(c.CA != "", nats.RootCAs(c.CA))
	add(c.Cert != "" || c.Key != "", nats.ClientCert(c.Cert, c.Key))
	if c.NKey != "" {
		option, err := nats.NkeyOptionFromSeed(c.NKey)
		if err != nil {
			return err
		}
		options = append(options, option)
	}
	if c.nats, err = nats.Connect(c.URL, options...); err != nil {
		return err
	}
	c.js, err = jetstream.New(c.nats)
	return err
}

// Close ends the connection.
func (c *Conn) Close() { c.nats.Close() }

// Closed is closed once the connection will not come back. That follows Close, and also most errors that a hub sends.
func (c *Conn) Closed() <-chan struct{} { return c.closed }

// Connected reports whether a server of the hub is there.
func (c *Conn) Connected() bool { return c.nats.IsConnected() }

// explain gives an error its code and hint, and prefers the hub's complaint to a bare time-out.
func (c *Conn) explain(err error) error {
	if err == nil {
		return nil
	}
	if said := c.said.Load(); said != nil && (errors.Is(err, context.DeadlineExceeded) || c.nats != nil && !c.Connected()) {
		err = *said
	}
	e := protocol.Errorf(protocol.Unreachable, "the hub at %s: %s", c.Shown(), strings.TrimPrefix(err.Error(), "nats: "))
	switch {
	case strings.Contains(e.Message, "STREAM.CREATE"):
		return e.Hintf("its streams are missing: run relayctl link URL --setup once, as the hub's administrator")
	case errors.Is(err, nats.ErrPermissionViolation):
		return e.Hintf("these credentials are not those of the machine %s", c.Machine)
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, jetstream.ErrJetStreamNotEnabled):
		return e.Hintf("it needs JetStream, and in a cluster most of its servers")
	case lacksRoom(err), hasCode(err, codeNoTier):
		return e.Hintf("give its JetStream account more storage")
	case hasCode(err, codeNoServers):
		return e.Hintf("a cluster needs three running servers with JetStream")
	}
	return e.Hintf("check that it runs, and the URL, credentials and certificates")
}

// Pause waits before another try, and reports whether ctx still lasts.
func Pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
