package broker

import (
	"bytes"
	"context"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/relay/relay/internal/job"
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
				err = e.command(e.Settings.NotifyCommand, input).Run(ctx)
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
// on standard input, never into the command line.
func (e *engine) command(script string, input []byte) *job.Job {
	j := job.New(script)
	j.Cmd.Dir, j.Cmd.Stdin = string(e.home), bytes.NewReader(append(input, '\n'))
	return j
}
