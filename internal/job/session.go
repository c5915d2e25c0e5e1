package job

import (
	"os"
	"slices"
	"strconv"
	"syscall"

	"github.com/relay/relay/identity"
)

// watchdog reads a job's session from its input, and kills the job when the input closes.
// A shell can kill only the first process group, and leaves the others to the program $1, if there is one.
const watchdog = `read session && { read end; kill -s KILL -- "-$session"; [ -z "$1" ] || exec "$1" ` + killFlag + ` "$session"; }`

// killFlag is the hidden argument with which a watchdog runs the program.
const killFlag = "--kill-job"

// takesKillFlag is set if this program has called ServeWatchdog.
var takesKillFlag bool

// ServeWatchdog is the first call in the main function of a program that runs jobs. If a
// watchdog has run the program, it kills that watchdog's job and exits. In a program that
// does not call it, only a job's first process group is killed when the program dies.
func ServeWatchdog() {
	takesKillFlag = true
	if len(os.Args) != 3 || os.Args[1] != killFlag {
		return
	}
	// To kill(2), the groups 0 and 1 mean the caller's own group and every process.
	if session, err := strconv.ParseInt(os.Args[2], 10, 32); err == nil && session > 1 {
		signalSession(int(session), syscall.SIGKILL)
		os.Exit(0)
	}
}

// watchdogProgram returns the program that takes killFlag, or "".
func watchdogProgram() string {
	if !takesKillFlag {
		return ""
	}
	program, _ := os.Executable()
	return program
}

// signalSession sends a signal once to each process group of a session, and reports whether there was any.
func signalSession(session int, signal syscall.Signal) (found bool) {
	// The first group is known even where processes cannot be listed.
	groups := appendNewGroups([]int{session}, session)
	if signal == syscall.SIGCONT {
		slices.Reverse(groups) // A shell with job control must not wake to find its child suspended.
	}
	for i := 0; i < len(groups); i++ {
		found = syscall.Kill(-groups[i], signal) == nil || found
		if i == len(groups)-1 && (signal == syscall.SIGKILL || signal == syscall.SIGSTOP) {
			groups = appendNewGroups(groups, session) // The job may have made another meanwhile.
		}
	}
	return found
}

func appendNewGroups(groups []int, session int) []int {
	for _, group := range identity.Groups(session) {
		if !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	return groups
}
