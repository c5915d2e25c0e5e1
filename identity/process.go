package identity

import (
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// maxAncestors bounds the walk up the process tree.
const maxAncestors = 256

// Process is one run of a program. A pid alone could be a later process's.
// Processes are stored: a field keeps its number for good.
type Process struct {
	PID int `cbor:"1,keyasint,omitempty"`
	// Start is an opaque stamp of when the process began.
	Start uint64 `cbor:"2,keyasint,omitempty"`
}

// Running returns the process that has the pid now.
func Running(pid int) (Process, bool) {
	p, _, ok := inspect(pid)
	return p, ok
}

// Alive reports whether p is still running.
func (p Process) Alive() bool {
	now, ok := Running(p.PID)
	return ok && now == p
}

// LeadsForegroundJob reports whether p is the first process of the job that has a terminal's
// keyboard. A command typed at a prompt is, and one that a script or a pipe starts is not.
func (p Process) LeadsForegroundJob() bool {
	own, foreground := jobs(p.PID)
	return p.PID > 0 && own == p.PID && foreground == p.PID && p.Alive()
}

// HasTerminal reports whether p has a controlling terminal.
func (p Process) HasTerminal() bool {
	_, foreground := jobs(p.PID)
	return foreground > 0
}

// OwnProcesses returns the running processes that this one may signal.
func OwnProcesses() (own []Process) {
	for _, pid := range allPIDs() {
		if p, ok := Running(pid); ok && unix.Kill(pid, 0) == nil {
			own = append(own, p)
		}
	}
	return own
}

// Environ returns the variables that p started with, as NAME=VALUE, or nil if p has ended.
func (p Process) Environ() []string {
	variables := p.environ()
	if !p.Alive() { // The pid may be another process's by now.
		return nil
	}
	return variables
}

// Getenv returns the value that a variable had when p started, or "".
func (p Process) Getenv(name string) string {
	for _, entry := range p.environ() {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// Ancestry returns the process pid and then its ancestors, nearest first.
func Ancestry(pid int) []Process {
	var chain []Process
	for pid > 0 && len(chain) < maxAncestors {
		p, parent, ok := inspect(pid)
		if !ok {
			break
		}
		chain, pid = append(chain, p), parent
	}
	return chain
}

// Groups returns the process groups in a Unix session, in rising order.
func Groups(session int) (groups []int) {
	for _, pid := range allPIDs() {
		if sid, err := unix.Getsid(pid); err != nil || sid != session {
			continue
		}
		if group, err := unix.Getpgid(pid); err == nil && group > 1 {
			groups = append(groups, group)
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// Peer is the process at the other end of a Unix socket.
type Peer struct {
	UID, PID int
}

// SameUser reports whether the peer runs as this process's user.
func (p Peer) SameUser() bool { return p.UID == os.Geteuid() }

// PeerOf asks the kernel who is at the other end of conn.
func PeerOf(conn *net.UnixConn) (Peer, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return Peer{}, err
	}
	var peer Peer
	var peerErr error
	if err := raw.Control(func(fd uintptr) { peer, peerErr = socketPeer(int(fd)) }); err != nil {
		return Peer{}, err
	}
	return peer, peerErr
}
