// Package mcp is the MCP server through which agents use relay.
package mcp

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/internal/report"
	"github.com/relay/relay/internal/version"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

// server serves one agent's process.
type server struct {
	host      *hosts.Host
	client    *client.Client
	transport *transport
	// keepAlive starts the one open request by which the broker knows that a container's agent is alive.
	keepAlive sync.Once

	mu sync.Mutex
	// agents holds the conversations that have called. A host with only one has it under "".
	agents map[string]*agent
}

// agent is one conversation.
type agent struct {
	*client.Client
	host *hosts.Host

	mu       sync.Mutex
	attached bool
	// lastResult is what the broker last said of it.
	lastResult hostevent.Result
	keepAlive  *sync.Once
	// unfinished holds the long messages of which it has had some pages.
	unfinished map[client.ID]*progress
}

// A call is one use of a tool.
type call struct {
	*agent
	*outcome
	ctx context.Context
	// subagent is set when a subagent makes the call, and oneShot and guest as in [hostevent.Result].
	subagent, oneShot, guest bool
	// used is how many bytes the result has already.
	used int
}

// room returns how many more bytes the result may have, before relay's closing lines.
func (c call) room() int { return c.host.ResultBytes - footerBytes - c.used }

// Serve speaks MCP until the input closes or ctx ends.
func Serve(ctx context.Context, host *hosts.Host, options client.Options, in io.ReadCloser, out io.WriteCloser) error {
	options.AgentOnly = true
	c, err := client.New(options)
	if err != nil {
		return err
	}
	defer func() { _ = c.Close() }()
	s := &server{host: host, client: c, transport: newTransport(in, out), agents: map[string]*agent{}}
	if !host.Shared && os.Getenv(hosts.CheckVariable) == "" {
		// The session exists from now on. A failure is reported by the first call of a tool.
		go func() { _, _ = s.agent("").attach(ctx, false) }()
	}
	mcp := sdk.NewServer(&sdk.Implementation{Name: "relay", Version: version.Version}, &sdk.ServerOptions{
		Instructions: instructions, Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	s.addTools(mcp)
	session, err := mcp.Connect(ctx, s.transport, nil)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = s.transport.Close() })()
	if err := session.Wait(); ctx.Err() == nil && !errors.Is(err, io.EOF) && !s.transport.ended.Load() {
		return err
	}
	return nil
}

func (s *server) agent(conversation string) *agent {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.agents[conversation] == nil {
		s.agents[conversation] = &agent{Client: s.client.Conversation(conversation), host: s.host, keepAlive: &s.keepAlive, unfinished: map[client.ID]*progress{}}
	}
	return s.agents[conversation]
}

// attach registers the agent, and returns what the broker says of it. It asks
// once, unless again is set or the answer may change from call to call.
func (a *agent) attach(ctx context.Context, again bool) (hostevent.Result, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.attached && !again && !a.host.CountsSubagents && (!a.lastResult.Boxed || !a.lastResult.OneShot) {
		return a.lastResult, nil
	}
	req := hostevent.Request{Host: a.host.Name, Event: hostevent.Attach, PID: a.host.NamedPID(), OneShot: a.host.UnderOneShot(false)}
	result, err := client.Do(ctx, a.Client, hostevent.Op, req)
	a.attached, a.lastResult = err == nil, result
	if result.Boxed && !result.Guest {
		// The broker cannot see into a container, and takes this open request for a sign of life.
		a.keepAlive.Do(func() {
			go func() { _, _ = a.AwaitBell(context.Background(), hostevent.BellRequest{Host: a.host.Name}) }()
		})
	}
	return result, err
}

// handle returns the SDK's handler for a tool.
func handle[Args any](s *server, tool func(call, Args) (string, error)) sdk.ToolHandler {
	return func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		conversation, subagent := "", false
		if s.host.Caller != nil {
			conversation, subagent = s.host.Caller(req.Params.Meta)
		}
		c := call{agent: s.agent(conversation), outcome: s.transport.outcome(req.Extra), ctx: ctx}
		if c.arguments == nil {
			c.arguments = req.Params.Arguments
		}
		args, err := decodeArguments[Args](c.arguments)
		if err != nil {
			return result("", withNote{err, nothingDone}), nil
		}
		for again := false; ; again = true {
			var text string
			status, err := c.attach(ctx, again)
			if err == nil {
				c.subagent, c.oneShot, c.guest = subagent || status.Subagent, status.OneShot, status.Guest
				text, err = tool(c, args)
			} else {
				err = withNote{err, nothingDone}
			}
			// A host may report the end of a conversation that then goes on.
			if again || !errors.Is(err, protocol.Unidentified) {
				return result(text, err), nil
			}
		}
	}
}

const nothingDone = "Nothing was sent or changed.\n"

// withNote is an error with lines that follow it in the result.
type withNote struct {
	error
	note string
}

func (e withNote) Unwrap() error { return e.error }

func result(text string, err error) *sdk.CallToolResult {
	if err != nil {
		e := *protocol.AsError(err)
		e.Message, e.Hint = envelope.Prefix(e.Message, 4500), envelope.Prefix(hintFor(&e), 500)
		text = envelope.Prefix(report.Describe(&e), 7000)
	}
	if noted, ok := errors.AsType[withNote](err); ok {
		text += "\n" + noted.note
	}
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, IsError: err != nil}
}

// wait returns how long a call may block, inside the host's own time-out.
func (c call) wait(seconds float64) (time.Duration, error) {
	if seconds < 0 {
		return 0, protocol.Errorf(protocol.Usage, "wait_seconds cannot be negative")
	}
	return time.Duration(min(seconds, c.host.MaxWait.Seconds()) * float64(time.Second)), nil
}
