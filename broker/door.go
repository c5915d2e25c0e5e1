package broker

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

// A door is a listening socket. It outlasts engines: a client that arrives
// between two of them waits at it.
type door struct {
	path     string
	mode     fs.FileMode
	arrivals chan *net.UnixConn
	closed   chan struct{}

	mu       sync.Mutex
	listener *net.UnixListener
	file     fs.FileInfo
}

func openDoor(path string, mode fs.FileMode) (*door, error) {
	d := &door{path: path, mode: mode, arrivals: make(chan *net.UnixConn), closed: make(chan struct{})}
	err := d.listen()
	if err != nil {
		d.close()
	}
	return d, err
}

// answers reports whether a process may be listening on the socket.
func answers(path string) bool {
	conn, err := net.DialTimeout("unix", path, time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return !errors.Is(err, syscall.ECONNREFUSED) && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTSOCK)
}

// listen takes the place of a dead socket, and of nothing else.
func (d *door) listen() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	select {
	case <-d.closed:
		return net.ErrClosed
	default:
	}
	if len(d.path) > home.MaxSocketPath {
		return protocol.Errorf(protocol.Usage, "the socket path %s is longer than %d bytes", d.path, home.MaxSocketPath).Hintf("choose a shorter one")
	}
	if info, err := os.Lstat(d.path); err == nil {
		switch {
		case info.Mode().Type() != fs.ModeSocket:
			return protocol.Errorf(protocol.Unreachable, "%s is in the way, and is not a socket", d.path).Hintf("move it away")
		case answers(d.path):
			return protocol.Errorf(protocol.Unreachable, "something else is listening on %s", d.path).Hintf("stop it, or choose another path")
		}
		_ = os.Remove(d.path) // If it stays, listening says so.
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: d.path, Net: "unix"})
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false)
	if d.listener != nil {
		_ = d.listener.Close()
	}
	d.listener = listener
	go d.accept(listener)
	// A box may put a link in its socket's place at any moment, which must lead nowhere outside the folder.
	dir, err := os.OpenRoot(filepath.Dir(d.path))
	if err != nil {
		return err
	}
	d.file, err = dir.Lstat(filepath.Base(d.path))
	return errors.Join(err, dir.Chmod(filepath.Base(d.path), d.mode), dir.Close())
}

func (d *door) accept(listener *net.UnixListener) {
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
		case d.arrivals <- conn:
		case <-d.closed:
			_ = conn.Close()
		}
	}
}

func (d *door) missing() bool {
	_, err := os.Lstat(d.path)
	return errors.Is(err, fs.ErrNotExist)
}

// close removes the socket, unless another has taken its place.
func (d *door) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.listener == nil {
		return
	}
	if now, err := os.Lstat(d.path); err == nil && os.SameFile(now, d.file) {
		_ = os.Remove(d.path)
	}
	close(d.closed)
	_ = d.listener.Close()
	d.listener = nil
}
