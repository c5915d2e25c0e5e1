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
}

// Config says what a Worker runs, and where its output goes.
type Config struct {
	Broker Broker
	// Script is a shell command.
	Script string
	// Session, if set, is given to the script as RELAY_SESSION.
	Session string
	// Persistent makes an answer wait out an outage of the broker.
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

// Handle runs the script for m, as a handler of [client.Client.Read]. It reports a
// job that fails, and returns client.ErrRetryLater or client.ErrGiveUp for it.
// The only other error is [Stopped].
func (w *Worker) Handle(ctx context.Context, m client.Message) error {
	err := w.runScript(ctx, m)
	if _, stopped := errors.AsType[Stopped](err); err == nil || stopped {
		return err
	}
	w.failed = true
	w.Report(describeFailure(m, err))
	if errors.Is(err, errNoAnswer) {
		return client.ErrGiveUp
	}
	return client.ErrRetryLater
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

// runScript gives the script the message on its input and in its environment, never in its command line.
func (w *Worker) runScript(ctx context.Context, m client.Message) error {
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
	if err := w.runJob(ctx, j, m.ID); err != nil {
		return errors.Join(err, w.Print(output.String()))
	}
	if !m.Question {
		return nil
	}
	return w.answer(ctx, m, output)
}

// answer sends a job's output as the answer to its question. The job has run, so no error from here may lead to another try.
func (w *Worker) answer(ctx context.Context, m client.Message, output *job.Tail) error {
	if now, err := w.Broker.Show(ctx, m.ID); err == nil && now.Answer != 0 {
		return w.Print(output.String()) // The script has replied by itself.
	}
	if output.Cut() {
		return fmt.Errorf("%w: it is too long", errNoAnswer)
	}
	answer := output.String()
	if strings.TrimSpace(envelope.Normalize(answer)) == "" {
		answer = "(no output)"
	}
	var options []client.SendOption
	if w.Persistent {
		options = append(options, client.Persistent())
	}
	_, err := w.Broker.Reply(ctx, m.ID, answer, options...)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, protocol.TooLarge), errors.Is(err, protocol.NotText):
		return fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	w.Report(err) // The asker cannot be reached, so the answer goes to the worker's own output.
	return w.Print(output.String())
}
