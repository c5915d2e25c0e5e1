package runner

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/relay/relay/internal/job"
)

// An outputPipe passes a command's output on, and keeps its last bytes for the report.
type outputPipe struct {
	// writer is the end that the command writes to.
	writer, reader *os.File
	to             io.Writer
	tail           *job.Tail
	copied         chan error
}

func newOutputPipe(to io.Writer, tail *job.Tail) (*outputPipe, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p := &outputPipe{writer: writer, reader: reader, to: to, tail: tail, copied: make(chan error, 1)}
	go func() {
		_, err := io.Copy(io.MultiWriter(tail, to), p.reader)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			_ = p.reader.Close() // The command's next write fails, as it would have without this pipe.
		}
		p.copied <- err
	}()
	return p, nil
}

// finish passes on all that an ended command wrote, however slow the reader. If the
// command left a process in the background, cat goes on copying that one's output.
func (p *outputPipe) finish() error {
	const largestPipe = 1 << 20
	_ = p.writer.Close()
	_ = p.reader.SetReadDeadline(time.Now())
	if err := <-p.copied; !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	rest, n, ended := make([]byte, 2*largestPipe), 0, false
	if raw, err := p.reader.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			for !ended && n <= largestPipe {
				more, err := syscall.Read(int(fd), rest[n:]) // It does not block.
				if err != nil {
					return
				}
				n, ended = n+more, more == 0
			}
		})
	}
	if _, err := io.Copy(io.MultiWriter(p.tail, p.to), bytes.NewReader(rest[:n])); err != nil || ended {
		return err
	}
	_ = syscall.SetNonblock(int(p.reader.Fd()), false)
	cat := exec.Command("cat")
	cat.Stdin, cat.Stdout = p.reader, p.to
	return cat.Start()
}

func sameFile(a, b io.Writer) bool {
	stat := func(w io.Writer) (info fs.FileInfo) {
		if file, ok := w.(*os.File); ok {
			info, _ = file.Stat()
		}
		return info
	}
	return os.SameFile(stat(a), stat(b))
}
