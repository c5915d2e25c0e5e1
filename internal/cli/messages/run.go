package messages

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/cli/console"
	"github.com/relay/relay/internal/job"
	"github.com/relay/relay/internal/report"
	"github.com/relay/relay/protocol"
)

const (
	// A report has this many of the last lines, within tailBytes.
	tailLines = 20
	tailBytes = 4 << 10
	// notifyPatience is how long a broker may hold up the end of a run.
	notifyPatience = 10 * time.Second
	runningPrefix  = "running $ "
)

// Run returns the command "relayctl run".
func Run(con *console.Console) *cobra.Command {
	var (
		to       string
		newChain bool
	)
	cmd := &cobra.Command{
		Use:     "run --notify TO -- COMMAND...",
		Short:   "Run a command, then send its outcome and last lines",
		Example: "  relayctl run --notify api -- go test ./...",
		Long: `Input, output, signals and the exit status pass through; the command's output is a
pipe, not a terminal. A failure to notify is reported, and never changes the exit status.`,
		Args: cobra.MinimumNArgs(1),
		RunE: con.WithClient(func(args []string) error {
			recipients := console.SplitList(to)
			if len(recipients) == 0 {
				return console.UsageError("there is nobody to notify").Hintf("relayctl run --notify TO -- COMMAND...")
			}
			options := []client.SendOption{client.IfPending(protocol.Append), client.Timeout(notifyPatience)}
			if newChain {
				options = append(options, client.NewChain())
			}
			return runAndNotify(con, args, recipients, options)
		}),
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&to, "notify", "", "send the report to `TO`")
	cmd.Flags().BoolVar(&newChain, "new-chain", false, "send it at hop 1, whatever this shell has received")
	_ = cmd.RegisterFlagCompletionFunc("notify", con.CompleteSessions)
	return cmd
}

func runAndNotify(con *console.Console, args, recipients []string, options []client.SendOption) error {
	title := envelope.Prefix(envelope.Mend(strings.ReplaceAll(shellescape.QuoteCommand(args), "\n", " ")), 300)
	restore := showStatus(con, runningPrefix+title)
	output := &job.Tail{Limit: tailBytes}
	cmd := exec.Command(args[0], args[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // As in a shell.
	}
	stdout, err := newTap(con.Out, output)
	taps := []*tap{stdout}
	if err == nil && !sameFile(con.Out, con.Err) { // One pipe keeps the two in order.
		taps = append(taps, nil)
		taps[1], err = newTap(con.Err, output)
	}
	if err != nil {
		return err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = con.In, stdout.inlet, taps[len(taps)-1].inlet
	began := time.Now()
	status, outcome := supervise(cmd)
	if cmd.Process == nil {
		con.Warn(outcome)
	}
	summary := fmt.Sprintf("$ %s\n%s, after %s", title, envelope.Mend(outcome), time.Since(began).Round(time.Millisecond))
	for _, t := range taps {
		if err := t.finish(); err != nil && !errors.Is(err, syscall.EPIPE) {
			con.Warn("the command's output was cut short: " + err.Error())
		}
	}
	ctx, cancel := context.WithTimeout(con.Ctx, notifyPatience+time.Second)
	defer cancel()
	notify(con, ctx, recipients, summary, output.Lines(tailLines), options)
	restore(ctx)
	if status == 128+int(syscall.SIGINT) && inForeground() {
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT) // A shell leaves its loop only if the signal was fatal.
		<-ctx.Done()
	}
	return report.Failure(status)
}

// notify sends a report. Where unread ones leave no room for its last lines, the outcome goes alone.
func notify(con *console.Console, ctx context.Context, recipients []string, summary, last string, options []client.SendOption) {
	text, errs := summary, make([]error, len(recipients))
	if last != "" {
		text += "; its last lines:\n" + last
	}
	options = append(options, client.Key(rand.Text()[:16])) // Two spellings of one recipient make one message.
	var sends sync.WaitGroup
	for i, to := range recipients {
		sends.Go(func() {
			if _, errs[i] = con.Client.Send(ctx, to, text, options...); errors.Is(errs[i], protocol.TooLarge) {
				_, errs[i] = con.Client.Send(ctx, to, summary, options...)
			}
		})
	}
	sends.Wait()
	for i, err := range errs {
		if err != nil {
			e := *protocol.AsError(err)
			e.To = recipients[i]
			if e.Logged != 0 && e.Code == protocol.TooLarge {
				e.Hint = "the report is in: relayctl show " + e.Logged.String()
			}
			con.Report(&e)
		}
	}
}

func sameFile(a, b io.Writer) bool {
	stat := func(w io.Writer) (info fs.FileInfo) {
		if file, ok := w.(*os.File); ok {
			info, _ = file.Stat()
		}
		return info
	}
	return os.SameFile(stat(a), stat(b))
}

// showStatus sets the status line without holding up the command. The function
// that it returns puts the old one back, unless another has been set since.
func showStatus(con *console.Console, text string) (restore func(context.Context)) {
	set := make(chan [2]string, 1)
	go func() {
		defer close(set)
		if before, err := con.Client.Join(con.Ctx); err == nil {
			if now, err := con.Client.SetStatus(con.Ctx, text); err == nil {
				set <- [2]string{before.Status, now.Status}
			}
		}
	}()
	return func(ctx context.Context) {
		select {
		case <-ctx.Done():
		case status, ok := <-set:
			if strings.HasPrefix(status[0], runningPrefix) {
				status[0] = "" // Another run's, which may be over by now.
			}
			if now, err := con.Client.Join(ctx); ok && err == nil && now.Status == status[1] {
				_, _ = con.Client.SetStatus(ctx, status[0])
			}
		}
	}
}

// supervise runs cmd with signals passed on, and returns its exit status as a shell would give it.
func supervise(cmd *exec.Cmd) (status int, outcome string) {
	signals := make(chan os.Signal, 8)
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2} {
		if !signal.Ignored(s) { // Under nohup, the command is to ignore it too.
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A closed output is for the command to meet.
	if err := cmd.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return 127, "could not start: " + err.Error()
	} else if err != nil {
		return 126, "could not start: " + err.Error()
	}
	go func() {
		for s := range signals {
			// The terminal sends its keys' signals to the command as well.
			if s != syscall.SIGINT && s != syscall.SIGQUIT || !inForeground() {
				_ = cmd.Process.Signal(s)
			}
		}
	}()
	_ = cmd.Wait() // Its state has the verdict.
	switch state := cmd.ProcessState.Sys().(syscall.WaitStatus); {
	case state.Signaled():
		return 128 + int(state.Signal()), "was ended by " + cmp.Or(unix.SignalName(state.Signal()), "a signal")
	case state.ExitStatus() != 0:
		return state.ExitStatus(), fmt.Sprintf("failed with exit status %d", state.ExitStatus())
	}
	return 0, "succeeded (exit status 0)"
}

func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer func() { _ = tty.Close() }()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && int(int32(group)) == syscall.Getpgrp()
}
