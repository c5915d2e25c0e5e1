package messages

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/relay/relay/internal/job"
)

// A tap is a pipe that passes a command's output on, and keeps its end.
type tap struct {
	// inlet is for the command to write to.
	inlet, outlet *os.File
	to            io.Writer
	kept          *job.Tail
	copied        chan error
}

func newTap(to io.Writer, kept *job.Tail) (t *tap, err error) {
	t = &tap{to: to, kept: kept, copied: make(chan error, 1)}
	if t.outlet, t.inlet, err = os.Pipe(); err != nil {
		return nil, err
	}
	go func() {
		_, err := io.Copy(io.MultiWriter(kept, to), t.outlet)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			_ = t.outlet.Close() // An output that takes no more is for the command to meet.
		}
		t.copied <- err
	}()
	return t, nil
}

// finish passes on all that an ended command wrote, however slow the reader.
// What it left running in the background keeps its output, through cat.
func (t *tap) finish() error {
	const largestPipe = 1 << 20
	_ = t.inlet.Close()
	_ = t.outlet.SetReadDeadline(time.Now())
	if err := <-t.copied; !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	rest, n, ended := make([]byte, 2*largestPipe), 0, false
	if raw, err := t.outlet.SyscallConn(); err == nil {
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
	if _, err := io.Copy(io.MultiWriter(t.kept, t.to), bytes.NewReader(rest[:n])); err != nil || ended {
		return err
	}
	_ = syscall.SetNonblock(int(t.outlet.Fd()), false)
	cat := exec.Command("cat")
	cat.Stdin, cat.Stdout = t.outlet, t.to
	return cat.Start()
}
