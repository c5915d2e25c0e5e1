package listener

import (
	"io"
	"net"
	"sync"
	"syscall"
	"time"
)

// MaxConnections bounds the clients that are connected at once. One process may have half of them.
const MaxConnections = 8192

// Limit counts connections, so that no caller can take them all, and the store always has descriptors left.
type Limit struct {
	mu          sync.Mutex
	most, total int
	byCaller    map[Caller]int
}

// Caller is who a connection counts against: a process, or everything in a container.
type Caller struct {
	PID       int
	Container uint64
}

// NewLimit returns a limit that fits within this process's limit on open files.
func NewLimit() *Limit {
	const reserved = 128
	files := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)
	return &Limit{most: max(16, int(min(files.Cur, MaxConnections+reserved))-reserved), byCaller: map[Caller]int{}}
}

// Enter counts a connection, unless its caller has most already, or half of all there may be.
func (l *Limit) Enter(caller Caller, most int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.total >= l.most || l.byCaller[caller] >= min(most, l.most/2) {
		return false
	}
	l.total++
	l.byCaller[caller]++
	return true
}

// Leave undoes an Enter.
func (l *Limit) Leave(caller Caller) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total--
	l.byCaller[caller]--
	if l.byCaller[caller] == 0 {
		delete(l.byCaller, caller)
	}
}

// The reasons for which a connection is turned away, in NATS's words.
const (
	OtherUser = "Authorization Violation"
	TooMany   = "Maximum Connections Exceeded"
)

// TurnAway gives a reason, and stays until the client has heard it and hung up.
func TurnAway(conn net.Conn, reason string) {
	_ = conn.SetDeadline(time.Now().Add(50 * time.Millisecond))
	_, _ = conn.Write([]byte("INFO {}\r\n-ERR '" + reason + "'\r\n"))
	_, _ = io.CopyN(io.Discard, conn, 4096)
	_ = conn.Close()
}
