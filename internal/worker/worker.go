// Package worker does the work of "relayctl recv --exec": it runs a script for
// each message, and sends the script's output as the answer to a question.
package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/job"
	"github.com/relay/relay/protocol"
)

var (
	errLeaseLost = errors.New("this worker was suspended, and the message has gone elsewhere")
	errNoAnswer  = errors.New("it ran, but its output cannot be the answer")
)

// Broker is the part of [client.Client] that a Worker uses.
type Broker interface {
	Holds(ctx context.Context, id client.ID) bool
	Show(ctx context.Context, id client.ID) (client.Message, error)
	Reply(ctx context.Context, id client.ID, text string, options ...client.SendOption) (client.Receipt, error)
	Finish(ctx context.Context, m client.Message, persistent bool, answer func(context.Context) error) error
}

// Config says what a Worker runs, and where its output goes.
type Config struct {
	Broker Broker
	// Script is a shell command.
	Script string
	// Session, if set, is given to the script as RELAY_SESSION.
	Session string
	// Persistent makes a finished job wait out an outage of the broker.
	Persistent bool
	// Out and Err are the script's streams.
	Out, Err io.Writer
	// Print writes the output that was held back for an answer, when it did not become one.
	Print func(text string) error
	// Report is told of each failure after which the worker carries on.
	Report func(error)
}

// Worker runs a script for each message, one at a time.
type Worker struct {
	Config
	// running passes the current job, or nil, to superviseJobs.
	running chan *runningJob
	// failed is set once a job has failed.
	failed bool
}

// Start returns a worker. It handles Ctrl-Z for the rest of the process's life.
func Start(ctx context.Context, config Config) *Worker {
	w := &Worker{Config: config, running: make(chan *runningJob)}
	go w.superviseJobs(ctx)
	return w
}

// Failed reports whether the job for any message has failed.
func (w *Worker) Failed() bool { return w.failed }

// Handle runs the script for m, as a handler of [client.Client.Read]. It returns client.ErrFinished
// for a job that succeeded, and client.ErrRetryLater for one that failed, which it reports.
// Any other error ends the worker: [Stopped], or the reason why a job could not be recorded.
func (w *Worker) Handle(ctx context.Context, m client.Message) error {
	ctx, release := catchStops(ctx)
	err := w.handle(ctx, m, release)
	stopped, ok := errors.AsType[Stopped](context.Cause(ctx))
	if !ok {
		return err
	}
	if e, ok := errors.AsType[*protocol.Error](err); ok {
		w.Report(e)
	}
	return stopped
}

// handle calls releaseSignals before it prints, so that a worker whose output is blocked can still be stopped.
func (w *Worker) handle(ctx context.Context, m client.Message, releaseSignals func()) error {
	j, output := w.newJob(m)
	err := w.runJob(ctx, j, m.ID)
	if err == nil {
		return w.finish(ctx, m, output, releaseSignals)
	}
	releaseSignals()
	err = errors.Join(err, w.Print(output.String()))
	if _, stopped := errors.AsType[Stopped](err); !stopped {
		w.fail(m, err)
		return client.ErrRetryLater
	}
	if j.Cmd.ProcessState.Success() {
		return protocol.Errorf(protocol.Failed, "%s ran, and will run again: its job exited 0 only after it was told to stop, so it may not have finished", m.ID).About(m.ID)
	}
	return err
}

func (w *Worker) fail(m client.Message, err error) {
	w.failed = true
	w.Report(describeFailure(m, err))
}

// describeFailure says why the job for m failed, and what becomes of the message.
func describeFailure(m client.Message, err error) *protocol.Error {
	e := protocol.Errorf(protocol.Failed, "handling %s failed on try %d of %d: %v", m.ID, m.Tries+1, protocol.MaxTries, err).About(m.ID)
	ended := "it has ended as failed; its text is in: relayctl show " + m.ID.String()
	switch {
	case errors.Is(err, errLeaseLost):
		e.Message = fmt.Sprintf("the job for %s was ended: %v", m.ID, err)
	case errors.Is(err, errNoAnswer):
		e.Message, e.Hint = fmt.Sprintf("handling %s failed: %v", m.ID, err), ended
	case m.Tries+1 >= protocol.MaxTries:
		e.Hint = ended
	default:
		e.Hint = "it stays unread"
	}
	return e
}

// newJob gives the script the message on its input and in its environment, never in its command line.
// It also returns where the output is held back, if the message is a question.
func (w *Worker) newJob(m client.Message) (*job.Job, *job.Tail) {
	j := job.New(w.Script)
	cmd := j.Cmd
	cmd.Env = append(cmd.Environ(), "RELAY_ID="+m.ID.String(), "RELAY_FROM="+m.From, "RELAY_FROM_KIND="+string(m.FromKind), "RELAY_HOP="+strconv.Itoa(m.Hop))
	if w.Session != "" {
		cmd.Env = append(cmd.Env, "RELAY_SESSION="+w.Session)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(m.Text+"\n"), w.Out, w.Err
	output := &job.Tail{Limit: 2 * envelope.CeilingBytes}
	if m.Question {
		cmd.Stdout = output
	}
	return j, output
}
