package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

var buildHub = sync.OnceValue(func() error { return Build(false, "integration/hubnode") })

// Hub is NATS servers on loopback, each a process.
type Hub struct {
	*World
	// Addresses are where the nodes take clients.
	Addresses []string
	Nodes     []*Process

	// delay is that of each new Cable, and delayed has the address of one for each node.
	delay   time.Duration
	delayed []string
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
func (h *Hub) URL(prefix string) string {
	addresses := h.Addresses
	if h.delay > 0 {
		addresses = h.delayed
	}
	return prefix + strings.Join(addresses, ","+prefix)
}

// Delay makes bytes take that long to the hub, and as long back, through URL and through each later Cable.
func (h *Hub) Delay(delay time.Duration) *Hub {
	h.delay, h.delayed = delay, nil
	if delay > 0 {
		for _, address := range h.Addresses {
			h.delayed = append(h.delayed, strings.TrimPrefix(h.cableTo(address).URL, "nats://"))
		}
	}
	return h
}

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
