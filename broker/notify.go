package broker

import (
	"bytes"
	"context"
	"os/exec"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	// maxNotices bounds the notices that wait for notify_command.
	maxNotices    = 256
	notifyTimeout = 30 * time.Second
)

// notify runs the owner's command for each notice, one at a time.
func (e *engine) notify() {
	for {
		select {
		case <-e.running.Done():
			return
		case n := <-e.notes:
			input, err := json.Marshal(n)
			if err == nil {
				ctx, cancel := context.WithTimeout(e.running, notifyTimeout)
				err = e.command(ctx, e.Settings.NotifyCommand, input).Run()
				cancel()
			}
			if e.notifyFailure.Store(nil); err != nil {
				e.notifyFailure.Store(new(err.Error()))
				e.Log.Warn().Err(err).Str("event", string(n.Event)).Msg("notify_command failed")
			}
		}
	}
}

// command prepares a shell command from the settings. What it is about goes in
// on standard input, never into the command line. The end of ctx kills it and
// whatever it started.
func (e *engine) command(ctx context.Context, script string, input []byte) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	cmd.Dir, cmd.Stdin = string(e.home), bytes.NewReader(append(input, '\n'))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	return cmd
}
