// Package job runs a shell command so that all of it can be ended: the shell
// and whatever that has started, even if this process is killed.
package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"
)

// watchdog reads a job's process group from its input, and kills that group when the input closes.
const watchdog = `read group && { read end; kill -s KILL -- "-$group"; }`

// Job is a shell command in a session of its own, so it has no terminal to prompt on.
type Job struct {
	// Cmd takes the folder, environment and streams. Start it through the Job.
	Cmd *exec.Cmd
	// Grace is the time between SIGTERM and SIGKILL. Zero kills at once.
	Grace time.Duration

	watchdog *exec.Cmd
	// watchdogInput is closed by the kernel when this process dies.
	watchdogInput io.WriteCloser
}

// New returns a job that has not started.
func New(script string) *Job { return &Job{Cmd: shell(script)} }

func shell(script string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", script)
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
func (j *Job) Start() (err error) {
	j.watchdog = shell(watchdog)
	j.watchdogInput, err = j.watchdog.StdinPipe()
	if err != nil {
		return err
	}
	if err := j.watchdog.Start(); err != nil {
		return err
	}
	if err := j.Cmd.Start(); err != nil {
		j.stopWatchdog()
		return err
	}
	_, _ = fmt.Fprintln(j.watchdogInput, j.Cmd.Process.Pid) // Without its watchdog, the job still runs.
	return nil
}

func (j *Job) stopWatchdog() {
	_ = j.watchdog.Process.Kill()
	_ = j.watchdog.Wait()
}

// Signal sends a signal to all of the job, and reports whether any of it was there.
func (j *Job) Signal(signal syscall.Signal) bool {
	return syscall.Kill(-j.Cmd.Process.Pid, signal) == nil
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
		if err == nil || errors.Is(err, exec.ErrWaitDelay) {
			return nil
		}
		j.end()
		return err
	case <-ctx.Done():
		j.end()
		<-exited
		return context.Cause(ctx)
	}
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
