package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// lines is a connection with one message on each line. It answers a line that is no message, where the SDK's own would end.
type lines struct {
	in  io.ReadCloser
	out io.WriteCloser
	// writing keeps two lines from mixing.
	writing sync.Mutex

	// received is unbuffered. It closes at the end of the input, which is then in err.
	received chan jsonrpc.Message
	err      error
	closed   chan struct{}
	closing  sync.Once
}

func newLines(in io.ReadCloser, out io.WriteCloser) *lines {
	return &lines{in: in, out: out, received: make(chan jsonrpc.Message), closed: make(chan struct{})}
}

// receive reads the input to its end. It has a goroutine of its own, because closing standard input does not end a read.
func (l *lines) receive() {
	defer close(l.received)
	for in := bufio.NewReaderSize(l.in, 64<<10); l.err == nil; {
		var line []byte
		line, l.err = readLine(in)
		if msg := l.decode(line); msg != nil {
			select {
			case l.received <- msg:
			case <-l.closed:
				l.err = io.EOF
			}
		}
	}
}

// readLine reads to the end of a line, and keeps little more of it than a message may have.
func readLine(in *bufio.Reader) (line []byte, err error) {
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var piece []byte
		if piece, err = in.ReadSlice('\n'); len(line) <= sdk.DefaultMaxLineLength {
			line = append(line, piece...)
		}
	}
	return line, err
}

// decode returns a line's message. If it has none, and is not empty, decode says why to the host.
func (l *lines) decode(line []byte) jsonrpc.Message {
	if len(line) > sdk.DefaultMaxLineLength {
		l.refuse(jsonrpc.CodeInvalidRequest, "the line is too long")
		return nil
	}
	msg, err := jsonrpc.DecodeMessage(line)
	switch {
	case err == nil:
		return msg
	case len(bytes.TrimSpace(line)) == 0:
	case jsontext.Value(line).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)):
		l.refuse(jsonrpc.CodeInvalidRequest, "the line is not a JSON-RPC 2.0 message")
	default:
		l.refuse(jsonrpc.CodeParseError, "the line is not JSON")
	}
	return nil
}

// refuse answers a line whose id is not known. The message is plain ASCII.
func (l *lines) refuse(code int, message string) {
	// If the output has closed, the next result finds that out.
	_ = l.writeLine(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`, code, message))
}

func (l *lines) writeLine(line []byte) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	_, err := l.out.Write(append(line, '\n'))
	return err
}

// Read implements sdk.Connection.
func (l *lines) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case msg, open := <-l.received:
		if !open {
			return nil, l.err
		}
		return msg, nil
	case <-l.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Write implements sdk.Connection.
func (l *lines) Write(ctx context.Context, msg jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(msg)
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	return l.writeLine(line)
}

// Close implements sdk.Connection.
func (l *lines) Close() (err error) {
	l.closing.Do(func() {
		close(l.closed)
		err = errors.Join(l.in.Close(), l.out.Close())
	})
	return err
}

// SessionID implements sdk.Connection.
func (*lines) SessionID() string { return "" }
