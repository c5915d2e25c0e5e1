package wait

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// fixture is a table whose sessions are named by one letter each.
type fixture struct {
	*Table
	dir     *directory.Directory
	callers *call.Callers
	queue   *Queue[string, struct{}, struct{}]
	// answers has the outcome of each wait that has ended.
	answers []error
}

func newFixture() *fixture {
	s := step.New()
	f := &fixture{dir: directory.New(s, &config.Settings{})}
	f.callers = call.NewCallers(s, f.dir)
	f.Table = NewTable(s, f.dir, f.callers)
	f.queue = NewQueue[string, struct{}, struct{}](f.Table)
	return f
}

func (f *fixture) session(letter byte) *directory.Session {
	return f.dir.Put(record.Session{ID: record.SessionID(letter), Name: string(rune(letter)), Place: identity.Place{ID: uint64(letter)}})
}

// block makes a call of one session wait for another.
func (f *fixture) block(from, to byte) *Waiter[string, struct{}, struct{}] {
	w := f.queue.Add("key", call.As(call.Internal(), f.session(from)), struct{}{}, func(_ struct{}, err error) { f.answers = append(f.answers, err) })
	w.BlockOn(f.session(to))
	return w
}

func TestAWaitIsADeadlockOnlyIfItClosesACircleWithNoReader(t *testing.T) {
	// In each, a is about to wait for b. "bc" means that b waits for c.
	for _, c := range []struct {
		waits, readers string
		deadlock       bool
	}{
		{"", "", false},
		{"ba", "", true},
		{"bc cd da", "", true},
		{"bc bd da", "", true},
		{"bc cd", "", false},
		{"ca ac", "", false},
		{"bc cd dc", "", false},
		{"bc ca", "a", false},
		{"bc ca", "b", false},
		{"bc ca", "c", false},
		{"bc ca bd da", "c", true},
	} {
		f := newFixture()
		for edge := range strings.FieldsSeq(c.waits) {
			f.block(edge[0], edge[1])
		}
		for _, reader := range []byte(c.readers) {
			f.session(reader).CountReaders(1)
		}
		if err := f.CheckDeadlock(f.session('a'), f.session('b')); errors.Is(err, protocol.Deadlock) != c.deadlock {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestHoweverAWaitEndsItIsAnsweredOnceAndLeavesNothing(t *testing.T) {
	type waiter = *Waiter[string, struct{}, struct{}]
	for name, c := range map[string]struct {
		end  func(*fixture, waiter)
		want error
	}{
		"answered":         {func(_ *fixture, w waiter) { w.Answer(struct{}{}, nil) }, nil},
		"out of time":      {func(f *fixture, _ waiter) { f.step.Run(time.Unix(1, 0), func() {}) }, protocol.Timeout},
		"disconnected":     {func(f *fixture, w waiter) { f.callers.Disconnect(w.Call.Conn) }, protocol.Cancelled},
		"caller forgotten": {func(f *fixture, w waiter) { f.dir.Forget(w.Session) }, protocol.Gone},
		"target lost":      {func(f *fixture, _ waiter) { f.dir.Lost.Raise(f.session('a')) }, protocol.Gone},
	} {
		f := newFixture()
		w := f.block('b', 'a')
		w.Limit(1000, func() error { return protocol.Errorf(protocol.Timeout, "late") })
		c.end(f, w)
		f.callers.Disconnect(w.Call.Conn)
		f.step.Run(time.Unix(2, 0), func() {})
		if len(f.answers) != 1 || !errors.Is(f.answers[0], c.want) {
			t.Errorf("%s: the answers are %v, want %v", name, f.answers, c.want)
		}
		if f.AnyBlocked() || f.Waiting(w.Session) || f.queue.Has("key") {
			t.Errorf("%s: the wait is still there", name)
		}
	}
}

func TestEachGroupThatBlocksACallerIsListedOnce(t *testing.T) {
	f := newFixture()
	for _, to := range []byte("gfedcbb") {
		f.block('a', to)
	}
	if got := f.BlockingGroups(); !f.AnyBlocked() || !slices.Equal(got, []uint64{'b', 'c', 'd', 'e', 'f', 'g'}) {
		t.Fatalf("the groups are %v", got)
	}
}
