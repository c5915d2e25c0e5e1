package git

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
)

// ErrMissing is for a file whose content the repository does not have.
var ErrMissing = errors.New("its content has not been fetched")

// Blobs reads committed files through one git process, which starts at the first Read. It is safe for concurrent use.
type Blobs struct {
	runner Runner

	mu  sync.Mutex
	cmd *exec.Cmd
	in  io.Writer
	out *bufio.Reader
}

// NewBlobs returns a reader of the objects that r can see.
func NewBlobs(r Runner) *Blobs { return &Blobs{runner: r} }

// Read returns a file's content, or an error such as ErrMissing or ErrTooLarge.
func (b *Blobs) Read(ctx context.Context, id string) ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cmd == nil {
		if err := b.start(ctx); err != nil {
			return nil, err
		}
	}
	content, err := b.read(id)
	if err != nil && !errors.Is(err, ErrMissing) && !errors.Is(err, ErrTooLarge) {
		b.stop()
		err = cmp.Or(context.Cause(ctx), fmt.Errorf("git could not read the object %s", id))
	}
	return content, err
}

func (b *Blobs) start(ctx context.Context) error {
	cmd := b.runner.command(ctx, "cat-file", "--batch-command")
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := start(cmd); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	b.cmd, b.in, b.out = cmd, in, bufio.NewReader(out)
	return nil
}

func (b *Blobs) read(id string) ([]byte, error) {
	if _, err := b.ask("info", id); err != nil {
		return nil, err
	}
	size, err := b.ask("contents", id)
	if err != nil {
		return nil, err
	}
	content := make([]byte, size+1) // A newline follows it.
	_, err = io.ReadFull(b.out, content)
	return content[:size], err
}

// ask sends a command, and returns the size in the first line of the answer.
func (b *Blobs) ask(command, id string) (size uint64, err error) {
	if _, err := fmt.Fprintln(b.in, command, id); err != nil {
		return 0, err
	}
	line, err := b.out.ReadString('\n')
	if err != nil {
		return 0, err
	}
	if strings.HasSuffix(line, " missing\n") {
		return 0, ErrMissing
	}
	if _, err := fmt.Sscanf(line, id+" blob %d", &size); err != nil {
		return 0, err
	}
	if size > MaxFile {
		return 0, ErrTooLarge
	}
	return size, nil
}

// Close ends the process.
func (b *Blobs) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stop()
}

func (b *Blobs) stop() {
	if b.cmd != nil {
		_ = b.cmd.Process.Kill() // It only reads, so there is nothing for it to finish.
		_ = b.cmd.Wait()
		b.cmd = nil
	}
}
