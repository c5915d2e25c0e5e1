package messages

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/internal/job"
	"github.com/relay/relay/internal/report"
	"github.com/relay/relay/protocol"
)

// stopGrace is how long a job has to clean up after SIGTERM.
const stopGrace = 3 * time.Second

var (
	errLeaseLost = errors.New("this worker was suspended, and the message has gone elsewhere")
	errNoAnswer  = errors.New("it ran, but its output cannot be the answer")
)

// A worker runs a script for each message, one at a time.
type worker struct {
	*console.Console
	script string
	follow bool
	// running hands the current job, or nil, to the goroutine that handles Ctrl-Z.
	running chan *runningJob
}

type runningJob struct {
	*job.Job
	message client.ID
	end     context.CancelCauseFunc
}

// work runs a worker. Unless it follows, a failure also makes the exit status non-zero.
func work(con *console.Console, script string, options client.RecvOptions) error {
	if options.Peek || strings.TrimSpace(script) == "" {
		return console.UsageError("--exec needs a command, and consumes what it handles, so it does not go with --peek")
	}
	w := &worker{Console: con, script: script, follow: options.Follow, running: make(chan *runningJob)}
	go w.superviseJobs()
	options.Limit = 1
	status := 0
	err := read(con, options, func(m client.Message) error {
		err := w.handle(m)
		if _, stopped := errors.AsType[report.Status](err); err == nil || stopped {
			return err
		}
		verdict := client.ErrRetryLater
		e := protocol.Errorf(protocol.Failed, "handling %s failed on try %d of %d: %v", m.ID, m.Tries+1, protocol.MaxTries, err).About(m.ID)
		switch {
		case errors.Is(err, errLeaseLost):
			e.Message = fmt.Sprintf("the job for %s was ended: %v", m.ID, err)
		case errors.Is(err, errNoAnswer):
			verdict, e.Message = client.ErrGiveUp, fmt.Sprintf("handling %s failed: %v", m.ID, err)
			fallthrough
		case m.Tries+1 >= protocol.MaxTries:
			e.Hint = "it has ended as failed; its text is in: relayctl show " + m.ID.String()
		default:
			e.Hint = "it stays unread"
		}
		status = con.Report(e)
		return verdict
	})
	if err != nil || options.Follow {
		return err
	}
	return report.Failure(status)
}

// superviseJobs suspends a job together with the worker, and ends one whose lease is lost.
func (w *worker) superviseJobs() {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTSTP, syscall.SIGCONT)
	var current *runningJob
	for {
		var tick <-chan time.Time
		if current != nil {
			tick = time.After(time.Second)
		}
		var caught os.Signal
		select {
		case current = <-w.running:
			continue
		case caught = <-signals:
		case <-tick:
		}
		switch {
		case caught == syscall.SIGTSTP:
			if current != nil {
				current.Signal(syscall.SIGSTOP)
			}
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		case current == nil:
		case !w.Client.Holds(w.Ctx, current.message):
			current.Signal(syscall.SIGKILL)
			current.end(errLeaseLost)
		case caught == syscall.SIGCONT:
			current.Signal(syscall.SIGCONT)
		}
	}
}

// handle gives the script the message on its input and in its environment, never in its command line.
func (w *worker) handle(m client.Message) error {
	j := job.New(w.script)
	j.Grace = stopGrace
	cmd := j.Cmd
	cmd.Env = append(cmd.Environ(), "RELAY_ID="+m.ID.String(), "RELAY_FROM="+m.From, "RELAY_FROM_KIND="+string(m.FromKind), "RELAY_HOP="+strconv.Itoa(m.Hop))
	if w.Options.As != "" {
		cmd.Env = append(cmd.Env, "RELAY_SESSION="+w.Options.As)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(m.Text+"\n"), w.Out, w.Err
	output := &job.Tail{Limit: 2 * envelope.CeilingBytes}
	if m.Question {
		cmd.Stdout = output
	}
	if err := w.runJob(j, m.ID); err != nil {
		return errors.Join(err, w.Print(output.String()))
	}
	if !m.Question {
		return nil
	}
	return w.answer(m, output)
}

// runJob runs j to its end. If a signal stops the worker meanwhile, the error is the worker's exit status.
func (w *worker) runJob(j *job.Job, message client.ID) error {
	ctx, end := context.WithCancelCause(w.Ctx)
	defer end(nil)
	stops := make(chan os.Signal, 1)
	signal.Notify(stops, slices.DeleteFunc([]os.Signal{syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT}, signal.Ignored)...)
	defer signal.Stop(stops)
	go func() {
		select {
		case s := <-stops:
			end(report.Status(128 + int(s.(syscall.Signal))))
		case <-ctx.Done():
		}
	}()
	if err := j.Start(); err != nil {
		return err
	}
	w.running <- &runningJob{j, message, end}
	err := j.Wait(ctx)
	w.running <- nil
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// answer sends a job's output as the answer to its question. The job has run, so no error here has it run again.
func (w *worker) answer(m client.Message, output *job.Tail) error {
	if now, err := w.Client.Show(w.Ctx, m.ID); err == nil && now.Answer != 0 {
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
	if w.follow {
		options = append(options, client.Persistent())
	}
	_, err := w.Client.Reply(w.Ctx, m.ID, answer, options...)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, protocol.TooLarge), errors.Is(err, protocol.NotText):
		return fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	w.Report(err) // The asker cannot be reached, so the answer goes to the worker's own output.
	return w.Print(output.String())
}
