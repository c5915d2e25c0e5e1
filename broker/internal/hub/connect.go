// Package hub talks to the NATS server or cluster through which machines are linked.
//
// One work queue carries packets on relay.mail.TO.FROM, and one stream keeps the
// latest listing of each machine on relay.state.NAME. The hub's permissions tie
// those subjects to credentials, which is what vouches for a machine's name.
package hub

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/relay/relay/protocol"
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
	protocol.Hub `json:",embed"`
	Machine      string `json:"machine"`
	// Instance tells this broker from another that takes the same name.
	Instance string `json:"instance"`
}

// Conn is a connection to a hub. It reconnects for as long as it is open.
type Conn struct {
	Settings
	nats *nats.Conn
	js   jetstream.JetStream
	// said is the hub's latest complaint, which explains a request that gets no answer.
	said atomic.Pointer[error]
}

func loopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// servers returns the URLs without their secrets, and whether they ask for TLS.
func servers(list string) (shown []string, secure bool, err error) {
	for text := range strings.SplitSeq(list, ",") {
		u, err := url.Parse(strings.TrimSpace(text))
		switch {
		case err != nil || u.Hostname() == "" || u.Scheme != "nats" && u.Scheme != "tls":
			return nil, false, protocol.Errorf(protocol.Usage, "the hub's URL is not valid").Hintf("write it as tls://HOST:4222, or on this machine nats://127.0.0.1:4222")
		case u.Scheme == "nats" && !loopback(u.Hostname()):
			return nil, false, protocol.Errorf(protocol.Usage, "%s is not on this machine, so the link needs TLS", u.Hostname()).Hintf("write the URL as tls://%s", u.Host)
		}
		shown, secure = append(shown, u.Scheme+"://"+u.Host), secure || u.Scheme == "tls"
	}
	return shown, secure, nil
}

// Shown returns the hub's URL without its secrets.
func (s Settings) Shown() string {
	shown, _, _ := servers(s.URL)
	return strings.Join(shown, ",")
}

// plainDialer keeps a link without TLS on this machine, whatever servers the hub advertises.
type plainDialer struct{}

func (plainDialer) Dial(network, address string) (net.Conn, error) {
	if host, _, _ := net.SplitHostPort(address); !loopback(host) {
		return nil, fmt.Errorf("%s is not on this machine, so the link needs TLS", host)
	}
	return net.DialTimeout(network, address, patience)
}

// Connect connects to the hub. If patient, a hub that is down is no error.
func Connect(s Settings, patient bool) (*Conn, error) {
	_, secure, err := servers(s.URL)
	if err != nil {
		return nil, err
	}
	c := &Conn{Settings: s}
	hear := func(_ *nats.Conn, err error) {
		if err != nil {
			c.said.Store(&err)
		}
	}
	options := []nats.Option{
		nats.Name("relay " + s.Machine), nats.CustomInboxPrefix("_INBOX_" + s.Machine), nats.Timeout(patience), nats.PingInterval(5 * time.Second),
		nats.RetryOnFailedConnect(patient), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectWait(pause), nats.ReconnectBufSize(-1),
		nats.ReconnectErrHandler(hear), nats.DisconnectErrHandler(hear), nats.ReconnectHandler(func(*nats.Conn) { c.said.Store(nil) }),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) { hear(conn, err) }),
	}
	add := func(wanted bool, option nats.Option) {
		if wanted {
			options = append(options, option)
		}
	}
	add(secure, nats.Secure())
	add(!secure, nats.SetCustomDialer(plainDialer{}))
	add(s.Creds != "", nats.UserCredentials(s.Creds))
	add(s.CA != "", nats.RootCAs(s.CA))
	add(s.Cert != "" || s.Key != "", nats.ClientCert(s.Cert, s.Key))
	if s.NKey != "" {
		option, err := nats.NkeyOptionFromSeed(s.NKey)
		if add(err == nil, option); err != nil {
			return nil, c.explain(err)
		}
	}
	if c.nats, err = nats.Connect(s.URL, options...); err != nil {
		return nil, c.explain(err)
	}
	c.js, err = jetstream.New(c.nats)
	return c, err
}

// Close ends the connection.
func (c *Conn) Close() { c.nats.Close() }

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
	}
	return e.Hintf("check that it runs, and the URL, credentials and certificates")
}

// Setup makes the streams unless they are there. In a cluster, each has three replicas.
func (c *Conn) Setup(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	if _, err := c.js.Stream(ctx, stateStream); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return c.explain(err)
	}
	for _, config := range []jetstream.StreamConfig{
		{
			Name: mailStream, Subjects: []string{mailSubject + "*.*"}, Retention: jetstream.WorkQueuePolicy,
			MaxMsgsPerSubject: 100_000, Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
		},
		// Direct reads stay off: they would let a machine aim its own bytes at any subject, as a reply.
		{Name: stateStream, Subjects: []string{stateSubject + "*"}, MaxMsgsPerSubject: 1},
	} {
		if config.MaxAge = keepFor; c.nats.ConnectedClusterName() != "" {
			config.Replicas = 3
		}
		if _, err := c.js.CreateStream(ctx, config); err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return c.explain(err)
		}
	}
	return nil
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
