package owner

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/idle"
)

const (
	// maxAlerts bounds the alerts that wait for notify_command.
	maxAlerts     = 256
	notifyTimeout = 30 * time.Second
)

// Notifier gives each alert to notify_command, one at a time.
type Notifier struct {
	script, home string
	log          zerolog.Logger
	queue        chan alert.Alert
	// failure is the command's last error, or nil.
	failure atomic.Pointer[string]
}

// event is what the command reads.
type event struct {
	alert.Alert `json:",embed"`
	Summary     string `json:"summary"`
}

// NewNotifier returns a notifier that runs script in home. With no script it does nothing.
func NewNotifier(script, home string, log zerolog.Logger) *Notifier {
	return &Notifier{script: script, home: home, log: log, queue: make(chan alert.Alert, maxAlerts)}
}

// Add queues an alert. It does not block.
func (n *Notifier) Add(a alert.Alert) {
	if n.script == "" {
		return
	}
	select {
	case n.queue <- a:
	default:
		n.log.Warn().Str("event", string(a.Event)).Msg("notify_command is behind; an event was dropped")
	}
}

// Run works off the queue until ctx ends.
func (n *Notifier) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case a := <-n.queue:
			n.failure.Store(nil)
			if err := n.notify(ctx, a); err != nil {
				n.failure.Store(new(err.Error()))
				n.log.Warn().Err(err).Str("event", string(a.Event)).Msg("notify_command failed")
			}
		}
	}
}

func (n *Notifier) notify(ctx context.Context, a alert.Alert) error {
	ctx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	j, err := command(n.script, n.home, event{a, summary(a)})
	if err != nil {
		return err
	}
	return j.Run(ctx)
}

// Failure returns how the command failed the last time that it ran, or "".
func (n *Notifier) Failure() string { return *cmp.Or(n.failure.Load(), new("")) }

func summary(a alert.Alert) string {
	switch a.Event {
	case alert.Held:
		if a.Reserved {
			return fmt.Sprintf("%s asks to start the helper %s: see relayctl show %s", a.From, a.To, a.ID)
		}
		return fmt.Sprintf("%s from %s to %s waits for approval", a.ID, a.From, a.To)
	case alert.Inbox:
		if a.Question {
			return a.From + " asks you a question: see relayctl inbox"
		}
		return a.From + " wrote to you: see relayctl inbox"
	case alert.ChainStopped:
		return fmt.Sprintf("a chain stopped at %s: see relayctl trace %s", a.Session, a.ID)
	case alert.AllowanceSpent:
		return a.Session + " has spent its allowance"
	case alert.GateUnmet:
		return fmt.Sprintf("%s is idle, though the gate has sent it back to work %d times", a.Session, idle.MaxSendbacks)
	case alert.NeedsInput:
		return a.Session + " needs input"
	default:
		return fmt.Sprintf("%s from %s to %s %s", a.ID, a.From, a.To, a.Event)
	}
}
