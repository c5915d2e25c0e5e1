// Package call describes a request as the rules get it: its connection, the
// facts from outside that deciding it takes, and the session that it speaks for.
//
// It stores nothing, but has the directory create a shell's session on first use.
package call

import (
	"slices"
	"strconv"

	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// MaxOpen bounds the requests that one connection may have open, and the waits of one session.
const MaxOpen = 1024

// Conn is a client's connection. Waits and leases end with it.
type Conn struct {
	// Ancestry is the peer's process and then its ancestors.
	Ancestry []identity.Process
	// Fixed is set instead if the connection speaks for that session, whoever is at its other end.
	Fixed record.SessionID

	closed bool
	// abandoned holds the latest tokens given up, since that news can overtake its call.
	abandoned []uint64
}

// Process returns the peer's process, or zero if that cannot be seen.
func (c *Conn) Process() identity.Process {
	if len(c.Ancestry) == 0 {
		return identity.Process{}
	}
	return c.Ancestry[0]
}

// Call is one request.
type Call struct {
	Conn *Conn
	// Token names the call on its connection.
	Token uint64
	protocol.Caller
	Facts
	// Agent is set once the caller has been found to be one.
	Agent bool
}

// Internal returns a call that no client made.
func Internal() *Call { return &Call{Conn: &Conn{}} }

// Dead reports whether nobody waits for the call's answer any more.
func (c *Call) Dead() bool {
	return c.Conn.closed || c.Token != 0 && slices.Contains(c.Conn.abandoned, c.Token)
}

// ErrAbandoned ends a call that is Dead.
var ErrAbandoned = protocol.Errorf(protocol.Cancelled, "the request was abandoned")

// OwnKey makes a request's retry key that of one session. An empty key stays empty.
func OwnKey(x *directory.Session, key string) (string, error) {
	if len(key) > protocol.MaxKeyBytes {
		return "", protocol.Errorf(protocol.Usage, "a key has at most %d bytes", protocol.MaxKeyBytes)
	}
	if key == "" {
		return "", nil
	}
	return strconv.FormatUint(uint64(x.ID), 36) + " " + key, nil
}
