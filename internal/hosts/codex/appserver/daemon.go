// Package appserver speaks to the daemon that Codex's terminals share, and follows its conversations.
package appserver

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/coder/websocket"

	"github.com/relay/relay/internal/version"
)

// Daemon is a connection to the daemon that all of a user's Codex terminals share.
type Daemon struct {
	frames transport
	serial int
	// queued holds the notifications that came while a call waited for its result.
	queued []rpcFrame
}

// transport carries whole frames to a server and back.
type transport interface {
	send(ctx context.Context, frame []byte) error
	receive(ctx context.Context) ([]byte, error)
	close()
}

type socket struct{ ws *websocket.Conn }

func (s socket) send(ctx context.Context, frame []byte) error {
	return s.ws.Write(ctx, websocket.MessageText, frame)
}

func (s socket) receive(ctx context.Context) ([]byte, error) {
	_, frame, err := s.ws.Read(ctx)
	return frame, err
}

func (s socket) close() { _ = s.ws.CloseNow() }

type rpcFrame struct {
	ID     jsontext.Value `json:"id,omitzero"`
	Method string         `json:"method,omitzero"`
	Params jsontext.Value `json:"params,omitzero"`
	Result jsontext.Value `json:"result,omitzero"`
	Error  *struct {
		Message string `json:"message"`
	} `json:"error,omitzero"`
}

// Close ends the connection.
func (d *Daemon) Close() { d.frames.close() }

// Greet opens a session with the daemon at the other end of conn.
func Greet(ctx context.Context, conn net.Conn) (*Daemon, error) {
	overConn := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	ws, _, err := websocket.Dial(ctx, "ws://localhost/", &websocket.DialOptions{HTTPClient: &http.Client{Transport: overConn}}) //nolint:bodyclose // Dial owns the body.
	if err != nil {
		return nil, err
	}
	ws.SetReadLimit(64 << 20)
	d := &Daemon{frames: socket{ws}}
	return d, d.greet(ctx)
}

func (d *Daemon) greet(ctx context.Context) error {
	type info struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	}
	type hello struct {
		Client info `json:"clientInfo"`
	}
	if _, err := Call[struct{}](ctx, d, "initialize", hello{info{"relay", version.Version}}); err != nil {
		return err
	}
	return d.write(ctx, rpcFrame{Method: "initialized"})
}

func (d *Daemon) write(ctx context.Context, f rpcFrame) error {
	data, err := json.Marshal(f)
	if err != nil {
		return err
	}
	return d.frames.send(ctx, data)
}

func (d *Daemon) read(ctx context.Context) (f rpcFrame, err error) {
	data, err := d.frames.receive(ctx)
	if err == nil {
		err = json.Unmarshal(data, &f)
	}
	return f, err
}

// next returns the oldest notification that has not been handled.
func (d *Daemon) next(ctx context.Context) (f rpcFrame, err error) {
	if len(d.queued) == 0 {
		return d.read(ctx)
	}
	f, d.queued = d.queued[0], d.queued[1:]
	return f, nil
}

var errRefused = errors.New("codex refused")

// Call calls one of the daemon's methods.
func Call[Result, Params any](ctx context.Context, d *Daemon, method string, params Params) (result Result, err error) {
	d.serial++
	call := rpcFrame{ID: fmt.Append(nil, d.serial), Method: method}
	if call.Params, err = json.Marshal(params); err == nil {
		err = d.write(ctx, call)
	}
	for err == nil {
		var f rpcFrame
		f, err = d.read(ctx)
		switch {
		case err != nil:
		case f.Method != "":
			d.queued = append(d.queued, f)
		case string(f.ID) != string(call.ID):
		case f.Error != nil:
			return result, fmt.Errorf("%w: %.200s", errRefused, f.Error.Message)
		default:
			return result, json.Unmarshal(f.Result, &result)
		}
	}
	return result, err
}
