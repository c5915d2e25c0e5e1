// Package listener opens Unix sockets, and limits the connections to them.
package listener

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/protocol"
)

// Listener is a listening socket. A client that arrives while nobody takes Arrivals waits.
type Listener struct {
	path     string
	mode     fs.FileMode
	arrivals chan *net.UnixConn
	closed   chan struct{}

	mu     sync.Mutex
	socket *net.UnixListener
	file   fs.FileInfo
}

// Open listens on a socket, which it gives a mode.
func Open(path string, mode fs.FileMode) (*Listener, error) {
	l := &Listener{path: path, mode: mode, arrivals: make(chan *net.UnixConn), closed: make(chan struct{})}
	err := l.listen()
	if err != nil {
		l.Close()
	}
	return l, err
}

// Arrivals returns the new connections.
func (l *Listener) Arrivals() <-chan *net.UnixConn { return l.arrivals }

// Answers reports whether a process may be listening on the socket.
//
// A child that a killed broker was starting keeps the socket open until it runs its
// own program. So Answers waits a moment for a greeting or a hang-up, and then connects again.
func Answers(path string) bool {
	conn, err := net.DialTimeout("unix", path, time.Second)
	if err == nil {
		_ = conn.SetReadDeadline(time.Now().Add(2 * time.Second))
		_, _ = conn.Read(make([]byte, 1))
		_ = conn.Close()
		conn, err = net.DialTimeout("unix", path, time.Second)
	}
	if err == nil {
		_ = conn.Close()
	}
	return !errors.Is(err, syscall.ECONNREFUSED) && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTSOCK)
}

// listen takes the place of a dead socket, and of nothing else.
func (l *Listener) listen() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-l.closed:
		return net.ErrClosed
	default:
	}
	if len(l.path) > home.MaxSocketPath {
		return protocol.Errorf(protocol.Usage, "the socket path %s is longer than %d bytes", l.path, home.MaxSocketPath).Hintf("choose a shorter one")
	}
	if info, err := os.Lstat(l.path); err == nil {
		switch {
		case info.Mode().Type() != fs.ModeSocket:
			return protocol.Errorf(protocol.Unreachable, "%s is in the way, and is not a socket", l.path).Hintf("move it away")
		case Answers(l.path):
			return protocol.Errorf(protocol.Unreachable, "something else is listening on %s", l.path).Hintf("stop it, or choose another path")
		}
		_ = os.Remove(l.path) // If it stays, listening says so.
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: l.path, Net: "unix"})
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false)
	if l.socket != nil {
		_ = l.socket.Close()
	}
	l.socket = listener
	go l.accept(listener)
	// A container may put a link in its socket's place at any moment, which must lead nowhere outside the folder.
	dir, err := os.OpenRoot(filepath.Dir(l.path))
	if err != nil {
		return err
	}
	l.file, err = dir.Lstat(filepath.Base(l.path))
	return errors.Join(err, dir.Chmod(filepath.Base(l.path), l.mode), dir.Close())
}

func (l *Listener) accept(listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(20 * time.Millisecond) // Out of descriptors, until some client leaves.
			continue
		}
		select {
		case l.arrivals <- conn:
		case <-l.closed:
			_ = conn.Close()
		}
	}
}

// Restore listens again if the socket is Missing.
func (l *Listener) Restore() error {
	if !l.Missing() {
		return nil
	}
	return l.listen()
}

// Missing reports whether the socket has been removed.
func (l *Listener) Missing() bool {
	_, err := os.Lstat(l.path)
	return errors.Is(err, fs.ErrNotExist)
}

// Close removes the socket, unless another has taken its place.
func (l *Listener) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.socket == nil {
		return
	}
	if now, err := os.Lstat(l.path); err == nil && os.SameFile(now, l.file) {
		_ = os.Remove(l.path)
	}
	close(l.closed)
	_ = l.socket.Close()
	l.socket = nil
}
