package daemon

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/relay/relay/broker"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/internal/inherit"
	"github.com/relay/relay/protocol"
)

// detachCommand starts the broker and exits, which leaves the broker no
// descendant of the client that asked for it. Agent hosts trust their own
// descendants with things that relay must not be trusted with.
func detachCommand() *cobra.Command {
	return &cobra.Command{
		Use: "detach", Hidden: true, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			closeInheritedOnExec()
			inherit.Shed()
			cmd := exec.Command(self, "broker")
			cmd.Stdout, cmd.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setsid: true}
			return cmd.Start()
		},
	}
}

// closeInheritedOnExec keeps the broker from holding a pipe or a lock that the
// client inherited from some script, which would then wait for ever.
func closeInheritedOnExec() {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return
	}
	defer func() { _ = dir.Close() }()
	names, _ := dir.Readdirnames(-1)
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}

// detachedCommand is the broker that a client starts. It writes a warning or an
// error for that client to its output, and closes it.
func detachedCommand() *cobra.Command {
	return &cobra.Command{
		Use: "broker", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // The client may have left.
			err := serve(cmd.Context(), nil, io.Discard, func(h home.Home, warning string) {
				if warning != "" {
					tellClient(protocol.Response[string]{Result: &warning})
				}
				closeOutput(h)
			})
			if err != nil && !errors.Is(err, broker.ErrRunning) {
				tellClient(protocol.Response[string]{Error: protocol.AsError(err)})
			}
			return err
		},
	}
}

func tellClient(r protocol.Response[string]) {
	body, _ := r.Encode()
	_, _ = os.Stdout.Write(body)
}

// closeOutput ends the client's wait, and sends what the runtime prints in a crash to the crash log.
func closeOutput(h home.Home) {
	// Standard error is the null device, and the number 1 must stay taken.
	_ = unix.Dup2(2, 1)
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(h.CrashLog()); err == nil && info.Size() > 1<<20 {
		flags |= os.O_TRUNC
	}
	if file, err := os.OpenFile(h.CrashLog(), flags, 0o600); err == nil {
		_ = unix.Dup2(int(file.Fd()), 2)
		_ = file.Close()
	}
}
