package owner

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/desktop"
	"github.com/relay/relay/internal/config"
)

// fakeDesktop is a queue of alerts, and a desktop that notes what it shows and when.
type fakeDesktop struct {
	notifier *Notifier
	began    time.Time
	mu       sync.Mutex
	queue    []alert.Alert
	shown    []string
}

func startNotifier(ctx context.Context) *fakeDesktop {
	f := &fakeDesktop{began: time.Now()}
	f.notifier = NewNotifier(&config.Settings{}, "", f, zerolog.Nop())
	f.notifier.desktop = func() (desktop.Desktop, error) { return f, nil }
	go f.notifier.Run(ctx)
	return f
}

func (f *fakeDesktop) raise(kind alert.Kind, name string) {
	a := alert.Alert{Serial: 1, Event: kind, Session: name, From: name, Question: true}
	f.mu.Lock()
	f.queue = append(f.queue, a)
	f.mu.Unlock()
	f.notifier.Raised(a)
	synctest.Wait()
}

func (f *fakeDesktop) Pending() ([]alert.Alert, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.queue), nil
}

func (f *fakeDesktop) Done(alerts []alert.Alert) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.queue = f.queue[len(alerts):]
	return nil
}

func (f *fakeDesktop) Name(context.Context) (string, error) { return "fake", nil }

func (f *fakeDesktop) Show(_ context.Context, _, body string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.shown = append(f.shown, fmt.Sprintf("%s: %s", time.Since(f.began), body))
	return nil
}

func TestTheDesktopShowsAtMostOneInTenSecondsAndGathersTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startNotifier(t.Context())
		f.raise(alert.Expired, "api") // It is not shown, so it starts no pause.
		f.raise(alert.Inbox, "api")
		time.Sleep(time.Second)
		for _, name := range []string{"a", "a", "b\nc", "d", "e", "f"} {
			f.raise(alert.NeedsInput, name)
		}
		time.Sleep(time.Minute)
		f.raise(alert.AllowanceSpent, "web")
		want := []string{
			"0s: api asks you a question",
			"10s: a needs input\nb\\nc needs input\nd needs input\nand 2 more",
			"1m1s: web has spent its allowance",
		}
		if !slices.Equal(f.shown, want) || len(f.queue) > 0 {
			t.Fatalf("shown %q with %d left, want %q", f.shown, len(f.queue), want)
		}
	})
}

func TestAlertsThatGatherStayStoredWhenTheBrokerStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		f := startNotifier(ctx)
		f.raise(alert.Inbox, "api")
		f.raise(alert.Inbox, "web")
		stop()
		synctest.Wait()
		if len(f.queue) != 1 || f.queue[0].From != "web" {
			t.Fatalf("the queue has %v", f.queue)
		}
	})
}
