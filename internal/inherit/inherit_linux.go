package inherit

import "golang.org/x/sys/unix"

// shedThread unblocks all signals, and undoes taskset, chrt and ionice where that is allowed.
func shedThread() {
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil)
	var all unix.CPUSet
	all.Fill()
	_ = unix.SchedSetaffinity(0, &all)
	_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_NORMAL, Nice: int32(niceness())}, 0)
	const thisThread, defaultClass = 1, 0
	_, _, _ = unix.Syscall(unix.SYS_IOPRIO_SET, thisThread, 0, defaultClass)
}

func niceness() int {
	priority, err := unix.Getpriority(unix.PRIO_PROCESS, 0)
	if err != nil {
		return 0
	}
	return 20 - priority // The system call returns no negative numbers.
}
