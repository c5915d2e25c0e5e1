package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/relay/relay/broker/internal/leftover"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/protocol"
)

// Terminal is a session in relay's own tmux server. On the user's server, the
// broker's bare environment would be passed on to every later session.
type Terminal struct {
	socket, name, helper string
	// env leads the helper to this broker.
	env []string
}

// NewTerminal returns the terminal for a helper's session.
func NewTerminal(h home.Home, socket string, helper *record.Helper) Terminal {
	t := Terminal{
		socket: h.TmuxSocket(), name: fmt.Sprintf("%s-%d", strings.ReplaceAll(helper.Branch, ".", "_"), helper.Session), helper: helper.Branch,
		env: []string{"PATH=" + os.Getenv("PATH"), "RELAY_HOME=" + string(h), leftover.Variable + "=" + helper.Path},
	}
	if socket != h.Socket() {
		t.env = append(t.env, "RELAY_SOCKET="+socket)
	}
	return t
}

// Attach returns the shell command that shows the terminal.
func (t Terminal) Attach() string {
	return protocol.AttachCommand(t.helper)
}

// Open runs a helper's program, with no arguments, unless it is running already.
// A login shell comes first, for the keys and settings in the user's profile.
func (t Terminal) Open(ctx context.Context, h *record.Helper) (identity.Process, error) {
	// The server outlives this helper, so it must not work in its folder.
	tmux := func(args ...string) (string, error) {
		return run(ctx, "/", []string{"LANG=C.UTF-8"}, append([]string{"tmux", "-u", "-S", t.socket}, args...)...)
	}
	program, err := exec.LookPath(string(h.Host))
	if err != nil {
		return identity.Process{}, err
	}
	said, err := tmux("list-panes", "-t", "="+t.name+":", "-F", "#{pane_pid}")
	if err != nil {
		start := "cd " + shellescape.Quote(h.Path) + " && exec env -u RELAY_SESSION " + shellescape.QuoteCommand(append(t.env, program))
		said, err = tmux("new-session", "-d", "-s", t.name, "-x", "160", "-y", "48", "-P", "-F", "#{pane_pid}",
			"/bin/sh", "-c", `exec "${SHELL:-/bin/sh}" -l -c "$0"`, start)
	}
	if err != nil {
		return identity.Process{}, err
	}
	first, _, _ := strings.Cut(said, "\n")
	pid, _ := strconv.Atoi(first)
	pane, ok := identity.Running(pid)
	if !ok {
		return pane, fmt.Errorf("%s ended as soon as it began", h.Host)
	}
	return pane, nil
}

// Stop ends a helper's program as closing its terminal would, and by force if that is not enough.
func Stop(ctx context.Context, pane identity.Process) error {
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGKILL} {
		if pane.Alive() {
			_ = syscall.Kill(-pane.PID, signal) // tmux makes it the leader of its group.
		}
		for late := time.Now().Add(5 * time.Second); time.Now().Before(late) && ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			if !pane.Alive() {
				return nil
			}
		}
	}
	return errors.New("its process does not end")
}
