package broker

import (
	"runtime/debug"
	"sync/atomic"
	"time"
)

const (
	// restAfter is the quiet after which memory goes back to the system.
	restAfter = 15 * time.Second
	// busyJobs is the size of batch from which the broker counts as busy.
	busyJobs = 8
)

// heap trades memory for speed while the broker is busy. The collector runs
// whenever the heap has doubled, which for a small heap is all the time.
type heap struct {
	ballast atomic.Pointer[[16 << 20]byte]
	rest    *time.Timer
}

func newHeap() *heap {
	h := &heap{}
	h.rest = time.AfterFunc(restAfter, func() {
		h.ballast.Store(nil)
		debug.FreeOSMemory()
	})
	return h
}

// worked notes a batch of that many jobs.
func (h *heap) worked(jobs int) {
	if h.rest.Reset(restAfter); jobs >= busyJobs && h.ballast.Load() == nil {
		h.ballast.Store(new([16 << 20]byte))
	}
}
