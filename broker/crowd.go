package broker

import (
	"sync"
	"syscall"
)

// maxConnections bounds the clients that are connected at once. One process may have half of them.
const maxConnections = 8192

// A crowd counts connections, so that no caller can take them all, and the store always has descriptors left.
type crowd struct {
	mu          sync.Mutex
	most, total int
	byPID       map[int]int
}

func newCrowd() *crowd {
	const reserved = 128
	files := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)
	return &crowd{most: max(16, int(min(files.Cur, maxConnections+reserved))-reserved), byPID: map[int]int{}}
}

// enter counts a connection, unless its process has most already, or half of all there may be.
func (c *crowd) enter(pid, most int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total >= c.most || c.byPID[pid] >= min(most, c.most/2) {
		return false
	}
	c.total++
	c.byPID[pid]++
	return true
}

func (c *crowd) leave(pid int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total--
	if c.byPID[pid]--; c.byPID[pid] == 0 {
		delete(c.byPID, pid)
	}
}
