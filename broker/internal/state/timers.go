package state

import (
	"container/heap"
	"time"
)

type timer struct {
	at     int64
	serial uint64
	// index is the place in the heap, or -1 once fired or stopped.
	index int
	fire  func()
}

// timers is a heap with the soonest first, and among equals the oldest.
type timers struct {
	heap   []*timer
	serial uint64
}

func (t *timers) Len() int { return len(t.heap) }

func (t *timers) Less(i, j int) bool {
	a, b := t.heap[i], t.heap[j]
	return a.at < b.at || a.at == b.at && a.serial < b.serial
}

func (t *timers) Swap(i, j int) {
	t.heap[i], t.heap[j] = t.heap[j], t.heap[i]
	t.heap[i].index, t.heap[j].index = i, j
}

func (t *timers) Push(x any) { t.heap = append(t.heap, x.(*timer)) }

func (t *timers) Pop() any {
	last := t.heap[len(t.heap)-1]
	t.heap[len(t.heap)-1] = nil
	t.heap, last.index = t.heap[:len(t.heap)-1], -1
	return last
}

func (t *timers) start(at int64, fire func()) *timer {
	t.serial++
	x := &timer{at: at, serial: t.serial, index: len(t.heap), fire: fire}
	heap.Push(t, x)
	return x
}

func (t *timers) stop(x *timer) {
	if x != nil && x.index >= 0 {
		heap.Remove(t, x.index)
	}
}

func (s *State) after(d time.Duration, fire func()) *timer {
	return s.timers.start(s.now.Add(d).UnixNano(), fire)
}

// Deadline returns when the next Step is due even if no request comes.
func (s *State) Deadline() (at time.Time, ok bool) {
	if len(s.timers.heap) == 0 {
		return at, false
	}
	return time.Unix(0, s.timers.heap[0].at), true
}

// fireTimers settles only after the last one, so that nobody is handed a
// message that has also expired.
func (s *State) fireTimers() {
	for len(s.timers.heap) > 0 && s.timers.heap[0].at <= s.now.UnixNano() {
		t := s.timers.heap[0]
		s.timers.stop(t)
		t.fire()
	}
	s.settle()
}
