// Package heap tells Go how much garbage the broker may gather.
//
// Go lets garbage grow to the size of the live heap, because a collection usually costs
// in proportion to that. But text has no pointers, and costs a collection next to nothing.
// So here a large heap gets room for garbage in proportion to the part that has pointers.
// A small heap gets more room than Go gives it, since each collection delays the requests that meet it.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// lowestLimit leaves a process that takes less than this to Go's own rule.
	lowestLimit = 256 << 20
	// leastRoom is the room for garbage when few pointers are live.
	leastRoom = 4 << 20
	// smallRoom is the room for garbage in a small heap.
	smallRoom = 16 << 20
)

// Limit sets the process's room for garbage, and again after each collection. It does nothing if GOMEMLIMIT or GOGC is set.
func Limit() {
	if os.Getenv("GOMEMLIMIT") == "" && os.Getenv("GOGC") == "" {
		follow(struct{}{})
	}
}

func follow(struct{}) {
	u := measure()
	debug.SetMemoryLimit(int64(u.limit()))
	debug.SetGCPercent(u.percent())
	// The next collection finds this unreachable. It is a pointer, since small values without one share an allocation.
	runtime.AddCleanup(new(*byte), follow, struct{}{})
}

// usage is the process's memory, in bytes.
type usage struct {
	// live is what the last collection kept, and pointers is the part of that which it had to scan.
	live, pointers uint64
	// overhead is what Go holds besides the heap's objects and free pages, such as stacks.
	overhead uint64
}

func (u usage) limit() uint64 {
	heap := u.live + max(u.pointers, leastRoom)
	// Go aims 3% below a limit.
	return max(u.overhead+heap*100/97, lowestLimit)
}

// percent returns the room for garbage as a share of what is live, or of Go's smallest heap if that is more.
func (u usage) percent() int {
	const smallestHeap = 4 << 20
	return max(100, int(100*smallRoom/max(u.live, smallestHeap)))
}

func measure() usage {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) uint64 { return samples[i].Value.Uint64() }
	return usage{live: value(0), pointers: value(1), overhead: value(2) - value(3) - value(4) - value(5)}
}
