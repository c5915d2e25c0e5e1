// Package inherit deals with the limits and settings that a process gets from
// its parent. A broker serves everyone, so those of its first caller should not bind it.
package inherit

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// unlimited is the least value that means no limit, on Linux and on macOS.
const unlimited = 1<<63 - 1

// A limit is a resource limit that can get in a broker's way.
type limit struct {
	resource int
	// enough is the least value that does not.
	enough uint64
	// format describes a value, after it is divided by unit.
	format string
	unit   uint64
	// failure is the error of a call that meets the limit.
	failure syscall.Errno
}

var limits = []limit{
	{unix.RLIMIT_FSIZE, unlimited, "files of at most %d KiB (ulimit -f)", 1024, syscall.EFBIG},
	{unix.RLIMIT_NOFILE, 1024, "at most %d open files (ulimit -n)", 1, syscall.EMFILE},
	{unix.RLIMIT_CPU, unlimited, "at most %d s of processor time (ulimit -t)", 1, 0},
	{unix.RLIMIT_AS, unlimited, "at most %d KiB of address space (ulimit -v)", 1024, syscall.ENOMEM},
	{unix.RLIMIT_DATA, unlimited, "at most %d KiB of data (ulimit -d)", 1024, syscall.ENOMEM},
	{unix.RLIMIT_NPROC, 512, "at most %d processes (ulimit -u)", 1, syscall.EAGAIN},
	{unix.RLIMIT_STACK, 4 << 20, "a stack of at most %d KiB (ulimit -s)", 1024, 0},
}

// Shed resets as much as the system allows, for the programs that the calling
// goroutine then starts. It is for a process that exits once it has started them.
func Shed() {
	runtime.LockOSThread() // On Linux, priorities and blocked signals belong to a thread.
	for _, l := range limits {
		l.raise()
	}
	syscall.Umask(0o022)
	signal.Notify(make(chan os.Signal, 1)) // A child inherits that a signal is ignored, but not that it is caught.
	shedThread()
	_ = unix.Setpriority(unix.PRIO_PROCESS, 0, 0) // Remaining names what could not be reset.
}

func (l limit) raise() {
	var now syscall.Rlimit
	if syscall.Getrlimit(l.resource, &now) != nil {
		return
	}
	want := l.enough
	if want == unlimited {
		want = unix.RLIM_INFINITY
	}
	// Only a privileged process can raise a hard limit. The limit is set even if it
	// is high enough, or Go would give children the limit on open files that this process began with.
	if syscall.Setrlimit(l.resource, &syscall.Rlimit{Cur: max(now.Cur, want), Max: max(now.Max, want)}) != nil {
		_ = syscall.Setrlimit(l.resource, &syscall.Rlimit{Cur: now.Max, Max: now.Max})
	}
}

// describe returns "" unless the limit is low enough to matter.
func (l limit) describe() string {
	var now syscall.Rlimit
	if syscall.Getrlimit(l.resource, &now) != nil || now.Cur >= l.enough-1 { // Go keeps the limit on open files one short.
		return ""
	}
	return fmt.Sprintf(l.format, now.Cur/l.unit)
}

// Remaining describes the limits and the priority that hold this process back.
func Remaining() (found []string) {
	for _, l := range limits {
		if text := l.describe(); text != "" {
			found = append(found, text)
		}
	}
	if n := niceness(); n > 0 {
		found = append(found, fmt.Sprintf("a low priority (nice %d)", n))
	}
	return found
}

// Cause describes the limit that explains err, or returns "" if none does.
// It goes by the error's text, which is all that JetStream passes on.
func Cause(err error) string {
	for _, l := range limits {
		if text := l.describe(); text != "" && l.failure != 0 && strings.Contains(err.Error(), l.failure.Error()) {
			return text
		}
	}
	return ""
}
