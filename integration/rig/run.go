package rig

import (
	"bytes"
	"cmp"
	"encoding/json/v2"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/relay/relay/protocol"
)

// Cmd is a program to run in a world.
type Cmd struct {
	// Program is relayctl unless set.
	Program string
	Dir     string
	Args    []string
	// Env is added to the world's.
	Env    []string
	Stdin  io.Reader
	Stdout io.Writer
	// Group has the end of the test kill its children too, so that none starts another broker.
	Group bool
}

// Result is what a program did.
type Result struct {
	T        testing.TB `json:"-"`
	Out, Err string
	Status   int
}

// OK fails the test unless the program succeeded, and returns its output.
func (r Result) OK() string {
	r.T.Helper()
	if r.Status != 0 {
		r.T.Fatalf("exit status %d\n%s%s", r.Status, r.Out, r.Err)
	}
	return r.Out
}

// Fails fails the test unless the program ended with the code and its exit
// status, and returns its standard error.
func (r Result) Fails(code protocol.Code) string {
	r.T.Helper()
	if r.Status != int(code.Class()) || !strings.Contains(r.Err, string(code)) {
		r.T.Fatalf("exit status %d, want %d and %s\n%s%s", r.Status, code.Class(), code, r.Out, r.Err)
	}
	return r.Err
}

// Lines decodes the output of a program that succeeded with --json.
func Lines[T any](r Result) []T {
	r.T.Helper()
	var all []T
	for line := range strings.Lines(r.OK()) {
		var v T
		Must(r.T, json.Unmarshal([]byte(line), &v))
		all = append(all, v)
	}
	return all
}

// One is Lines for exactly one line.
func One[T any](r Result) T {
	r.T.Helper()
	all := Lines[T](r)
	if len(all) != 1 {
		r.T.Fatalf("got %d lines, want 1:\n%s", len(all), r.Out)
	}
	return all[0]
}

// Run runs relayctl in one of the world's folders.
func (w *World) Run(dir string, args ...string) Result {
	w.T.Helper()
	return w.Exec(Cmd{Dir: dir, Args: args})
}

// Exec runs a program to its end.
func (w *World) Exec(c Cmd) Result {
	w.T.Helper()
	return w.Launch(c).Wait()
}

// Start starts relayctl in one of the world's folders.
func (w *World) Start(dir string, args ...string) *Process {
	w.T.Helper()
	return w.Launch(Cmd{Dir: dir, Args: args})
}

// Command prepares a program, for a caller that starts it in its own way.
func (w *World) Command(c Cmd) *exec.Cmd {
	program := cmp.Or(c.Program, "relayctl")
	if strings.HasPrefix(program, "relay") {
		program = filepath.Join(Bin, program)
	}
	cmd := exec.Command(program, c.Args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout = w.Path(c.Dir), slices.Concat(w.Env, c.Env), c.Stdin, c.Stdout
	return cmd
}

// Process is a running program. The end of the test kills it.
type Process struct {
	*exec.Cmd
	w        *World
	out, err buffer
	ended    chan struct{}
}

// Launch starts a program.
func (w *World) Launch(c Cmd) *Process {
	w.T.Helper()
	p := &Process{Cmd: w.Command(c), w: w, ended: make(chan struct{})}
	if p.Stderr = &p.err; c.Stdout == nil {
		p.Stdout = &p.out
	}
	p.WaitDelay, p.SysProcAttr = time.Second, &syscall.SysProcAttr{Setpgid: c.Group}
	Must(w.T, p.Start())
	go func() {
		defer close(p.ended)
		_ = p.Cmd.Wait() // Its state has the verdict.
	}()
	w.T.Cleanup(func() {
		if p.Kill(); c.Group {
			_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
		}
	})
	return p
}

// Kill ends the program with SIGKILL, and waits for that.
func (p *Process) Kill() {
	_ = p.Process.Kill()
	<-p.ended
}

// Ended reports whether the program has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Wait waits for the program's end.
func (p *Process) Wait() Result {
	p.w.T.Helper()
	select {
	case <-p.ended:
	case <-time.After(Patience):
		p.w.T.Fatalf("%v did not end\n%s%s", p.Args, p.Printed(), p.err.String())
	}
	return Result{T: p.w.T, Out: p.Printed(), Err: p.err.String(), Status: p.ProcessState.ExitCode()}
}

// Printed returns the output so far.
func (p *Process) Printed() string { return p.out.String() }

// UntilPrinted waits until the output has the text.
func (p *Process) UntilPrinted(text string) {
	p.w.T.Helper()
	p.w.Until(text+" is printed", func() bool { return p.Ended() || strings.Contains(p.Printed(), text) })
	Contains(p.w.T, p.Printed()+p.err.String(), text)
}

type buffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.String()
}
