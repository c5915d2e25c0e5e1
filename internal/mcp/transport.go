package mcp

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A receipt tells a tool whether its result reached the host. Only then may a
// message count as delivered.
type receipt struct {
	extra     *sdk.RequestExtra
	cancelled atomic.Bool
	// settle is set by the tool, and runs after the result has been written or dropped.
	settle func(written bool)
}

// transport is the SDK's, with a receipt for each call of a tool.
type transport struct {
	sdk.Connection
	stdio sdk.IOTransport
	// ended is set once the input has closed.
	ended atomic.Bool

	mu      sync.Mutex
	byID    map[jsonrpc.ID]*receipt
	byExtra map[*sdk.RequestExtra]*receipt
}

func newTransport(in io.ReadCloser, out io.WriteCloser) *transport {
	return &transport{stdio: sdk.IOTransport{Reader: in, Writer: out}, byID: map[jsonrpc.ID]*receipt{}, byExtra: map[*sdk.RequestExtra]*receipt{}}
}

// Connect implements sdk.Transport.
func (t *transport) Connect(ctx context.Context) (_ sdk.Connection, err error) {
	t.Connection, err = t.stdio.Connect(ctx)
	return t, err
}

// Read implements sdk.Connection.
func (t *transport) Read(ctx context.Context) (jsonrpc.Message, error) {
	msg, err := t.Connection.Read(ctx)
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
			r := &receipt{extra: &sdk.RequestExtra{}}
			req.Extra, t.byID[req.ID], t.byExtra[r.extra] = r.extra, r, r
		}
	case "notifications/cancelled":
		var params sdk.CancelledParams
		_ = json.Unmarshal(req.Params, &params) // The SDK judges it.
		if id, _ := jsonrpc.MakeID(params.RequestID); t.byID[id] != nil {
			t.byID[id].cancelled.Store(true)
		}
	}
	return msg, err
}

func (t *transport) receipt(extra *sdk.RequestExtra) *receipt {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.byExtra[extra]; r != nil {
		return r
	}
	return &receipt{}
}

// Write implements sdk.Connection.
func (t *transport) Write(ctx context.Context, msg jsonrpc.Message) error {
	r := &receipt{}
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
	if r.settle != nil {
		r.settle(err == nil && !r.cancelled.Load())
	}
	return err
}
