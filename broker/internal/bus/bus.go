// Package bus runs the embedded NATS server, and joins connections from Unix
// sockets to it. It opens no port.
//
// Clients and the broker live in separate accounts. A client may publish only
// requests, and hear only its own inbox. The server stamps each request with
// its connection's id as it crosses accounts. Clients may send no headers, since
// a malformed one could hide that stamp behind a forged one.
package bus

import (
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/relay/relay/protocol"
)

const (
	requests = "relay.>"
	// answerWithin is how long the server keeps the way back for an answer. The
	// broker answers every request, if only when its connection ends, so a wait
	// needs no limit here.
	answerWithin = 20 * 365 * 24 * time.Hour
)

// Handler serves one connection.
type Handler interface {
	// Request must not block, and must call answer exactly once.
	Request(subject string, body []byte, answer func([]byte))
	Close()
}

// Bus is a running NATS server.
type Bus struct {
	server          *server.Server
	log             *logger
	broker, clients *server.Account
	// secret is how the broker's own connections prove themselves.
	secret string
	own    []*nats.Conn

	mu      sync.Mutex
	conns   map[uint64]*clientConn
	inboxes map[string]bool
	bridges sync.WaitGroup
}

// Start starts the server, as yet without JetStream.
func Start(log zerolog.Logger) (*Bus, error) {
	b := &Bus{log: newLogger(log), secret: rand.Text(), conns: map[uint64]*clientConn{}, inboxes: map[string]bool{}}
	var err error
	b.server, err = server.NewServer(&server.Options{
		ServerName: "relay", DontListen: true, NoSigs: true, CustomClientAuthentication: authenticator{b},
		MaxSubs: 64, MaxPayload: protocol.MaxPayload, MaxPending: 4 * protocol.MaxPayload,
		NoFastProducerStall: true, AuthTimeout: 30, SyncAlways: true, DisableJetStreamBanner: true,
		// A Unix socket closes when its peer dies, so pings would find only a
		// client that is stopped or that is a script, and neither deserves it.
		PingInterval: answerWithin, DisableShortFirstPing: true,
	})
	if err != nil {
		return nil, err
	}
	b.server.SetLogger(b.log, false, false)
	b.server.Start()
	if err := b.serve(); err != nil {
		b.Close()
		return nil, fmt.Errorf("starting NATS: %w", err)
	}
	return b, nil
}

func (b *Bus) serve() (err error) {
	if b.broker, err = b.server.RegisterAccount("broker"); err != nil {
		return err
	}
	b.clients = b.server.GlobalAccount() // In any other, the server would announce each connection.
	err = errors.Join(
		b.broker.AddServiceExport(requests, []*server.Account{b.clients}),
		b.broker.SetServiceExportResponseThreshold(requests, answerWithin),
		b.clients.AddServiceImport(b.broker, requests, requests),
		b.clients.SetServiceImportSharing(b.broker, requests, true),
	)
	if err != nil {
		return err
	}
	conn, err := b.connect()
	if err != nil {
		return err
	}
	if _, err := conn.Subscribe(requests, b.dispatch); err != nil {
		return err
	}
	return conn.Flush()
}

func (b *Bus) connect() (*nats.Conn, error) {
	conn, err := nats.Connect("", nats.InProcessServer(b.server), nats.Token(b.secret), nats.NoReconnect(),
		nats.Timeout(time.Minute), nats.PingInterval(answerWithin), nats.NoCallbacksAfterClientClose())
	if err == nil {
		b.own = append(b.own, conn)
	}
	return conn, err
}

func (b *Bus) dispatch(m *nats.Msg) {
	if m.Reply == "" {
		return // With no way to answer, nothing is accepted.
	}
	answer := func(body []byte) { _ = m.Respond(body) } // It fails only as the bus closes.
	var stamp struct {
		ID uint64 `json:"id"`
	}
	var from *clientConn
	if json.Unmarshal([]byte(m.Header.Get(server.ClientInfoHdr)), &stamp) == nil {
		b.mu.Lock()
		from = b.conns[stamp.ID]
		b.mu.Unlock()
	}
	if from == nil {
		body, _ := protocol.Response[protocol.None]{Error: protocol.Errorf(protocol.Forbidden, "the request's connection cannot be told")}.Encode()
		answer(body)
		return
	}
	from.handler.Request(m.Subject, m.Data, answer)
}

// JetStream starts JetStream on dir. The context ends if it fails to write.
func (b *Bus) JetStream(dir string) (js jetstream.JetStream, alive context.Context, err error) {
	// The default quota is a share of the free disk, which would keep a store
	// from opening on a disk that is nearly full.
	// Records are synced by the server's SyncAlways. The one here would only sync
	// the folders above the streams, which the caller does when it needs them.
	config := &server.JetStreamConfig{StoreDir: dir, MaxStore: 1 << 50, MaxMemory: 1}
	if err := errors.Join(b.server.EnableJetStream(config), b.broker.EnableJetStream(nil, nil)); err != nil {
		return nil, nil, err
	}
	conn, err := b.connect()
	if err != nil {
		return nil, nil, err
	}
	js, err = jetstream.New(conn)
	return js, b.log.watch(), err
}

// Close sends the answers already given, and then ends every connection.
func (b *Bus) Close() {
	for _, conn := range b.own {
		_ = conn.FlushTimeout(time.Second)
	}
	b.mu.Lock()
	for _, client := range b.conns {
		client.hurry()
	}
	b.mu.Unlock()
	b.server.Shutdown()
	for _, conn := range b.own {
		conn.Close()
	}
	b.server.WaitForShutdown()
	b.bridges.Wait()
}

// authenticator lets in the broker by its secret, and a client by its connection's id.
type authenticator struct{ *Bus }

func (a authenticator) Check(c server.ClientAuthentication) bool {
	a.mu.Lock()
	client, name := a.conns[c.GetID()], c.GetOpts().Name
	named := client != nil && !c.GetOpts().Headers && client.inbox == "" && name != "" && len(name) <= 128 && !a.inboxes[name] &&
		!strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || strings.ContainsRune(".*>", r) })
	if named {
		client.inbox, a.inboxes[name] = name, true
	}
	a.mu.Unlock()
	switch {
	case client == nil && c.GetOpts().Token == a.secret:
		c.RegisterUser(&server.User{Account: a.broker})
	case named:
		c.RegisterUser(&server.User{Account: a.clients, Permissions: &server.Permissions{
			Publish:   &server.SubjectPermission{Allow: []string{requests}},
			Subscribe: &server.SubjectPermission{Allow: []string{"_INBOX." + name + ".>"}},
		}})
	default:
		return false
	}
	return true
}
