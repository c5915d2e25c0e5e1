package mcp

import (
	"bufio"
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// errInput marks a failure to read the input, as opposed to a fault in one message.
var errInput = errors.New("cannot read the input")

// jsonLines passes on the lines of the input that are JSON, and answers the others itself. The SDK would end at the first.
type jsonLines struct {
	io.Closer
	in  *bufio.Reader
	out *output
	// pending is what is left of the latest line, and err what ended the input.
	pending []byte
	err     error
}

// Read implements io.Reader.
func (l *jsonLines) Read(p []byte) (int, error) {
	for len(l.pending) == 0 {
		if l.err != nil {
			return 0, fmt.Errorf("%w: %w", errInput, l.err)
		}
		line, fits := l.next()
		switch line = bytes.TrimSpace(line); {
		case !fits:
			l.out.refuse(jsonrpc.CodeInvalidRequest, "the line is too long")
		case len(line) == 0:
		case !jsontext.Value(line).IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)):
			l.out.refuse(jsonrpc.CodeParseError, "the line is not JSON")
		default:
			l.pending = append(line, '\n')
		}
	}
	n := copy(p, l.pending)
	l.pending = l.pending[n:]
	return n, nil
}

// next reads to the end of a line, and keeps no more of it than a message may have.
func (l *jsonLines) next() (line []byte, fits bool) {
	for {
		piece, err := l.in.ReadSlice('\n')
		if len(line) <= sdk.DefaultMaxLineLength {
			line = append(line, piece...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			l.err = err
			return line, len(line) <= sdk.DefaultMaxLineLength
		}
	}
}

// output keeps the SDK's lines and those of refuse from mixing.
type output struct {
	io.WriteCloser
	mu sync.Mutex
}

// Write implements io.Writer.
func (o *output) Write(line []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.WriteCloser.Write(line)
}

// refuse answers a line whose id is not known. The message is plain ASCII.
func (o *output) refuse(code int, message string) {
	// If the output has closed, the next result finds that out.
	_, _ = fmt.Fprintf(o, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`+"\n", code, message)
}
