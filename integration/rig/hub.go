package rig

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var buildHub = sync.OnceValue(func() error { return Build(false, "integration/hubnode") })

// Hub is NATS servers on loopback, each a process.
type Hub struct {
	*World
	// Addresses are where the nodes take clients.
	Addresses []string
	Nodes     []*Process
}

// FreeAddress returns a loopback address on which nothing listened a moment ago.
// Its port is below the range from which connections take theirs.
func FreeAddress(t testing.TB) string {
	for {
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 10000+rand.IntN(20000))); err == nil {
			Must(t, l.Close())
			return l.Addr().String()
		}
	}
}

// NewHub prepares one server, or a cluster, with these lines in each one's
// configuration. With none, it has JetStream and is open to all.
func NewHub(t testing.TB, nodes int, lines ...string) *Hub {
	t.Helper()
	Must(t, buildHub())
	h := &Hub{World: New(t), Nodes: make([]*Process, nodes)}
	if len(lines) == 0 {
		lines = []string{"jetstream { store_dir: $HUB_STORE }"}
	}
	var routes []string
	for range nodes {
		h.Addresses, routes = append(h.Addresses, FreeAddress(t)), append(routes, FreeAddress(t))
	}
	for i := range nodes {
		config := fmt.Sprintf("server_name: n%d\nlisten: %q\n%s\n", i, h.Addresses[i], strings.Join(lines, "\n"))
		if nodes > 1 { // A client that was told of the other nodes could go round a Cable.
			config += fmt.Sprintf("cluster { name: hub, no_advertise: true, listen: %q, routes: [\"nats://%s\"] }\n", routes[i], strings.Join(routes, `", "nats://`))
		}
		h.Write(fmt.Sprint("node", i, ".conf"), config)
	}
	return h
}

// Start starts each node that is not running, and waits until it takes connections.
func (h *Hub) Start() *Hub {
	h.T.Helper()
	for i, node := range h.Nodes {
		if node == nil || node.Ended() {
			name := fmt.Sprint("node", i)
			h.Nodes[i] = h.Launch(Cmd{Program: filepath.Join(Bin, "hubnode"), Args: []string{name + ".conf"}, Env: []string{fmt.Sprintf("HUB_STORE=%q", h.Path(name))}})
		}
	}
	for _, node := range h.Nodes {
		h.Until("the node is ready", func() bool { return node.Ended() || strings.Contains(node.err.String(), "Server is ready") })
		Contains(h.T, node.err.String(), "Server is ready")
	}
	return h
}

// URL returns the nodes as one URL, each behind a prefix such as "nats://".
func (h *Hub) URL(prefix string) string { return prefix + strings.Join(h.Addresses, ","+prefix) }

// Link links a world's broker. It tries until a new cluster has elected its leaders.
func (w *World) Link(url, machine string, flags ...string) {
	w.T.Helper()
	var r Result
	defer func() { r.OK() }()
	w.Until("it is linked", func() bool {
		r = w.Run("shop", append([]string{"link", url, "--machine", machine}, flags...)...)
		return !strings.Contains(r.Err, "(unreachable)")
	})
}

// Cable passes connections on to a hub, until it is cut.
type Cable struct {
	URL string

	mu    sync.Mutex
	conns []net.Conn
	// left is how many more bytes pass before the cut, or negative for any number.
	left int
}

// Cable returns a way to the hub that a test can cut. Each connection goes to the next node.
func (h *Hub) Cable() *Cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(h.T, err)
	c := &Cable{URL: "nats://" + listener.Addr().String(), left: -1}
	h.T.Cleanup(func() { _ = listener.Close() })
	go func() {
		for n := 0; ; n++ {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", h.Addresses[n%len(h.Addresses)]); err != nil {
				_ = near.Close()
			} else {
				go c.pass(near, far)
				go c.pass(far, near)
			}
		}
	}()
	return c
}

func (c *Cable) pass(to, from net.Conn) {
	defer func() { _, _ = to.Close(), from.Close() }()
	c.mu.Lock()
	c.conns = append(c.conns, from)
	c.mu.Unlock()
	for buffer := make([]byte, 4096); ; {
		n, err := from.Read(buffer)
		c.mu.Lock()
		if c.left >= 0 {
			n = min(n, c.left)
			if c.left -= n; c.left == 0 {
				err = io.EOF
			}
		}
		c.mu.Unlock()
		if _, failed := to.Write(buffer[:n]); err != nil || failed != nil {
			return
		}
	}
}

// CutAfter lets that many more bytes pass, and then none.
func (c *Cable) CutAfter(bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.left = bytes; bytes == 0 {
		for _, conn := range c.conns {
			_ = conn.Close()
		}
	}
}

// IsCut reports whether no more bytes pass.
func (c *Cable) IsCut() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.left == 0
}

// Mend lets everything pass again.
func (c *Cable) Mend() { c.CutAfter(-1) }
