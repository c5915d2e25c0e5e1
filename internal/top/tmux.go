package top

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

	tea "charm.land/bubbletea/v2"

	"github.com/relay/relay/client"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/hosts/known"
)

// tmuxTimeout is how long tmux may take to answer.
const tmuxTimeout = 5 * time.Second

var errNoPane = errors.New("relay finds no tmux pane for it")

// A tmuxPane is a pane of the tmux server that listens on socket. Its id is such as "%3".
type tmuxPane struct{ socket, id string }

// goTo shows the tmux pane that a session runs in. If the board runs in the same server, the person's client
// changes to that pane. Otherwise a new client takes over this terminal, until the person detaches it.
func (b *board) goTo(s client.Session) tea.Cmd {
	done := func(err error) tea.Msg {
		if err != nil {
			return outcome{err: fmt.Errorf("cannot go to %s: %w", s.Address, err)}
		}
		return outcome{}
	}
	return func() tea.Msg {
		p, err := findPane(b.ctx, s)
		if err != nil {
			return done(err)
		}
		own := tmuxSocket(os.Getenv("TMUX"))
		if own == p.socket {
			_, err = runTmux(b.ctx, p.socket, p.show(b.ctx, "#{prefix} L, or l within a session", "switch-client")...)
			return done(err)
		}
		return tea.ExecProcess(p.attach(b.ctx, own != ""), done)()
	}
}

// attach returns the command that shows the pane in this terminal.
func (p tmuxPane) attach(ctx context.Context, nested bool) *exec.Cmd {
	back := "#{prefix} d"
	if nested {
		back = "your prefix twice, then d"
	}
	cmd := exec.CommandContext(ctx, "tmux", append([]string{"-S", p.socket}, p.show(ctx, back, "attach-session")...)...)
	cmd.Env = append(os.Environ(), "TMUX=") // With it set, tmux refuses to run inside another.
	return cmd
}

// show returns the arguments that apply a command of tmux to the pane, and then say which keys lead back.
// The -E keeps the board's variables out of the pane's session.
func (p tmuxPane) show(ctx context.Context, back, command string) []string {
	args := []string{command, "-E", "-t", p.id, ";", "display-message"}
	if _, err := runTmux(ctx, p.socket, "display-message", "-p", "-d", "1", ""); err == nil { // tmux has -d since 3.2.
		args = append(args, "-d", "4000")
	}
	return append(args, "To return to top: "+back)
}

// findPane returns the pane of a session. If its host runs all conversations in one
// process, the broker knows no terminal, and it is the only one that the host has in the session's worktree.
func findPane(ctx context.Context, s client.Session) (tmuxPane, error) {
	if s.Machine != "" {
		return tmuxPane{}, errors.New("it is on another machine")
	}
	host, err := known.Named(s.Host)
	if s.PID != 0 || err != nil || host.TerminalsIn == nil {
		return paneOf(ctx, s.PID)
	}
	switch terminals := host.TerminalsIn(s.Worktree); len(terminals) {
	case 0:
		return tmuxPane{}, errNoPane
	case 1:
		return paneOf(ctx, terminals[0].PID)
	}
	return tmuxPane{}, fmt.Errorf("%s has several terminals in its folder", host.Title)
}

// paneOf returns the pane in which a process runs. Its environment names the
// server, and may only have been inherited, so the pane has to be one of its ancestors.
func paneOf(ctx context.Context, pid int) (tmuxPane, error) {
	ancestry := identity.Ancestry(pid)
	if len(ancestry) == 0 {
		return tmuxPane{}, errNoPane
	}
	socket := tmuxSocket(ancestry[0].Getenv("TMUX"))
	if socket == "" {
		return tmuxPane{}, errors.New("it does not run in tmux")
	}
	list, err := runTmux(ctx, socket, "list-panes", "-a", "-F", "#{pane_pid} #{pane_id}")
	if err != nil {
		return tmuxPane{}, err
	}
	for line := range strings.Lines(list) {
		first, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		if slices.ContainsFunc(ancestry, func(p identity.Process) bool { return strconv.Itoa(p.PID) == first }) {
			return tmuxPane{socket, id}, nil
		}
	}
	return tmuxPane{}, errNoPane
}

// tmuxSocket returns the path in a value of $TMUX, which is "PATH,PID,SESSION". The path may have commas too.
func tmuxSocket(variable string) string {
	fields := strings.Split(variable, ",")
	return strings.Join(fields[:max(0, len(fields)-2)], ",")
}

func runTmux(ctx context.Context, socket string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, tmuxTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "tmux", append([]string{"-S", socket}, args...)...)
	cmd.WaitDelay = time.Second // A server that hangs keeps the client's output open.
	said, err := cmd.CombinedOutput()
	if err != nil && len(said) > 0 {
		err = errors.New("tmux: " + strings.TrimSpace(string(said)))
	}
	return string(said), err
}
