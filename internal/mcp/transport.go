package mcp

import (
	"bufio"
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// An outcome tells a tool whether its result reached the host. Only then may a
// message count as delivered.
type outcome struct {
	extra     *sdk.RequestExtra
	cancelled atomic.Bool
	// afterWrite is set by the tool, and runs after the result has been written or dropped.
	afterWrite func(written bool)
}

// transport is the SDK's, with an outcome for each call of a tool.
type transport struct {
	sdk.Connection
	stdio sdk.IOTransport
	out   *output
	// ended is set once the input has closed.
	ended atomic.Bool

	mu      sync.Mutex
	byID    map[jsonrpc.ID]*outcome
	byExtra map[*sdk.RequestExtra]*outcome
}

func newTransport(in io.ReadCloser, out io.WriteCloser) *transport {
	t := &transport{out: &output{WriteCloser: out}, byID: map[jsonrpc.ID]*outcome{}, byExtra: map[*sdk.RequestExtra]*outcome{}}
	lines := &jsonLines{Closer: in, in: bufio.NewReader(in), out: t.out}
	t.stdio = sdk.IOTransport{Reader: lines, Writer: t.out, MaxLineLength: -1} // jsonLines has the limit.
	return t
}

// Connect implements sdk.Transport.
func (t *transport) Connect(ctx context.Context) (_ sdk.Connection, err error) {
	t.Connection, err = t.stdio.Connect(ctx)
	return t, err
}

// Read implements sdk.Connection.
func (t *transport) Read(ctx context.Context) (jsonrpc.Message, error) {
	msg, err := t.Connection.Read(ctx)
	for err != nil && ctx.Err() == nil && !errors.Is(err, errInput) && !errors.Is(err, io.EOF) {
		t.out.refuse(jsonrpc.CodeInvalidRequest, "the line is not a JSON-RPC 2.0 message")
		msg, err = t.Connection.Read(ctx)
	}
	t.ended.Store(errors.Is(err, io.EOF))
	req, ok := msg.(*jsonrpc.Request)
	if !ok {
		return msg, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch req.Method {
	case "tools/call":
		if req.IsCall() && t.byID[req.ID] == nil {
			r := &outcome{extra: &sdk.RequestExtra{}}
			req.Extra, t.byID[req.ID], t.byExtra[r.extra] = r.extra, r, r
		}
	case "notifications/cancelled":
		var params sdk.CancelledParams
		_ = json.Unmarshal(req.Params, &params) // The SDK reports a bad one.
		if id, _ := jsonrpc.MakeID(params.RequestID); t.byID[id] != nil {
			t.byID[id].cancelled.Store(true)
		}
	}
	return msg, err
}

func (t *transport) outcome(extra *sdk.RequestExtra) *outcome {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.byExtra[extra]; r != nil {
		return r
	}
	return &outcome{}
}

// Write implements sdk.Connection.
func (t *transport) Write(ctx context.Context, msg jsonrpc.Message) error {
	r := &outcome{}
	if response, ok := msg.(*jsonrpc.Response); ok {
		t.mu.Lock()
		if found := t.byID[response.ID]; found != nil {
			r = found
			delete(t.byID, response.ID)
			delete(t.byExtra, r.extra)
		}
		t.mu.Unlock()
	}
	err := t.Connection.Write(ctx, msg)
	if r.afterWrite != nil {
		r.afterWrite(err == nil && !r.cancelled.Load())
	}
	return err
}
