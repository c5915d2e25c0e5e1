package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/protocol"
)

// Terminal is a session in relay's own tmux server. On the user's server, the
// broker's bare environment would be passed on to every later session.
type Terminal struct {
	socket, name, helper string
}

// NewTerminal returns the terminal for a helper's session.
func NewTerminal(h home.Home, helper *record.Helper) Terminal {
	name := fmt.Sprintf("%s-%d", strings.ReplaceAll(helper.Branch, ".", "_"), helper.Session)
	return Terminal{socket: h.TmuxSocket(), name: name, helper: helper.Branch}
}

// Attach returns the shell command that shows the terminal.
func (t Terminal) Attach() string {
	return protocol.AttachCommand(t.helper)
}

// tmux reads none of the user's settings. They are written for terminals that somebody
// looks at, and can close this one, open others, or run something else in it.
func (t Terminal) tmux(ctx context.Context, args ...string) (string, error) {
	// The server outlives this helper, so it must not work in its folder.
	return run(ctx, "/", []string{"LANG=C.UTF-8"}, append([]string{"tmux", "-u", "-f", "/dev/null", "-S", t.socket}, args...)...)
}

func (t Terminal) target() string { return "=" + t.name + ":" }

// Open runs a command in the terminal, and returns its process, which may have ended.
// Until Release, the terminal outlasts the process, so that what it printed can be read.
func (t Terminal) Open(ctx context.Context, command []string) (pane identity.Process, err error) {
	create := append([]string{"new-session", "-d", "-s", t.name, "-x", "160", "-y", "48"}, command...)
	create = append(create, ";", "set-option", "-w", "-t", t.target(), "remain-on-exit", "on")
	// The server exits when its last terminal closes, and drops a request that comes at that moment.
	for range 3 {
		_, err = t.tmux(ctx, create...)
		if pane, found := t.Pane(ctx); found {
			return pane, nil
		}
	}
	return pane, cmp.Or(err, errors.New("tmux closed its terminal at once"))
}

// Pane returns the terminal's process, which may have ended, and whether the terminal is open.
func (t Terminal) Pane(ctx context.Context) (pane identity.Process, found bool) {
	said, err := t.tmux(ctx, "list-panes", "-t", t.target(), "-F", "#{?pane_dead,0,#{pane_pid}}")
	first, _, _ := strings.Cut(said, "\n")
	if pid, _ := strconv.Atoi(first); pid != 0 {
		pane, _ = identity.Running(pid)
	}
	return pane, err == nil
}

// Screen returns the text that the terminal shows, or "" if it has closed.
func (t Terminal) Screen(ctx context.Context) string {
	screen, _ := t.tmux(ctx, "capture-pane", "-p", "-J", "-t", t.target())
	return screen
}

// LastOutput returns the end of what the terminal's process printed before it ended, or "" if the terminal has closed.
func (t Terminal) LastOutput(ctx context.Context) string {
	// tmux calls a pane dead once it has read all of the output.
	for late := time.Now().Add(2 * time.Second); time.Now().Before(late); time.Sleep(20 * time.Millisecond) {
		if dead, _ := t.tmux(ctx, "list-panes", "-t", t.target(), "-F", "#{pane_dead}"); dead != "0" {
			break
		}
	}
	output, _ := t.tmux(ctx, "capture-pane", "-p", "-J", "-S", "-100", "-t", t.target())
	if at := strings.LastIndex(output, "Pane is dead"); at >= 0 { // tmux adds that line.
		return output[:at]
	}
	return output
}

// Release has the terminal close when its process ends, or now if it has.
func (t Terminal) Release(ctx context.Context, pane identity.Process) {
	_, _ = t.tmux(ctx, "set-option", "-w", "-t", t.target(), "remain-on-exit", "off") // It fails only if the terminal has closed.
	if !pane.Alive() {
		_, _ = t.tmux(ctx, "kill-session", "-t", t.target())
	}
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
