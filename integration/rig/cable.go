package rig

import (
	"io"
	"net"
	"regexp"
	"sync"
	"time"
)

// Cable passes connections on to a hub, after the hub's delay, until it is cut.
type Cable struct {
	URL   string
	delay time.Duration

	mu    sync.Mutex
	conns []net.Conn
	// client is the latest connection from a broker.
	client net.Conn
	// left is how many more bytes pass before the cut, or negative for any number.
	left int
	// version, if set, replaces the one that a server gives.
	version string
}

// Cable returns a way to the hub that a test can cut. Each connection goes to the next node.
func (h *Hub) Cable() *Cable { return h.cableTo(h.Addresses...) }

func (h *Hub) cableTo(addresses ...string) *Cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(h.T, err)
	c := &Cable{URL: "nats://" + listener.Addr().String(), delay: h.delay, left: -1}
	h.T.Cleanup(func() { _ = listener.Close() })
	go func() {
		for n := 0; ; n++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", addresses[n%len(addresses)]); err != nil {
				_ = client.Close()
			} else {
				c.mu.Lock()
				c.client = client
				c.mu.Unlock()
				go c.pass(client, server)
				go c.pass(server, client)
			}
		}
	}()
	return c
}

// chunk is bytes on their way, and when they arrive.
type chunk struct {
	data []byte
	due  time.Time
}

// pass copies one direction. It reads on while earlier bytes wait, so delays do not add up.
func (c *Cable) pass(to, from net.Conn) {
	c.mu.Lock()
	c.conns = append(c.conns, from)
	c.mu.Unlock()
	chunks := make(chan chunk, 1024)
	defer close(chunks)
	go func() {
		for next := range chunks {
			<-time.After(time.Until(next.due))
			if _, err := to.Write(next.data); err != nil {
				_ = from.Close()
			}
		}
		_, _ = to.Close(), from.Close()
	}()
	for {
		data, err := c.read(from)
		chunks <- chunk{data, time.Now().Add(c.delay)}
		if err != nil {
			return
		}
	}
}

var serverVersion = regexp.MustCompile(`(INFO \{[^\n]*?"version":")[^"]*`)

// read returns the next bytes that are to pass.
func (c *Cable) read(from net.Conn) ([]byte, error) {
	buffer := make([]byte, 4096)
	n, err := from.Read(buffer)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.left >= 0 {
		n = min(n, c.left)
		c.left -= n
		if c.left == 0 {
			err = io.EOF
		}
	}
	if c.version != "" {
		return serverVersion.ReplaceAll(buffer[:n], []byte("${1}"+c.version)), err
	}
	return buffer[:n], err
}

// ClaimVersion makes the server seem to be of another version, to later connections.
func (c *Cable) ClaimVersion(version string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version = version
}

// Complain sends the broker an error, as if from the hub.
func (c *Cable) Complain(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, _ = io.WriteString(c.client, "-ERR '"+text+"'\r\n")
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
