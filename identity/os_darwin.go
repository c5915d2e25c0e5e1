package identity

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func socketPeer(fd int) (Peer, error) {
	cred, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return Peer{}, err
	}
	pid, err := unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	return Peer{UID: int(cred.Uid), PID: pid}, err
}

// inspect reads a running process. A zombie has ended.
func inspect(pid int) (p Process, parent int, ok bool) {
	const zombie = 5
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || info.Proc.P_stat == zombie {
		return p, 0, false
	}
	return Process{PID: pid, Start: uint64(info.Proc.P_starttime.Nano())}, int(info.Eproc.Ppid), true
}

// jobs returns a process's group, and the foreground group of its terminal, which is not positive if it has none.
func jobs(pid int) (own, foreground int) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0, 0
	}
	return int(info.Eproc.Pgid), int(info.Eproc.Tpgid)
}

// allPIDs lists the machine's processes, as far as they can be seen.
func allPIDs() (pids []int) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range all {
		if pid := int(all[i].Proc.P_pid); pid > 0 { // To getsid, 0 means the caller.
			pids = append(pids, pid)
		}
	}
	return pids
}

// Args returns the command line of p, or nil if it cannot be read.
func (p Process) Args() []string {
	_, args, _ := p.startedWith()
	return args
}

// Dir returns the folder that p works in, or "" if it cannot be read.
func (p Process) Dir() string {
	// This is proc_pidinfo with PROC_PIDVNODEPATHINFO, for which Go has no wrapper. It describes the working folder, then the root.
	const procInfo, pidInfo, vnodePaths = 336, 2, 9
	var folders [2]struct {
		_    [152]byte
		path [1024]byte
	}
	_, _, errno := syscall.Syscall6(procInfo, pidInfo, uintptr(p.PID), vnodePaths, 0, uintptr(unsafe.Pointer(&folders)), unsafe.Sizeof(folders))
	if errno != 0 {
		return ""
	}
	return unix.ByteSliceToString(folders[0].path[:])
}

// Executable returns the file that p runs, or "" if it cannot be read.
func (p Process) Executable() string {
	program, _, _ := p.startedWith()
	if !filepath.IsAbs(program) {
		return ""
	}
	path, _ := filepath.EvalSymlinks(program)
	return path
}

// environ returns the environment with which p started, or nil if it cannot be read.
func (p Process) environ() []string {
	_, _, env := p.startedWith()
	return env
}

func (p Process) startedWith() (program string, args, env []string) {
	// The kernel gives a count, the program's path, padding, the arguments, and the environment.
	raw, err := unix.SysctlRaw("kern.procargs2", p.PID)
	if err != nil || len(raw) < 4 {
		return "", nil, nil
	}
	program, rest, _ := strings.Cut(string(raw[4:]), "\x00")
	all := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	count := min(len(all), int(binary.NativeEndian.Uint32(raw)))
	return program, all[:count], all[count:]
}

func birth(path string) (inode uint64, born int64, err error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return 0, 0, &os.PathError{Op: "stat", Path: path, Err: err}
	}
	return st.Ino, st.Btim.Nano(), nil
}
