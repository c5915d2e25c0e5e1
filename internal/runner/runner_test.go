package runner

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/protocol"
)

// fakeBroker keeps the last text for each recipient, and every status line that was set.
type fakeBroker struct {
	mu       sync.Mutex
	sent     map[string]string
	statuses []string
	// onSend, if set, is called with mu held, and may refuse the text.
	onSend func(to, text string) error
}

func (b *fakeBroker) Send(_ context.Context, to, text string, _ ...client.SendOption) (client.Receipt, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.onSend != nil {
		if err := b.onSend(to, text); err != nil {
			return client.Receipt{}, err
		}
	}
	b.sent[to] = text
	return client.Receipt{}, nil
}

func (b *fakeBroker) Queues(context.Context, string) ([]client.Message, error) { return nil, nil }

func (b *fakeBroker) Join(context.Context) (client.Session, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return client.Session{Status: b.statuses[len(b.statuses)-1]}, nil
}

func (b *fakeBroker) SetStatus(_ context.Context, text string) (client.Session, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.statuses = append(b.statuses, text)
	return client.Session{Status: text}, nil
}

func newBroker(status string) *fakeBroker {
	return &fakeBroker{sent: map[string]string{}, statuses: []string{status}}
}

type outcome struct {
	status   int
	out, err string
	reported []*protocol.Error
}

func run(t *testing.T, b *fakeBroker, args ...string) (o outcome) {
	t.Helper()
	var out, errs strings.Builder
	r := Runner{
		Broker: b, Recipients: []string{"api", "web"}, In: strings.NewReader("input\n"), Out: &out, Err: &errs,
		Warn: func(string) {}, Report: func(err error) { o.reported = append(o.reported, protocol.AsError(err)) },
	}
	status, err := r.Run(t.Context(), args)
	if err != nil {
		t.Fatal(err)
	}
	o.status, o.out, o.err = status, out.String(), errs.String()
	return o
}

func TestTheExitStatusIsThatOfAShellAndTheReportNamesIt(t *testing.T) {
	for _, c := range []struct {
		args   []string
		status int
		words  string
	}{
		{[]string{"true"}, 0, "succeeded"},
		{[]string{"sh", "-c", "exit 3"}, 3, "failed with exit status 3"},
		{[]string{"sh", "-c", "kill -KILL $$"}, 137, "was ended by SIGKILL"},
		{[]string{"no-such-program"}, 127, "could not start"},
		{[]string{t.TempDir()}, 126, "could not start"},
	} {
		b := newBroker("")
		if o := run(t, b, c.args...); o.status != c.status || !strings.Contains(b.sent["api"], c.words) || b.sent["web"] != b.sent["api"] {
			t.Errorf("%q: status %d, reports %q", c.args, o.status, b.sent)
		}
	}
}

func TestStreamsPassThrough(t *testing.T) {
	if o := run(t, newBroker(""), "sh", "-c", "cat; echo oops >&2"); o.out != "input\n" || o.err != "oops\n" {
		t.Fatalf("got %+v", o)
	}
}

func TestAReportHasTheLastTwentyLines(t *testing.T) {
	b := newBroker("")
	run(t, b, "seq", "30")
	if text := b.sent["api"]; !strings.Contains(text, "its last lines:\n11\n") || !strings.HasSuffix(text, "\n30") {
		t.Fatalf("got %q", text)
	}
}

func TestTheOutcomeGoesAloneWhereTheLinesDoNotFit(t *testing.T) {
	b := newBroker("")
	b.onSend = func(to, text string) error {
		if to == "web" && strings.Contains(text, "last lines") {
			return protocol.Errorf(protocol.TooLarge, "no room")
		}
		return nil
	}
	o := run(t, b, "seq", "3")
	if len(o.reported) > 0 || !strings.Contains(b.sent["web"], "succeeded") || !strings.Contains(b.sent["api"], "last lines") {
		t.Fatalf("reported %v, sent %q", o.reported, b.sent)
	}
}

func TestAFailureToNotifyIsReportedAndLeavesTheExitStatus(t *testing.T) {
	b := newBroker("")
	b.onSend = func(string, string) error { return protocol.Errorf(protocol.UnknownSession, "nobody") }
	if o := run(t, b, "true"); o.status != 0 || len(o.reported) != 2 || o.reported[1].To != "web" {
		t.Fatalf("got %+v", o)
	}
}

func TestTheStatusLineIsPutBackUnlessItWasAnotherRuns(t *testing.T) {
	for before, after := range map[string]string{"reviewing": "reviewing", "running $ make": ""} {
		b := newBroker(before)
		run(t, b, "true")
		if len(b.statuses) != 3 || b.statuses[1] != "running $ true" || b.statuses[2] != after {
			t.Errorf("the status lines were %q", b.statuses)
		}
	}
}
