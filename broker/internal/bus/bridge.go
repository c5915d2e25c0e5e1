package bus

import (
	"bytes"
	"encoding/json/v2"
	"io"
	"net"
	"sync"
	"time"
)

// A clientConn is a client's socket, joined to the server.
type clientConn struct {
	socket  net.Conn
	handler Handler
	// inbox is the name under which it hears answers, once it has given one.
	inbox string
}

// hurry keeps a client that does not read from holding up the shutdown.
func (client *clientConn) hurry() {
	_ = client.socket.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))
}

var buffers = sync.Pool{New: func() any { return new([16 << 10]byte) }}

// Serve joins a socket to the server until either end closes, and then closes
// the handler. It does not block.
func (b *Bus) Serve(socket net.Conn, handler Handler) {
	b.bridges.Go(func() {
		defer handler.Close()
		defer func() { _ = socket.Close() }()
		pipe, err := b.server.InProcessConn()
		if err != nil {
			return
		}
		defer func() { _ = pipe.Close() }()
		b.bridge(&clientConn{socket: socket, handler: handler}, pipe)
	})
}

func (b *Bus) bridge(client *clientConn, pipe net.Conn) {
	buffer := buffers.Get().(*[16 << 10]byte)
	defer buffers.Put(buffer)
	// The server's first line gives the id that it will stamp on requests. The
	// connection is filed under that id before the client can say anything.
	_ = pipe.SetReadDeadline(time.Now().Add(10 * time.Second))
	n, err := pipe.Read(buffer[:])
	line, _, _ := bytes.Cut(bytes.TrimPrefix(buffer[:n], []byte("INFO ")), []byte("\r\n"))
	var info struct {
		ID uint64 `json:"client_id"`
	}
	if err != nil || json.Unmarshal(line, &info) != nil || pipe.SetReadDeadline(time.Time{}) != nil {
		return
	}
	b.mu.Lock()
	b.conns[info.ID] = client
	b.mu.Unlock()
	defer func() {
		b.mu.Lock()
		delete(b.conns, info.ID)
		delete(b.inboxes, client.inbox)
		b.mu.Unlock()
	}()
	if _, err := client.socket.Write(bytes.Replace(buffer[:n], []byte(`"headers":true`), []byte(`"headers":false`), 1)); err != nil {
		return
	}
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		buffer := buffers.Get().(*[16 << 10]byte)
		defer buffers.Put(buffer)
		copyPlain(client.socket, pipe, buffer[:])
		_ = client.socket.Close()
		_ = pipe.Close()
	}()
	copyPlain(pipe, client.socket, buffer[:])
	// The server's last words, such as why it hung up, may still be on their way.
	client.hurry()
	_ = pipe.Close()
	<-answered
}

// copyPlain hides the socket's own copy methods, which would allocate a buffer.
func copyPlain(to io.Writer, from io.Reader, buffer []byte) {
	_, _ = io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buffer)
}
