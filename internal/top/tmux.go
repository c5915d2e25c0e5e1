package top

import (
	"fmt"

	tea "charm.land/bubbletea/v2"

	"github.com/relay/relay/client"
	"github.com/relay/relay/internal/tmux"
)

// goTo shows the tmux pane that a session runs in.
func (b *board) goTo(s client.Session) tea.Cmd {
	done := func(err error) tea.Msg {
		if err != nil {
			return outcome{err: fmt.Errorf("cannot go to %s: %w", s.Address, err)}
		}
		return outcome{}
	}
	return func() tea.Msg {
		pane, err := tmux.Find(b.ctx, s)
		if err != nil {
			return done(err)
		}
		attach, err := pane.Show(b.ctx, "To return to top")
		if attach == nil {
			return done(err)
		}
		return tea.ExecProcess(attach, done)()
	}
}
