package step

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/broker/internal/record"
)

// order notes in which order work was done.
type order []string

func (o *order) note(name string) func() { return func() { *o = append(*o, name) } }

func (o *order) expect(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(Take((*[]string)(o)), " "); got != want {
		t.Fatalf("the order was %q, want %q", got, want)
	}
}

func TestListenersHearInTheOrderInWhichTheyWereAdded(t *testing.T) {
	var done order
	var s Signal[string]
	s.Raise("unheard")
	s.On(func(news string) { done.note("a:" + news)() })
	s.On(func(news string) { done.note("b:" + news)() })
	s.Raise("x")
	done.expect(t, "a:x b:x")
}

func TestAQueryTakesTheFirstAnswer(t *testing.T) {
	var q Query[int, string]
	q.On(func(n int) string { return map[int]string{1: "first"}[n] })
	q.On(func(n int) string { return map[int]string{1: "second", 2: "second"}[n] })
	if got := []string{q.Ask(0), q.Ask(1), q.Ask(2)}; !slices.Equal(got, []string{"", "first", "second"}) {
		t.Fatalf("the answers are %q", got)
	}
}

func TestTimersFireOnceInOrderOfTimeAndThenOfAge(t *testing.T) {
	var done order
	r := New()
	r.At(20, done.note("late"))
	first := r.At(10, done.note("older"))
	r.After(10, done.note("newer"))
	r.At(10, done.note("stopped")).Stop()
	r.Run(time.Unix(0, 9), done.note("input"))
	done.expect(t, "input")
	r.Run(time.Unix(0, 10), done.note("input"))
	done.expect(t, "older newer input")

	first.Stop()
	(*Timer)(nil).Stop()
	if at, ok := r.Deadline(); !ok || at.UnixNano() != 20 {
		t.Fatalf("the deadline is %v, %t", at, ok)
	}
	r.Run(time.Unix(1, 0), func() {})
	done.expect(t, "late")
	if at, ok := r.Deadline(); ok {
		t.Fatalf("with no timer, the deadline is %v", at)
	}
}

func TestWhatTimersCauseComesAfterTheLastOfThemAndBeforeTheInput(t *testing.T) {
	var done order
	r := New()
	r.At(1, func() { r.Later(Askers, done.note("consequence")) })
	r.At(2, done.note("timer"))
	r.Run(time.Unix(0, 2), done.note("input"))
	done.expect(t, "timer consequence input")
}

func TestWorkOfAnEarlierPhaseAlwaysComesFirst(t *testing.T) {
	var done order
	r := New()
	r.Run(time.Unix(1, 0), func() {
		r.Later(Senders, func() { r.Later(Mailboxes, done.note("mailbox")) })
		r.Later(Senders, done.note("sender"))
		r.Later(Tasks, done.note("claimer"))
		r.Later(Askers, done.note("asker"))
	})
	done.expect(t, "asker claimer mailbox sender")
}

func TestEveryEventIsAppliedAndOnlyNewOnesAreKeptForTheStore(t *testing.T) {
	r, applied := New(), 0
	r.Applied.On(func(record.Event) { applied++ })
	fresh := record.Event{Part: &record.Part{ID: 8}}
	r.Replay(record.Event{Part: &record.Part{ID: 7}})
	r.Emit(fresh)
	r.Emit(fresh)
	if applied != 3 || r.Marks().Message != 8 || r.EventBytes() != 2*fresh.Size() {
		t.Fatalf("%d applied, marks %+v, %d bytes", applied, r.Marks(), r.EventBytes())
	}
	if events := r.TakeEvents(); len(events) != 2 || r.EventBytes() != 0 || r.TakeEvents() != nil {
		t.Fatalf("took %v, which left %d bytes", events, r.EventBytes())
	}
}
