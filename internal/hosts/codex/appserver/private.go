package appserver

import (
	"bufio"
	"context"
	"io"
	"os/exec"
)

// Start runs a server of relay's own, which speaks on its standard streams and ends with Close.
func Start(ctx context.Context, server *exec.Cmd) (*Daemon, error) {
	in, err := server.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return nil, err
	}
	d := &Daemon{frames: pipes{server, in, bufio.NewReader(out)}}
	if err := d.greet(ctx); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// pipes carries one frame to a line. The server's own context ends a call that waits too long.
type pipes struct {
	server *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
}

func (p pipes) send(_ context.Context, frame []byte) error {
	_, err := p.in.Write(append(frame, '\n'))
	return err
}

func (p pipes) receive(context.Context) ([]byte, error) { return p.out.ReadBytes('\n') }

func (p pipes) close() {
	_ = p.in.Close()
	_ = p.server.Wait()
}
