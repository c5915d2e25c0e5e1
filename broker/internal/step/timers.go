package step

import (
	"time"

	"github.com/tidwall/btree"
)

// Timer is work that waits for a time.
type Timer struct {
	at     int64
	serial uint64
	fire   func()
	owner  *timers
}

// Stop keeps the timer from firing. It is safe on a timer that is nil or has fired.
func (t *Timer) Stop() {
	if t != nil {
		t.owner.tree.Delete(t)
	}
}

// timers are in order of time, and among equals of age.
type timers struct {
	tree   *btree.BTreeG[*Timer]
	serial uint64
}

func newTimers() timers {
	sooner := func(a, b *Timer) bool { return a.at < b.at || a.at == b.at && a.serial < b.serial }
	return timers{tree: btree.NewBTreeGOptions(sooner, btree.Options{NoLocks: true})}
}

// due takes out the first timer if its time has come.
func (t *timers) due(now int64) *Timer {
	first, ok := t.tree.Min()
	if !ok || first.at > now {
		return nil
	}
	first.Stop()
	return first
}

// At has fire run in the first step at or after a stored time.
func (r *Runner) At(nanos int64, fire func()) *Timer {
	r.timers.serial++
	t := &Timer{at: nanos, serial: r.timers.serial, fire: fire, owner: &r.timers}
	r.timers.tree.Set(t)
	return t
}

// After is At for a time from now.
func (r *Runner) After(d time.Duration, fire func()) *Timer {
	return r.At(r.now.Add(d).UnixNano(), fire)
}

// Deadline returns when the next step is due even if no input comes.
func (r *Runner) Deadline() (at time.Time, ok bool) {
	first, ok := r.timers.tree.Min()
	if !ok {
		return at, false
	}
	return time.Unix(0, first.at), true
}
