package hosts

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/version"
	"github.com/relay/relay/protocol"
)

// codexDaemon is a connection to the daemon that all of a user's Codex terminals share.
type codexDaemon struct {
	ws     *websocket.Conn
	serial int
	// heard holds the notifications that came while a call waited for its result.
	heard []codexFrame
}

type codexFrame struct {
	ID     jsontext.Value `json:"id,omitzero"`
	Method string         `json:"method,omitzero"`
	Params jsontext.Value `json:"params,omitzero"`
	Result jsontext.Value `json:"result,omitzero"`
	Error  *struct {
		Message string `json:"message"`
	} `json:"error,omitzero"`
}

func greetCodex(ctx context.Context, conn net.Conn) (*codexDaemon, error) {
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	ws, _, err := websocket.Dial(ctx, "ws://localhost/", &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}}) //nolint:bodyclose // Dial owns the body.
	if err != nil {
		return nil, err
	}
	ws.SetReadLimit(64 << 20)
	d := &codexDaemon{ws: ws}
	type info struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	}
	type hello struct {
		Client info `json:"clientInfo"`
	}
	if _, err := callCodex[struct{}](ctx, d, "initialize", hello{info{"relay", version.Version}}); err != nil {
		return nil, err
	}
	return d, d.write(ctx, codexFrame{Method: "initialized"})
}

func (d *codexDaemon) write(ctx context.Context, f codexFrame) error {
	data, err := json.Marshal(f)
	if err != nil {
		return err
	}
	return d.ws.Write(ctx, websocket.MessageText, data)
}

func (d *codexDaemon) read(ctx context.Context) (f codexFrame, err error) {
	_, data, err := d.ws.Read(ctx)
	if err == nil {
		err = json.Unmarshal(data, &f)
	}
	return f, err
}

var errCodexRefused = errors.New("codex refused")

func callCodex[Result, Params any](ctx context.Context, d *codexDaemon, method string, params Params) (result Result, err error) {
	d.serial++
	call := codexFrame{ID: fmt.Append(nil, d.serial), Method: method}
	if call.Params, err = json.Marshal(params); err == nil {
		err = d.write(ctx, call)
	}
	for err == nil {
		var f codexFrame
		switch f, err = d.read(ctx); {
		case err != nil:
		case f.Method != "":
			d.heard = append(d.heard, f)
		case string(f.ID) != string(call.ID):
		case f.Error != nil:
			return result, fmt.Errorf("%w: %.200s", errCodexRefused, f.Error.Message)
		default:
			return result, json.Unmarshal(f.Result, &result)
		}
	}
	return result, err
}

// Thread is a conversation that a person has open in Codex.
type Thread struct {
	Daemon  identity.Process
	ID, Dir string
	State   protocol.SessionState
}

type codexStatus struct {
	Type  string   `json:"type"`
	Flags []string `json:"activeFlags"`
}

func (s codexStatus) state() protocol.SessionState {
	switch {
	case s.Type == "notLoaded":
		return protocol.Offline
	case s.Type != "active":
		return protocol.Idle
	case len(s.Flags) > 0:
		return protocol.NeedsInput
	}
	return protocol.Busy
}

type codexThread struct {
	ID        string      `json:"id"`
	Dir       string      `json:"cwd"`
	Ephemeral bool        `json:"ephemeral"`
	Parent    string      `json:"parentThreadId"`
	Status    codexStatus `json:"status"`
}

// FollowCodex reports the daemon's conversations, then calls caughtUp, and then
// reports each change until the connection ends. Codex runs no hook before its
// first prompt, so without this a fresh terminal would have no address.
func FollowCodex(ctx context.Context, inbox string, report func(Thread), caughtUp func(daemon identity.Process, open []string)) error {
	conn, process, err := dialInbox(ctx, inbox)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	if !codex.runs(process.Args()) {
		return errors.New("the socket is not Codex's")
	}
	d, err := greetCodex(ctx, conn)
	if err != nil {
		return err
	}
	f := &codexFollower{codexDaemon: d, process: process, report: report, dirs: map[string]string{}}
	open, err := f.catchUp(ctx)
	if err != nil {
		return err
	}
	caughtUp(process, open)
	for {
		for _, frame := range d.heard {
			f.hear(frame)
		}
		frame, err := d.read(ctx)
		if err != nil {
			return err
		}
		d.heard = append(d.heard[:0], frame)
	}
}

type codexFollower struct {
	*codexDaemon
	process identity.Process
	report  func(Thread)
	// dirs holds the folder of each thread that is a person's.
	dirs map[string]string
}

func (f *codexFollower) catchUp(ctx context.Context) ([]string, error) {
	loaded, err := callCodex[struct {
		Data []string `json:"data"`
	}](ctx, f.codexDaemon, "thread/loaded/list", struct{}{})
	if err != nil {
		return nil, err
	}
	type named struct {
		ID string `json:"threadId"`
	}
	for _, id := range loaded.Data {
		read, err := callCodex[struct {
			Thread codexThread `json:"thread"`
		}](ctx, f.codexDaemon, "thread/read", named{id})
		if err == nil {
			f.meet(read.Thread)
		} else if !errors.Is(err, errCodexRefused) {
			return nil, err
		}
	}
	return loaded.Data, nil
}

func (f *codexFollower) meet(t codexThread) {
	if !t.Ephemeral && t.Parent == "" {
		f.dirs[t.ID] = t.Dir
		f.tell(t.ID, t.Status.state())
	}
}

func (f *codexFollower) tell(id string, state protocol.SessionState) {
	if dir, ok := f.dirs[id]; ok {
		f.report(Thread{Daemon: f.process, ID: id, Dir: dir, State: state})
	}
}

func (f *codexFollower) hear(frame codexFrame) {
	var news struct {
		Thread codexThread `json:"thread"`
		ID     string      `json:"threadId"`
		Status codexStatus `json:"status"`
	}
	if json.Unmarshal(frame.Params, &news) != nil {
		return
	}
	switch frame.Method {
	case "thread/started":
		f.meet(news.Thread)
	case "thread/status/changed":
		f.tell(news.ID, news.Status.state())
	case "thread/closed":
		f.tell(news.ID, protocol.Offline)
		delete(f.dirs, news.ID)
	}
}
