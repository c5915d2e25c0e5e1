package contact

import (
	"slices"
	"testing"
	"time"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/health"
	"github.com/relay/relay/protocol/hostevent"
)

func TestOnlyAFirstContactWritesAndASweepStoresTheRest(t *testing.T) {
	s := step.New()
	contacts := New(s)
	var stored []record.Event
	second := func(n int64) time.Time { return time.Unix(n, 0).UTC() }
	from := func(host protocol.Host, event hostevent.Event, alone bool) func() {
		return func() {
			contacts.Note(agents.Report{Request: hostevent.Request{Host: host, Event: event}, Hook: event != hostevent.Attach, Alone: alone})
		}
	}
	for i, c := range []struct {
		what   string
		input  func()
		writes int
	}{
		{"the first hook", from("a", hostevent.Start, false), 1},
		{"the first server", from("a", hostevent.Attach, false), 1},
		{"another host's first hook", from("b", hostevent.Idle, false), 1},
		{"a later hook", from("a", hostevent.Start, false), 0},
		{"a server with no host", from("b", hostevent.Attach, true), 0},
		{"a sweep", contacts.Sweep, 1},
		{"a sweep with no news", contacts.Sweep, 0},
	} {
		s.Run(second(int64(i+1)), c.input)
		events := s.TakeEvents()
		if len(events) != c.writes {
			t.Errorf("%s wrote %d events, want %d", c.what, len(events), c.writes)
		}
		stored = append(stored, events...)
	}

	s = step.New()
	contacts = New(s)
	for _, e := range stored {
		s.Replay(e)
	}
	want := []health.Contact{{Host: "a", Hook: second(4), MCP: second(2)}, {Host: "b", Hook: second(3)}}
	if got := contacts.List(); !slices.Equal(got, want) {
		t.Errorf("after a restart: %v, want %v", got, want)
	}
}
