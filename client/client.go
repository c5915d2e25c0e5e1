// Package client talks to a relay broker.
//
// A [Client] speaks for one session, which the broker works out from the
// connection: the agent that the program runs under, or else a shell session
// named for its worktree or by [Options.As]. It starts a broker when none runs,
// and carries its calls across a restart without sending anything twice.
//
// A refusal is an [*Error], whose code matches with errors.Is:
//
//	if errors.Is(err, protocol.InFlight) { ... }
//
// When a context ends, its call is withdrawn and consumes nothing. A passed
// deadline matches both protocol.Timeout and context.DeadlineExceeded.
package client

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"unicode/utf8"

	"github.com/relay/relay/client/internal/connection"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/hosts/markers"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/linking"
)

// The types that a caller meets most.
type (
	// Error is a refusal or failure, with a code and a hint.
	Error = protocol.Error
	// Message is a message as the caller sees it.
	Message = envelope.Message
	// ID names a message.
	ID = envelope.ID
	// Receipt says that a message is on disk, and what will happen to it.
	Receipt = protocol.Receipt
	// Session is a named mailbox.
	Session = protocol.Session
)

// Options say which broker to use, and as whom. The zero value is right for
// most programs.
type Options struct {
	// As names a shell's session. The default is RELAY_SESSION, and then the
	// worktree's name with "-shell". Under an agent it only labels what is sent.
	As string
	// Dir is the folder whose worktree the caller is in. The default is the working folder.
	Dir string
	// Home is the broker's folder. The default is RELAY_HOME, and then ~/.relay.
	Home string
	// Socket names the broker's socket outright, and then none is started. The
	// default, unless Home is given, is RELAY_SOCKET.
	Socket string
	// NoStart makes a missing broker an error instead of starting one.
	NoStart bool
	// Program is the relay program to start. The default is the one beside this
	// program, and then the one on PATH.
	Program string
	// AgentOnly refuses every call with protocol.Unidentified unless the caller is a
	// registered agent, so that an agent's tools never act as the owner.
	AgentOnly bool
	// Warn, if set, hears what a broker that this client started has to report, and of a list that is incomplete.
	Warn func(text string)
}

// Client is a connection to a broker. It is safe for concurrent use.
type Client struct {
	*shared
	caller protocol.Caller
	leases *leases
}

// shared is what the clients of one connection have in common. See [Client.Conversation].
type shared struct {
	connector *connection.Connector
	warn      func(text string)
	// lastCall is the number of the latest call.
	lastCall atomic.Uint64
	// agent is set if the broker's last answer was to an agent.
	agent atomic.Bool
	// worktree is the one in which the broker first found this program.
	worktree atomic.Uint64
}

// Close ends the connection, and with it every wait and lease.
func (s *shared) Close() error {
	s.connector.Close()
	return nil
}

// Socket returns the path of the broker's socket.
func (s *shared) Socket() string { return s.connector.Socket() }

// ErrNotRunning matches the error of a client that found no broker and may not start one.
var ErrNotRunning = connection.ErrNotRunning

// ErrStopped matches the error of a call that was under way when the owner stopped the broker or revoked the socket.
var ErrStopped error = connection.ErrStopped

// New returns a client that connects on its first call. Close it when done.
func New(options Options) (*Client, error) {
	connector, err := connection.New(connection.Options{
		Home: options.Home, Socket: options.Socket, Program: options.Program, NoStart: options.NoStart, Warn: options.Warn,
	})
	if err != nil {
		return nil, err
	}
	c := &Client{shared: &shared{connector: connector, warn: options.Warn}, leases: newLeases()}
	// The broker knows a repeated call by its process and number, and one process may have several clients.
	c.lastCall.Store(uint64(rand.Uint32()) << 16)
	agent := markers.Read()
	c.caller = protocol.Caller{
		As: options.As, AgentOnly: options.AgentOnly, Session: os.Getenv("RELAY_SESSION"),
		Marker: agent.Marker, Conversation: agent.Conversation, Subagent: agent.Subagent,
	}
	// A working folder that was removed leaves no Dir, which a named caller does not need.
	c.caller.Dir, _ = filepath.Abs(cmp.Or(options.Dir, "."))
	if !utf8.ValidString(c.caller.Dir) && options.Dir == "" {
		c.caller.Dir = fmt.Sprintf("/proc/%d/cwd", os.Getpid()) // JSON cannot carry such a path, and only Linux allows one.
	}
	return c, nil
}

// Connect is [New], and connects at once.
func Connect(ctx context.Context, options Options) (*Client, error) {
	c, err := New(options)
	if err != nil {
		return nil, err
	}
	if _, err := c.connector.Get(ctx, false); err != nil {
		return nil, err
	}
	return c, nil
}

// Conversation returns a client on the same connection that speaks for one of
// the conversations of an agent that hosts several.
func (c *Client) Conversation(id string) *Client {
	other := *c
	other.caller.Conversation, other.leases = id, newLeases()
	other.caller.Subagent = false
	return &other
}

// Join creates the caller's session if need be, and returns it. Others can
// send to a session only once it exists.
func (c *Client) Join(ctx context.Context) (Session, error) {
	return Do(ctx, c, protocol.OpJoin, protocol.None{})
}

// SetStatus sets the caller's status line, or with "" clears it.
func (c *Client) SetStatus(ctx context.Context, text string) (Session, error) {
	return Do(ctx, c, protocol.OpStatus, protocol.StatusRequest{Text: text})
}

// Sessions lists the sessions that the caller may see, those of linked machines last.
func (c *Client) Sessions(ctx context.Context) ([]Session, error) {
	return c.sessions(ctx, protocol.SessionsRequest{})
}

// Peers lists the other live sessions in the caller's repository.
func (c *Client) Peers(ctx context.Context) ([]Session, error) {
	return c.sessions(ctx, protocol.SessionsRequest{Peers: true})
}

func (c *Client) sessions(ctx context.Context, req protocol.SessionsRequest) (all []Session, err error) {
	for {
		page, err := Do(ctx, c, protocol.OpSessions, req)
		all, req.After = append(all, page.Sessions...), page.Next
		if err == nil && page.Next != 0 {
			continue
		}
		if page.Linked {
			err = c.eachMachine(ctx, func(m linking.Machine) { all = append(all, m.Sessions...) })
		}
		return all, err
	}
}

func (c *Client) eachMachine(ctx context.Context, visit func(linking.Machine)) error {
	for req := (linking.MachinesRequest{}); ; {
		page, err := Do(ctx, c, linking.OpMachines, req)
		if page.HubDown && req.After == "" && c.warn != nil {
			c.warn("the hub does not answer, so other machines are stale or missing")
		}
		for _, m := range page.Machines {
			visit(m)
		}
		req.After = page.Next
		if err != nil || page.Next == "" {
			return err
		}
	}
}

// Info describes the broker.
func (c *Client) Info(ctx context.Context) (protocol.Info, error) {
	return Do(ctx, c, protocol.OpInfo, protocol.None{})
}

// Audience says who may read what the caller prints: a model, if the broker's
// last answer was to an agent.
func (c *Client) Audience() envelope.Audience {
	if c.agent.Load() {
		return envelope.Model
	}
	return envelope.Person
}
