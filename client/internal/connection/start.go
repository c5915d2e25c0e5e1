package connection

import (
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"

	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/protocol"
)

const startWait = 30 * time.Second

// start starts a broker, unless another client is quicker, and connects to it.
func (c *Connector) start(ctx context.Context) (_ *nats.Conn, launched bool, _ error) {
	if err := c.home.Prepare(); err != nil {
		return nil, false, err
	}
	limited, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	lock := flock.New(c.home.StartLock())
	defer func() { _ = lock.Close() }()
	for launches := 0; launches < 3; {
		locked, err := lock.TryLock()
		if err != nil {
			return nil, false, protocol.Errorf(protocol.Unreachable, "no broker is running, and none can be started: %v", err).
				Hintf("in an agent's sandbox, use the relay_* MCP tools; otherwise check the folder's permissions")
		}
		if conn, err := c.dial(ctx); !errors.Is(err, ErrNotRunning) {
			return conn, false, err
		}
		if locked {
			_ = os.Chmod(lock.Path(), 0o600) // This caller's umask must not shut out the next.
			if err := c.launch(limited); err != nil {
				return nil, false, err
			}
			if conn, err := c.dial(ctx); !errors.Is(err, ErrNotRunning) {
				return conn, true, err
			}
			launches++
		} else if !Pause(limited, 2*time.Millisecond) {
			break
		}
	}
	if ctx.Err() != nil {
		return nil, false, ContextError(ctx)
	}
	return nil, false, protocol.Errorf(protocol.Unreachable, "the broker did not start").Hintf("see %s and %s, or run relay in a terminal", c.home.Log(), c.home.CrashLog())
}

// launch runs the relay program, and returns once the broker serves or has
// given up. Either way the broker then closes its output, to which it has written
// any error or warning.
func (c *Connector) launch(ctx context.Context) error {
	program, err := home.Program(c.options.Program)
	if err != nil {
		return err
	}
	report, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = report.Close() }()
	cmd := exec.Command(program, "detach")
	// The broker serves everyone, so it gets neither this caller's settings nor its working folder.
	cmd.Env = []string{"HOME=" + os.Getenv("HOME"), "PATH=" + os.Getenv("PATH"), "RELAY_HOME=" + string(c.home)}
	cmd.Dir, cmd.Stdout, cmd.SysProcAttr = "/", w, &syscall.SysProcAttr{Setsid: true}
	err = cmd.Start()
	_ = w.Close()
	if err != nil {
		return protocol.Errorf(protocol.Unreachable, "cannot start the broker: %v", err)
	}
	go func() { _ = cmd.Wait() }()
	defer context.AfterFunc(ctx, func() { _ = report.Close() })()
	output, _ := io.ReadAll(report) // If this is cut short, the next dial shows whether the broker runs.
	var response protocol.Response[string]
	switch {
	case json.Unmarshal(output, &response) != nil:
	case response.Error != nil:
		response.Error.Message = "cannot start the broker: " + response.Error.Message
		return response.Error
	case response.Result != nil && c.options.Warn != nil:
		c.options.Warn(*response.Result)
	}
	return nil
}

// AwaitExit waits until a broker that is stopping has unlocked its home, or a new one has it.
func (c *Connector) AwaitExit(ctx context.Context) error {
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
		if !Pause(ctx, time.Millisecond) {
			return ContextError(ctx)
		}
	}
}
