package integration

import (
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func descriptors(pid int) int {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	return len(entries)
}

// rawRequest opens a connection that makes one request some times, and never reads.
func rawRequest(w *rig.World, name, op, body string, times int) net.Conn {
	conn, err := net.Dial("unix", w.Home.Socket())
	rig.Must(w.T, err)
	request := fmt.Sprintf("PUB relay.v1.%s _INBOX.%s.a %d\r\n%s\r\n", op, name, len(body), body)
	_, err = fmt.Fprintf(conn, "CONNECT {\"name\":%q,\"verbose\":false}\r\nSUB _INBOX.%s.a 1\r\n%s", name, name, strings.Repeat(request, times))
	rig.Must(w.T, err)
	return conn
}

func TestClientsThatStopReadingOrDropStallNobodyAndLeakNothing(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	broker := w.Launch(rig.Cmd{Program: "relay"})
	w.Until("it serves", func() bool { _, ok := w.Broker(); return ok })
	w.Run("web", "join", "--as", "readers").OK()
	w.Run("web", "join").OK()
	w.Run("api", "send", "web", strings.Repeat("x", 60<<10)).OK()
	before := descriptors(broker.Process.Pid)

	deaf := rawRequest(w, "deaf", "show", `{"id":"m1"}`, 300)
	var conns []net.Conn
	for i := range 1000 {
		conns = append(conns, rawRequest(w, fmt.Sprint("c", i), "recv", `{"caller":{"as":"readers"},"wait":true}`, 1))
	}
	w.Run("api", "send", "readers", "taken, and never acknowledged").OK()
	w.Run("web", "recv").OK()
	for _, conn := range append(conns, deaf) {
		rig.Must(t, conn.Close())
	}
	rig.Contains(t, w.Run("web", "recv", "--as", "readers", "--wait").OK(), "never acknowledged")
	w.UntilState("readers", protocol.Away)
	w.Until("the descriptors are back", func() bool { return descriptors(broker.Process.Pid) <= before+2 })

	rig.Must(t, broker.Process.Signal(syscall.SIGQUIT)) // The runtime lists every goroutine.
	if goroutines := strings.Count(broker.Wait().Err, "\ngoroutine "); goroutines < 10 || goroutines > 250 {
		t.Fatalf("the broker has %d goroutines", goroutines)
	}
}

func TestEveryLimitRefusesClearlyAndEvictsNothing(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "max_sessions = 3", "max_pending_bytes = 10")
	w.Launch(rig.Cmd{Program: "sh", Args: []string{"-c", "ulimit -n 200 && exec relay"}})
	w.Until("it serves", func() bool { _, ok := w.Broker(); return ok })
	a, b, c := w.Client("api", "a"), w.Client("api", "b"), w.Client("api", "c")
	rig.Contains(t, w.Run("api", "join").Fails(protocol.Limit), "max_sessions")
	_, err := a.Send(t.Context(), "b", "ten bytes.")
	rig.Must(t, err)
	rig.Contains(t, w.Run("api", "send", "--as", "c", "b", "x").Fails(protocol.Limit), "max_pending_bytes")

	var waits sync.WaitGroup
	refusals := make(chan error, 1100)
	for _, reader := range []*client.Client{c, w.Client("api", "c")} {
		for range 550 {
			waits.Go(func() {
				_, err := reader.Recv(t.Context(), client.RecvOptions{Wait: true})
				refusals <- err
			})
		}
	}
	t.Cleanup(waits.Wait)
	rig.Is(t, <-refusals, protocol.Limit)

	for connections := 0; err == nil; connections++ {
		if _, err = w.Client("api", "").Info(t.Context()); connections > 100 {
			t.Fatal("one process has taken every connection")
		}
	}
	rig.Is(t, err, protocol.Limit)
	rig.Contains(t, w.Run("api", "recv", "--as", "b").OK(), "ten bytes.")
	rig.Must(t, b.Close())
	rig.Must(t, a.Close())
	rig.Must(t, c.Close())
}
