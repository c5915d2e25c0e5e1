// Package top is the live board that relayctl top shows.
package top

import (
	"context"
	"errors"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/relay/relay/client"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/attention"
)

const (
	feedLength = 100
	// refreshPause is the least time between two fetches, so that a busy broker is not slowed by its board.
	refreshPause = 100 * time.Millisecond
	// retryPause is the pause between tries to reach a broker that was stopped.
	retryPause = 500 * time.Millisecond
)

// snapshot is what the broker last said.
type snapshot struct {
	sessions     []client.Session
	queues, feed []client.Message
	tasks        []client.Task
	inbox        attention.Inbox
	// The rest of the board works without these two lists. An agent may not see
	// the inbox, and a folder that is gone, or a policy, leaves no task list.
	inboxErr, tasksErr error
}

// fetchFailed says that the snapshot is out of date.
type fetchFailed struct{ err error }

// Run shows the board until the user quits or ctx ends.
func Run(ctx context.Context, c *client.Client) error {
	first, err := c.Watch(ctx, protocol.Version{})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	program := tea.NewProgram(newBoard(ctx, c), tea.WithContext(ctx), tea.WithFPS(30))
	go watch(ctx, c, first, program.Send)
	_, err = program.Run()
	if ctx.Err() != nil || errors.Is(err, tea.ErrInterrupted) {
		return nil
	}
	return err
}

// watch sends a snapshot after each change. It does not start a broker that was stopped on purpose.
func watch(ctx context.Context, c *client.Client, change protocol.Change, send func(tea.Msg)) {
	for err := error(nil); ctx.Err() == nil; {
		var now snapshot
		if err == nil {
			now, err = fetch(ctx, c)
		}
		pause := refreshPause
		if err == nil {
			send(now)
		} else {
			send(fetchFailed{err})
			pause, change.Version = retryPause, protocol.Version{Run: -1}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		change, err = c.Watch(ctx, change.Version)
	}
}

func fetch(ctx context.Context, c *client.Client) (now snapshot, err error) {
	now.sessions, err = c.Sessions(ctx)
	if err != nil {
		return now, err
	}
	now.queues, err = c.Queues(ctx, "")
	if err != nil {
		return now, err
	}
	now.inbox, now.inboxErr = c.Inbox(ctx)
	now.tasks, now.tasksErr = c.Tasks(ctx, true)
	now.feed, err = c.Log(ctx, protocol.LogRequest{Last: feedLength, Preview: true})
	return now, err
}
