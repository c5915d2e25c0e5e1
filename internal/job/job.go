// Package job runs a shell command so that all of it can be ended: the shell
// and whatever that has started, even if this process is killed.
package job

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Job is a shell command in a session of its own, so it has no terminal to prompt on.
// Every process in that session is part of the job.
type Job struct {
	// Cmd takes the folder, environment and streams. Start it through the Job.
	Cmd *exec.Cmd
	// Grace is the time between SIGTERM and SIGKILL. Zero kills at once.
	Grace time.Duration

	watchdog *exec.Cmd
	// watchdogInput is closed by the kernel when this process dies.
	watchdogInput io.WriteCloser
}

// New returns a job that has not started. Its shell first names itself to the watchdog,
// because this process could be killed between starting the shell and doing that.
func New(script string) *Job { return &Job{Cmd: shell("echo $$ >&3; exec 3>&-; " + script)} }

func shell(script string, args ...string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", append([]string{"-c", script}, args...)...)
	// WaitDelay bounds the wait for output that a command in the background keeps open.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, time.Second
	return cmd
}

// Run starts the job and waits for it.
func (j *Job) Run(ctx context.Context) error {
	if err := j.Start(); err != nil {
		return err
	}
	return j.Wait(ctx)
}

// Start starts the job.
func (j *Job) Start() error {
	j.watchdog = shell(watchdog, "sh", watchdogProgram())
	input, output, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = input.Close() }()
	j.watchdog.Stdin, j.watchdogInput, j.Cmd.ExtraFiles = input, output, []*os.File{output}
	if err := j.watchdog.Start(); err != nil {
		_ = output.Close()
		return err
	}
	if err := j.Cmd.Start(); err != nil {
		j.stopWatchdog()
		return err
	}
	return nil
}

func (j *Job) stopWatchdog() {
	_ = j.watchdog.Process.Kill()
	_ = j.watchdog.Wait()
	_ = j.watchdogInput.Close()
}

// Signal sends a signal to all of the job, and reports whether any of it was there.
func (j *Job) Signal(signal syscall.Signal) bool {
	return signalSession(j.Cmd.Process.Pid, signal)
}

// Wait waits for the shell. If that fails, or ctx ends first, the whole job is
// ended. What a job that succeeds has left in the background goes on.
func (j *Job) Wait(ctx context.Context) error {
	defer j.stopWatchdog()
	var err error
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		err = j.Cmd.Wait()
	}()
	select {
	case <-exited:
	case <-ctx.Done():
		// A shell that has exited already, and whose output is still being copied, keeps its result.
		if !errors.Is(j.Cmd.Process.Signal(syscall.Signal(0)), os.ErrProcessDone) {
			j.end()
			<-exited
			return context.Cause(ctx)
		}
		<-exited
	}
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	j.end()
	return err
}

// end sends SIGTERM to all of the job, and SIGKILL once it has gone or Grace has passed.
func (j *Job) end() {
	if j.Grace > 0 && j.Signal(syscall.SIGTERM) {
		j.Signal(syscall.SIGCONT)
		for deadline := time.Now().Add(j.Grace); j.Signal(0) && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
	}
	j.Signal(syscall.SIGKILL)
}
