// Package tmux finds the tmux pane in which an agent runs, and takes the person there.
package tmux

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/protocol"
)

// timeout is how long tmux may take to answer.
const timeout = 5 * time.Second

var errNoPane = errors.New("relay finds no tmux pane for it")

// A Pane is a pane of the tmux server that listens on socket. Its id is such as "%3".
type Pane struct{ socket, id string }

// Show shows the pane, with a line that says which keys lead back. That line begins with lead, such as "To leave".
//
// If this process runs in the same server, the person's client changes to the pane, and there is no command.
// Otherwise the caller runs the command on its terminal, which it takes over until the person detaches.
func (p Pane) Show(ctx context.Context, lead string) (*exec.Cmd, error) {
	back := "#{prefix} d"
	switch own := socketIn(os.Getenv("TMUX")); {
	case own == p.socket:
		_, err := run(ctx, p.socket, p.arguments(ctx, "switch-client", lead+": #{prefix} L, or l within a session")...)
		return nil, err
	case own != "":
		back = "#{prefix} d, with the prefix twice if it is yours too"
	}
	cmd := exec.CommandContext(ctx, "tmux", append([]string{"-S", p.socket}, p.arguments(ctx, "attach-session", lead+": "+back)...)...)
	cmd.Env = append(os.Environ(), "TMUX=") // With it set, tmux refuses to run inside another.
	return cmd, nil
}

// arguments apply a command of tmux to the pane, and then display a message.
// The -E keeps this process's variables out of the pane's session.
func (p Pane) arguments(ctx context.Context, command, message string) []string {
	args := []string{command, "-E", "-t", p.id, ";", "display-message"}
	if _, err := run(ctx, p.socket, "display-message", "-p", "-d", "1", ""); err == nil { // tmux has -d since 3.2.
		args = append(args, "-d", "4000")
	}
	return append(args, message)
}

// Find returns the pane of a session. If its host runs all conversations in one
// process, the broker knows no terminal, and it is the only one that the host has in the session's worktree.
func Find(ctx context.Context, s client.Session) (Pane, error) {
	if s.Machine != "" {
		return Pane{}, errors.New("it is on another machine")
	}
	host, err := known.Named(s.Host)
	if s.PID != 0 || err != nil || host.TerminalsIn == nil {
		return paneOf(ctx, s.PID)
	}
	switch terminals := host.TerminalsIn(s.Worktree); len(terminals) {
	case 0:
		return Pane{}, errNoPane
	case 1:
		return paneOf(ctx, terminals[0].PID)
	}
	return Pane{}, fmt.Errorf("%s has several terminals in its folder", host.Title)
}

// paneOf returns the pane in which a process runs. Its environment names the
// server, and may only have been inherited, so the pane has to be one of its ancestors.
func paneOf(ctx context.Context, pid int) (Pane, error) {
	ancestry := identity.Ancestry(pid)
	if len(ancestry) == 0 {
		return Pane{}, errNoPane
	}
	socket := socketIn(ancestry[0].Getenv("TMUX"))
	if socket == "" {
		return Pane{}, errors.New("it does not run in tmux")
	}
	list, err := run(ctx, socket, "list-panes", "-a", "-F", "#{pane_pid} #{pane_id}")
	if err != nil {
		return Pane{}, err
	}
	for line := range strings.Lines(list) {
		first, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		if slices.ContainsFunc(ancestry, func(p identity.Process) bool { return strconv.Itoa(p.PID) == first }) {
			return Pane{socket, id}, nil
		}
	}
	return Pane{}, errNoPane
}

// socketIn returns the path in a value of $TMUX, which is "PATH,PID,SESSION". The path may have commas too.
func socketIn(variable string) string {
	fields := strings.Split(variable, ",")
	return strings.Join(fields[:max(0, len(fields)-2)], ",")
}

func run(ctx context.Context, socket string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "tmux", append([]string{"-S", socket}, args...)...)
	cmd.WaitDelay = time.Second // A server that hangs keeps the client's output open.
	said, err := cmd.CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		err = protocol.Errorf(protocol.Usage, "tmux is not on your PATH").Hintf("install it, or add its folder to PATH")
	} else if err != nil && len(said) > 0 {
		err = errors.New("tmux: " + strings.TrimSpace(string(said)))
	}
	return string(said), err
}
