package client

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"

	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/protocol"
)

const startWait = 30 * time.Second

// start starts a broker, unless another client is quicker, and connects to it.
func (l *link) start(ctx context.Context) (*nats.Conn, error) {
	if err := l.home.Prepare(); err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	lock := flock.New(l.home.StartLock())
	defer func() { _ = lock.Close() }()
	for launches := 0; launches < 3; {
		locked, err := lock.TryLock()
		if err != nil {
			return nil, protocol.Errorf(protocol.Unreachable, "no broker is running, and none can be started: %v", err).
				Hintf("in an agent's sandbox, use the relay_* MCP tools; otherwise check the folder's permissions")
		}
		if conn, err := l.dial(ctx); !errors.Is(err, errAbsent) {
			return conn, err
		}
		if locked {
			_ = os.Chmod(lock.Path(), 0o600) // This caller's umask must not shut out the next.
			if err := l.launch(limited); err != nil {
				return nil, err
			}
			if conn, err := l.dial(ctx); !errors.Is(err, errAbsent) {
				return conn, err
			}
			launches++
		} else if !pause(limited, 2*time.Millisecond) {
			break
		}
	}
	if ctx.Err() != nil {
		return nil, contextError(ctx)
	}
	return nil, protocol.Errorf(protocol.Unreachable, "the broker did not start").Hintf("see %s and %s, or run relay in a terminal", l.home.Log(), l.home.CrashLog())
}

// launch runs the relay program, and returns once the broker serves or has
// given up. Either way the broker then closes its output, where it has written
// whatever it has to say.
func (l *link) launch(ctx context.Context) error {
	program, err := home.Program(l.options.Program)
	if err != nil {
		return err
	}
	report, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = report.Close() }()
	cmd := exec.Command(program, "detach")
	// No caller configures the broker for everyone, or keeps a folder busy through it.
	cmd.Env = []string{"HOME=" + os.Getenv("HOME"), "PATH=" + os.Getenv("PATH"), "RELAY_HOME=" + string(l.home)}
	cmd.Dir, cmd.Stdout, cmd.SysProcAttr = "/", w, &syscall.SysProcAttr{Setsid: true}
	err = cmd.Start()
	_ = w.Close()
	if err != nil {
		return protocol.Errorf(protocol.Unreachable, "cannot start the broker: %v", err)
	}
	go func() { _ = cmd.Wait() }()
	defer context.AfterFunc(ctx, func() { _ = report.Close() })()
	said, _ := io.ReadAll(report) // If it is cut short, the next dial tells.
	var response protocol.Response[string]
	switch {
	case json.Unmarshal(said, &response) != nil:
	case response.Error != nil:
		response.Error.Message = "cannot start the broker: " + response.Error.Message
		return response.Error
	case response.Result != nil && l.options.Warn != nil:
		l.options.Warn(*response.Result)
	}
	return nil
}

// Stop stops the broker and returns once it is gone. Clients that are waiting
// get an error. If none is running, the error matches [ErrNotRunning].
func (c *Client) Stop(ctx context.Context) (protocol.Info, error) {
	return c.stop(ctx, protocol.StopRequest{})
}

// HandOver is Stop for a caller that starts the next broker itself. Clients that are waiting carry on with that one.
func (c *Client) HandOver(ctx context.Context) (protocol.Info, error) {
	return c.stop(ctx, protocol.StopRequest{HandOver: true})
}

// Restart replaces the broker, or starts one. Clients that are waiting carry on.
func (c *Client) Restart(ctx context.Context) (protocol.Info, error) {
	if c.home == "" {
		return protocol.Info{}, protocol.Errorf(protocol.Usage, "the socket is named outright (RELAY_SOCKET), so a new broker could not be started").
			Hintf("unset the variable, or restart the broker in the way that it was started")
	}
	if _, err := c.stop(ctx, protocol.StopRequest{Restart: true}); err != nil && !errors.Is(err, errAbsent) {
		return protocol.Info{}, err
	}
	return c.Info(ctx)
}

func (c *Client) stop(ctx context.Context, req protocol.StopRequest) (info protocol.Info, err error) {
	conn, err := c.dial(ctx)
	if errors.Is(err, errAbsent) {
		return info, c.absent()
	} else if err != nil {
		return info, err
	}
	defer conn.Close()
	closed := conn.StatusChanged(nats.CLOSED)
	info, err = exchange[protocol.StopRequest, protocol.Info]{op: protocol.OpStop, request: fixed(req)}.try(ctx, c, conn)
	if err != nil && !errors.Is(err, errLost) {
		return info, err
	}
	if !conn.IsClosed() {
		select {
		case <-closed:
		case <-ctx.Done():
			return info, contextError(ctx)
		}
	}
	return info, c.awaitUnlock(ctx)
}

// awaitUnlock waits until the old broker lets go of its home, or a new one has it.
func (c *Client) awaitUnlock(ctx context.Context) error {
	if c.home == "" {
		return nil
	}
	lock := flock.New(c.home.Lock())
	defer func() { _ = lock.Close() }()
	for {
		if free, err := lock.TryLock(); free || err != nil {
			return nil
		}
		if _, err := os.Stat(c.socket); err == nil {
			return nil
		}
		if !pause(ctx, time.Millisecond) {
			return contextError(ctx)
		}
	}
}
