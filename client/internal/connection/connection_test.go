package connection

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/protocol"
)

// withoutBroker returns a connector to a socket that does not exist.
func withoutBroker(t *testing.T) *Connector {
	dir, err := os.MkdirTemp("/tmp", "relay") // t.TempDir is too deep for a socket.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	c, err := New(Options{Socket: filepath.Join(dir, "relay.sock")})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestNoBrokerIsStartedForASocketThatIsNamedOutright(t *testing.T) {
	if _, err := withoutBroker(t).Get(t.Context(), false); !errors.Is(err, ErrNotRunning) || !errors.Is(err, protocol.Unreachable) {
		t.Fatalf("got %v", err)
	}
}

func TestAResumingCallGivesUpOnABrokerThatWasStopped(t *testing.T) {
	c := withoutBroker(t)
	if err := os.WriteFile(home.StopMark(c.Socket()), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Get(t.Context(), true); !errors.Is(err, ErrStopped) {
		t.Fatalf("got %v", err)
	}
}

func TestARevokedSocketIsNotSaidToComeBack(t *testing.T) {
	for mark, want := range map[string]string{home.Revoked: "the socket ", "": "the broker was stopped, or the socket "} {
		c := withoutBroker(t)
		if err := os.WriteFile(home.StopMark(c.Socket()), []byte(mark), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := c.Get(t.Context(), true)
		if e := protocol.AsError(err); !errors.Is(err, ErrStopped) || e.Message != want+c.Socket()+" was revoked" || e.Hint == ErrStopped.Hint {
			t.Errorf("with the mark %q: got %+v", mark, e)
		}
	}
}

func TestAClosedConnectorDoesNotDial(t *testing.T) {
	c := withoutBroker(t)
	c.Close()
	if _, err := c.Get(t.Context(), false); !errors.Is(err, protocol.Unreachable) || errors.Is(err, ErrNotRunning) {
		t.Fatalf("got %v", err)
	}
}

func TestAPassedDeadlineMatchesBothKindsOfTimeout(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	if _, err := withoutBroker(t).Get(ctx, true); !errors.Is(err, protocol.Timeout) || !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
}

func TestARefusalIsAFullBacklogWhileABrokerHoldsItsHome(t *testing.T) {
	c, err := New(Options{Home: filepath.Dir(withoutBroker(t).Socket()), NoStart: true})
	if err != nil {
		t.Fatal(err)
	}
	c.refusesWhenFull = true
	refusing, err := net.ListenUnix("unix", &net.UnixAddr{Name: c.Socket(), Net: "unix"})
	if err != nil {
		t.Fatal(err)
	}
	refusing.SetUnlinkOnClose(false)
	lock := flock.New(c.home.Lock())
	if err := errors.Join(refusing.Close(), lock.Lock()); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := c.Get(ctx, false); !errors.Is(err, protocol.Timeout) {
		t.Fatalf("with a broker, got %v", err)
	}
	_ = lock.Close()
	if _, err := c.Get(t.Context(), false); !errors.Is(err, ErrNotRunning) {
		t.Fatalf("with none, got %v", err)
	}
}
