package sockets

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/relay/relay/broker/internal/listener"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/protocol"
)

// listen opens a socket, unless its folder, once mounted, would give the container more than that.
// moving is the container whose socket this is, if it has one already.
func (ss *Sockets) listen(path string, moving record.SessionID) (*listener.Listener, error) {
	dir := filepath.Dir(path)
	if info, err := os.Stat(path); !filepath.IsAbs(path) || err == nil && info.IsDir() {
		return nil, protocol.Errorf(protocol.Usage, "%s is not the absolute path of a socket", path).Hintf("give --path DIR/relay.sock")
	}
	if err := cmp.Or(checkPrivate(dir), ss.checkApart(dir, moving)); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, protocol.Errorf(protocol.Usage, "%v", err)
	}
	l, err := listener.Open(path, 0o666)
	if err != nil {
		return nil, protocol.Errorf(protocol.Usage, "%v", err).Hintf("choose another path")
	}
	return l, nil
}

func within(path, dir string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}

// checkApart refuses a folder that has the broker's own files, or another container's socket.
func (ss *Sockets) checkApart(dir string, moving record.SessionID) error {
	real, own := home.Resolve(dir), ss.options.Home
	if within(string(own), real) || within(ss.options.MainSocket, real) || within(real, own.Store()) {
		return protocol.Errorf(protocol.Usage, "mounting %s would give the container the broker's own files", dir).Hintf("give each socket a folder of its own")
	}
	stored, err := ss.stored()
	for _, s := range stored {
		if other := home.Resolve(filepath.Dir(s.Path)); s.Session != moving && (within(other, real) || within(real, other)) {
			return protocol.Errorf(protocol.Usage, "%s and the folder of %s overlap, so one container would get both sockets", dir, s.Name).
				Hintf("give each socket a folder of its own")
		}
	}
	return err
}

// checkPrivate refuses a folder, which need not exist yet, that other users can
// enter. A container's socket is open to every uid, so nothing else protects it.
func checkPrivate(dir string) error {
	for at := home.Resolve(dir); !private(at); at = filepath.Dir(at) {
		if at == filepath.Dir(at) {
			return protocol.Errorf(protocol.Usage, "other users can enter %s, and could speak as the container", dir).
				Hintf("use a folder under ~/.relay/containers, or run chmod 700 on one of yours above it")
		}
	}
	return nil
}

func private(dir string) bool {
	const groupOrOthersEnter = 0o011
	var st syscall.Stat_t
	return syscall.Stat(dir, &st) == nil && int(st.Uid) == os.Geteuid() && st.Mode&groupOrOthersEnter == 0
}

// markRevoked tells the readers that follow a socket that it will not come back.
func markRevoked(socket string) {
	// O_EXCL follows no link that the container may have left there.
	if mark, err := os.OpenFile(home.StopMark(socket), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644); err == nil {
		_, _ = mark.WriteString(home.Revoked)
		_ = mark.Close()
	}
}
