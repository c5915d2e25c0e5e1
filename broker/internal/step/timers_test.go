package step

import (
	"testing"
	"time"
)

func TestAnyTimerCanBeStoppedInWhateverOrderTheyWereSet(t *testing.T) {
	delays := []time.Duration{5, 3, 1, 4, 2}
	for stopped := range delays {
		r := New()
		var timers []*Timer
		for _, delay := range delays {
			timers = append(timers, r.At(int64(delay), func() {}))
		}
		timers[stopped].Stop()
		if left := r.timers.tree.Len(); left != len(delays)-1 {
			t.Errorf("with timer %d stopped, %d are left", stopped, left)
		}
	}
}
