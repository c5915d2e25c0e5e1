package owner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/desktop"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol/health"
)

const (
	notifyTimeout = 30 * time.Second
	// desktopPause is the least time between two notifications on the desktop.
	desktopPause = 10 * time.Second
	// checkTimeout is how long doctor waits for the desktop.
	checkTimeout = 2 * time.Second
)

// AlertQueue has the stored alerts. Its methods fail only when the broker is stopping.
type AlertQueue interface {
	Pending() ([]alert.Alert, error)
	Done([]alert.Alert) error
}

// Notifier gives each alert to notify_command, or without one shows them on the desktop.
// An alert stays stored until that is over, so the next broker takes up what this one leaves.
type Notifier struct {
	script, home string
	desktop      func() (desktop.Desktop, error)
	queue        AlertQueue
	log          zerolog.Logger
	news         chan struct{}
	// failure is the error of the last notification, or nil.
	failure atomic.Pointer[string]
}

// event is what the command reads.
type event struct {
	alert.Alert `json:",embed"`
	Summary     string `json:"summary"`
}

// NewNotifier returns the notifier of a broker in home.
func NewNotifier(settings *config.Settings, home string, queue AlertQueue, log zerolog.Logger) *Notifier {
	return &Notifier{
		script: settings.NotifyCommand, home: home, queue: queue, log: log, news: make(chan struct{}, 1),
		desktop: sync.OnceValues(func() (desktop.Desktop, error) { return desktop.Find(settings.NotifyDesktop, home) }),
	}
}

// Raised tells the notifier of a new alert. It does not block.
func (n *Notifier) Raised(a alert.Alert) {
	if a.Serial == 0 {
		n.log.Warn().Str("event", string(a.Event)).Msg("notifications are far behind; an event was dropped")
	}
	select {
	case n.news <- struct{}{}:
	default:
	}
}

// Run works off the queue until ctx ends.
func (n *Notifier) Run(ctx context.Context) {
	notify := n.show
	if n.script != "" {
		notify = n.runCommands
	}
	for {
		alerts, err := n.queue.Pending()
		if err != nil || len(alerts) > 0 && notify(ctx, alerts) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-n.news:
		}
	}
}

// runCommands runs notify_command for one alert after another. It fails only when the broker is stopping.
func (n *Notifier) runCommands(ctx context.Context, alerts []alert.Alert) error {
	for i, a := range alerts {
		if err := n.finish(ctx, alerts[i:i+1], n.runCommand(ctx, a)); err != nil {
			return err
		}
	}
	return nil
}

func (n *Notifier) runCommand(ctx context.Context, a alert.Alert) error {
	ctx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	j, err := command(n.script, n.home, event{a, summary(a)})
	if err != nil {
		return err
	}
	return j.Run(ctx)
}

// show makes one notification of the alerts, and then pauses while the next ones gather.
// It fails only when the broker is stopping.
func (n *Notifier) show(ctx context.Context, alerts []alert.Alert) error {
	screen, err := n.desktop()
	if err != nil || !slices.ContainsFunc(alerts, inInbox) {
		return n.queue.Done(alerts)
	}
	limited, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	title, body := digest(alerts)
	if err := n.finish(ctx, alerts, screen.Show(limited, title, body)); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(desktopPause):
		return nil
	}
}

// finish notes how a notification ended, and removes its alerts unless the broker's stop cut it short.
func (n *Notifier) finish(ctx context.Context, alerts []alert.Alert, outcome error) error {
	switch {
	case outcome != nil && ctx.Err() != nil:
		return ctx.Err()
	case outcome == nil || errors.Is(outcome, desktop.ErrAbsent):
		n.failure.Store(nil)
	default:
		n.failure.Store(new(outcome.Error()))
		n.log.Warn().Err(outcome).Str("event", string(alerts[0].Event)).Msg("a notification failed")
	}
	return n.queue.Done(alerts)
}

// Failure returns how the last notification failed, or "".
func (n *Notifier) Failure() string { return *cmp.Or(n.failure.Load(), new("")) }

// Route returns how the person would be notified now.
func (n *Notifier) Route(ctx context.Context) health.Notifications {
	if n.script != "" {
		return health.Notifications{Command: true}
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	var name string
	screen, err := n.desktop()
	if err == nil {
		name, err = screen.Name(ctx)
	}
	if err != nil {
		return health.Notifications{WhyNone: err.Error()}
	}
	return health.Notifications{Desktop: name}
}
