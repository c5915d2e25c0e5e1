// Package heap keeps a process that holds much text from taking twice its size in memory.
//
// Go lets garbage grow to the size of the live heap, because a collection usually costs
// in proportion to that. But text has no pointers, and costs a collection next to nothing.
// So here a large heap gets room for garbage in proportion to the part that has pointers.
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
)

// Limit sets the process's soft memory limit, and again after each collection. It leaves alone one that GOMEMLIMIT has set.
func Limit() {
	if os.Getenv("GOMEMLIMIT") == "" {
		follow(struct{}{})
	}
}

func follow(struct{}) {
	debug.SetMemoryLimit(int64(measure().limit()))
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

func measure() usage {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) uint64 { return samples[i].Value.Uint64() }
	return usage{live: value(0), pointers: value(1), overhead: value(2) - value(3) - value(4) - value(5)}
}
