// Package runner does the work of "relayctl run": it runs a command as if nothing
// stood in between, and then sends its outcome and last lines to other sessions.
package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/fanout"
	"github.com/relay/relay/internal/job"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

const (
	// A report has this many of the last lines, within tailBytes.
	tailLines = 20
	tailBytes = 4 << 10
	// titleBytes bounds the command line that a report quotes.
	titleBytes = 300
	// notifyTimeout is how long a broker may hold up the end of a run.
	notifyTimeout = 10 * time.Second
	// checkTimeout is how long it may hold up the start.
	checkTimeout  = time.Second
	runningPrefix = "running $ "
)

// Broker is the part of [client.Client] that a Runner uses.
type Broker interface {
	Send(ctx context.Context, to, text string, options ...client.SendOption) (client.Receipt, error)
	Queues(ctx context.Context, name string) ([]client.Message, error)
	Join(ctx context.Context) (client.Session, error)
	SetStatus(ctx context.Context, text string) (client.Session, error)
}

// Runner runs a command and reports on it.
type Runner struct {
	Broker     Broker
	Recipients []string
	// NewChain sends the report at hop 1.
	NewChain bool
	// QuietPass reports a success in one line, which wakes nobody.
	QuietPass bool
	// In, Out and Err are the command's streams.
	In       io.Reader
	Out, Err io.Writer
	// Warn is told of trouble with the command, and Report of each send that failed.
	Warn   func(text string)
	Report func(error)
}

// Run runs the command line args, sends the report, and returns the command's exit
// status. A failure to send changes neither result. If Ctrl-C ended the command,
// Run ends this process with the same signal.
func (r Runner) Run(ctx context.Context, args []string) (status int, err error) {
	title := envelope.Prefix(envelope.Mend(strings.ReplaceAll(shellescape.QuoteCommand(args), "\n", " ")), titleBytes)
	r.checkRecipients(ctx)
	restoreStatus := r.showStatus(ctx, runningPrefix+title)
	output := &job.Tail{Limit: tailBytes}
	pipes, err := r.openPipes(output)
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(args[0], args[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // A shell also runs a program that PATH finds in the working folder.
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = r.In, pipes[0].writer, pipes[len(pipes)-1].writer
	began := time.Now()
	status, outcome := supervise(cmd)
	if cmd.Process == nil {
		r.Warn(outcome)
	}
	summary := fmt.Sprintf("$ %s\n%s, after %s", title, envelope.Mend(outcome), time.Since(began).Round(time.Millisecond))
	for _, p := range pipes {
		if err := p.finish(); err != nil && !errors.Is(err, syscall.EPIPE) {
			r.Warn("the command's output was cut short: " + err.Error())
		}
	}
	ctx, cancel := context.WithTimeout(ctx, notifyTimeout+time.Second)
	defer cancel()
	if r.QuietPass && status == 0 {
		r.notify(ctx, strings.Replace(summary, "\n", ": ", 1), "", client.NoWake())
	} else {
		r.notify(ctx, summary, output.Lines(tailLines))
	}
	restoreStatus(ctx)
	if status == 128+int(syscall.SIGINT) && inForeground() {
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT) // A shell leaves its loop only if the signal was fatal.
		<-ctx.Done()
	}
	return status, nil
}

// checkRecipients tells of each name that means no session, while there is time to stop the command.
// The command runs all the same, since the session may be there by its end.
func (r Runner) checkRecipients(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	for _, to := range r.Recipients {
		if _, machine := protocol.SplitAddress(to); machine != "" || identity.Fold(to) == envelope.User || identity.Fold(to) == envelope.All {
			continue // These can be written to before this broker has a session for them.
		}
		_, err := r.Broker.Queues(ctx, to)
		if err == nil || protocol.AsError(err).Advice == advice.JoinWorktree { // Mail waits for a worktree's first session.
			continue
		}
		if errors.Is(err, protocol.UnknownSession) || errors.Is(err, protocol.Ambiguous) || errors.Is(err, protocol.BadName) {
			e := *protocol.AsError(err)
			e.Message = "the command will run, but as things stand its report cannot be sent: " + e.Message
			r.Report(&e)
		}
	}
}

// openPipes returns a pipe to Out and a pipe to Err. If those are one file, it
// returns a single pipe, which keeps the two streams in order.
func (r Runner) openPipes(output *job.Tail) ([]*outputPipe, error) {
	stdout, err := newOutputPipe(r.Out, output)
	if err != nil || sameFile(r.Out, r.Err) {
		return []*outputPipe{stdout}, err
	}
	stderr, err := newOutputPipe(r.Err, output)
	return []*outputPipe{stdout, stderr}, err
}

// notify sends the report. Where unread reports leave no room for the last lines, the summary goes alone.
func (r Runner) notify(ctx context.Context, summary, lastLines string, more ...client.SendOption) {
	text := summary
	if lastLines != "" {
		text += "; its last lines:\n" + lastLines
	}
	results := fanout.Send(r.Recipients, "", func(to, key string) (client.Receipt, error) {
		options := append([]client.SendOption{client.IfPending(protocol.Append), client.Timeout(notifyTimeout), client.Key(key)}, more...)
		if r.NewChain {
			options = append(options, client.NewChain())
		}
		receipt, err := r.Broker.Send(ctx, to, text, options...)
		if errors.Is(err, protocol.TooLarge) {
			return r.Broker.Send(ctx, to, summary, options...)
		}
		return receipt, err
	})
	for _, result := range results {
		e := result.Err
		if e == nil {
			continue
		}
		if e.Logged != 0 && e.Code == protocol.TooLarge {
			e.Hint = "the report is in: relayctl show " + e.Logged.String()
		}
		r.Report(e)
	}
}

// showStatus sets the status line without holding up the command. The function
// that it returns puts the old line back, unless another has been set since.
func (r Runner) showStatus(ctx context.Context, text string) (restore func(context.Context)) {
	// before and shown may be read once done is closed. shown stays empty after a failure.
	var before, shown string
	done := make(chan struct{})
	go func() {
		defer close(done)
		old, err := r.Broker.Join(ctx)
		if err != nil {
			return
		}
		if now, err := r.Broker.SetStatus(ctx, text); err == nil {
			before, shown = old.Status, now.Status
		}
	}()
	return func(ctx context.Context) {
		select {
		case <-ctx.Done():
			return
		case <-done:
		}
		if strings.HasPrefix(before, runningPrefix) {
			before = "" // That line was another run's, which may be over by now.
		}
		if now, err := r.Broker.Join(ctx); err == nil && shown != "" && now.Status == shown {
			_, _ = r.Broker.SetStatus(ctx, before)
		}
	}
}
