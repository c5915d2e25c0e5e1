package runner

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// supervise runs cmd and passes signals on to it. It returns the exit status as a
// shell would give it, and the outcome in words.
func supervise(cmd *exec.Cmd) (status int, outcome string) {
	signals := make(chan os.Signal, 8)
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2} {
		if !signal.Ignored(s) { // Under nohup, the command is to ignore it too.
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A closed output must end the command, not this process.
	err := cmd.Start()
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return 127, "could not start: " + err.Error()
	}
	if err != nil {
		return 126, "could not start: " + err.Error()
	}
	go func() {
		for s := range signals {
			// In the foreground, the command has already had Ctrl-C and Ctrl-\ from the terminal.
			if s != syscall.SIGINT && s != syscall.SIGQUIT || !inForeground() {
				_ = cmd.Process.Signal(s)
			}
		}
	}()
	_ = cmd.Wait() // ProcessState says how it ended.
	switch state := cmd.ProcessState.Sys().(syscall.WaitStatus); {
	case state.Signaled():
		return 128 + int(state.Signal()), "was ended by " + cmp.Or(unix.SignalName(state.Signal()), "a signal")
	case state.ExitStatus() != 0:
		return state.ExitStatus(), fmt.Sprintf("failed with exit status %d", state.ExitStatus())
	}
	return 0, "succeeded (exit status 0)"
}

// inForeground reports whether this process gets the signals of its terminal's keys.
func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer func() { _ = tty.Close() }()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && int(int32(group)) == syscall.Getpgrp()
}
