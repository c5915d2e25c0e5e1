package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/report"
	"github.com/relay/relay/protocol"
)

// errStopped ends a worker that was told to while its script ran. The message stays unread.
var errStopped = report.Status(128 + int(syscall.SIGTERM))

// work runs a script for each message, one at a time. Unless it follows, a
// failure also makes the exit status non-zero.
func (a *app) work(script string, options client.RecvOptions) error {
	if options.Peek || strings.TrimSpace(script) == "" {
		return usageError("--exec needs a command, and consumes what it handles, so it does not go with --peek")
	}
	options.Limit = 1
	status := 0
	err := a.read(options, func(m client.Message) error {
		err := a.handle(script, m)
		if err == nil || errors.Is(err, errStopped) {
			return err
		}
		e := protocol.Errorf(protocol.Failed, "handling %s failed on try %d of %d: %v", m.ID, m.Tries+1, protocol.MaxTries, err).About(m.ID)
		if e.Hint = "it stays unread"; m.Tries+1 >= protocol.MaxTries {
			e.Hint = "it has ended as failed; its text is in: relayctl show " + m.ID.String()
		}
		status = a.report(e)
		return client.ErrRetryLater
	})
	if err != nil || options.Follow {
		return err
	}
	return report.Failure(status)
}

// handle gives the script the message on its input and in its environment, never in its command line.
func (a *app) handle(script string, m client.Message) error {
	ctx, stop := signal.NotifyContext(a.ctx, slices.DeleteFunc([]os.Signal{syscall.SIGTERM, syscall.SIGHUP}, signal.Ignored)...)
	defer stop()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Env = append(cmd.Environ(), "RELAY_ID="+m.ID.String(), "RELAY_FROM="+m.From, "RELAY_FROM_KIND="+string(m.FromKind), "RELAY_HOP="+strconv.Itoa(m.Hop))
	if a.options.As != "" {
		cmd.Env = append(cmd.Env, "RELAY_SESSION="+a.options.As)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = strings.NewReader(m.Text+"\n"), a.out, a.err, time.Second
	output := &tail{limit: 2 * envelope.CeilingBytes}
	if m.Question {
		cmd.Stdout = output
	}
	if err := cmd.Run(); ctx.Err() != nil {
		return errStopped
	} else if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return errors.Join(err, a.print(output.String()))
	}
	if !m.Question {
		return nil
	}
	if now, err := a.client.Show(a.ctx, m.ID); err == nil && now.Answer != 0 {
		return a.print(output.String()) // The script has replied by itself.
	}
	if output.cut {
		return errors.New("its output is too long for an answer")
	}
	answer := output.String()
	if strings.TrimSpace(envelope.Normalize(answer)) == "" {
		answer = "(no output)"
	}
	_, err := a.client.Reply(a.ctx, m.ID, answer)
	if err == nil {
		return nil
	}
	if code := protocol.AsError(err).Code; code.Class() != protocol.ClassRule && code != protocol.UnknownSession {
		return fmt.Errorf("its output cannot be the answer: %w", err)
	}
	a.report(err) // Nobody can be answered, and running the script again would not change that.
	return a.print(output.String())
}
