package inherit

import "golang.org/x/sys/unix"

// shedThread has nothing to call on macOS. Go itself unblocks the signals that stop a broker.
func shedThread() {}

func niceness() int {
	priority, _ := unix.Getpriority(unix.PRIO_PROCESS, 0)
	return priority
}
