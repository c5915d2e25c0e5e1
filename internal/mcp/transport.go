package mcp

import (
	"context"
	"encoding/json/jsontext"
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
	// arguments are the call's, unless it had none that could be taken out.
	arguments jsontext.Value
	// afterWrite is set by the tool, and runs after the result has been written or dropped.
	afterWrite func(written bool)
}

// transport is a connection with an outcome for each call of a tool.
type transport struct {
	*lines
	// ended is set once the input has closed.
	ended atomic.Bool

	mu      sync.Mutex
	byID    map[jsonrpc.ID]*outcome
	byExtra map[*sdk.RequestExtra]*outcome
}

func newTransport(in io.ReadCloser, out io.WriteCloser) *transport {
	return &transport{lines: newLines(in, out), byID: map[jsonrpc.ID]*outcome{}, byExtra: map[*sdk.RequestExtra]*outcome{}}
}

// Connect implements sdk.Transport.
func (t *transport) Connect(context.Context) (sdk.Connection, error) {
	go t.receive()
	return t, nil
}

// Read implements sdk.Connection.
func (t *transport) Read(ctx context.Context) (jsonrpc.Message, error) {
	msg, err := t.lines.Read(ctx)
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
			r := &outcome{extra: &sdk.RequestExtra{}, arguments: takeArguments(req)}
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

// takeArguments takes the arguments out of a call. The SDK has no use for them, but would
// scan them twice more, which is a third of this server's work for a long text.
func takeArguments(req *jsonrpc.Request) jsontext.Value {
	var params struct {
		Arguments jsontext.Value `json:"arguments,omitzero"`
		Others    jsontext.Value `json:",embed"`
	}
	if json.Unmarshal(req.Params, &params) != nil || params.Others == nil {
		return nil // The SDK or the tool says what is wrong.
	}
	req.Params = []byte(params.Others)
	return params.Arguments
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
	err := t.lines.Write(ctx, msg)
	if r.afterWrite != nil {
		r.afterWrite(err == nil && !r.cancelled.Load())
	}
	return err
}
