package identity

import (
	"bytes"
	"hash/crc32"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

func socketPeer(fd int) (Peer, error) {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return Peer{}, err
	}
	return Peer{UID: int(cred.Uid), PID: int(cred.Pid)}, nil
}

// boot identifies this boot of the machine. Start times count from the boot, so
// without it a process could be taken for one from before a reboot.
var boot = sync.OnceValue(func() uint64 {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return uint64(crc32.ChecksumIEEE(id)) << 32
})

// inspect reads a running process. A zombie has ended.
func inspect(pid int) (p Process, parent int, ok bool) {
	const state, ppid, starttime = 0, 1, 19
	fields := stat(pid)
	if len(fields) <= starttime || fields[state] == "Z" || fields[state] == "X" {
		return p, 0, false
	}
	parent, _ = strconv.Atoi(fields[ppid])
	start, err := strconv.ParseUint(fields[starttime], 10, 64)
	return Process{PID: pid, Start: boot() ^ start}, parent, err == nil
}

// jobs returns a process's group, and the foreground group of its terminal, which is not positive if it has none.
func jobs(pid int) (own, foreground int) {
	const pgrp, tpgid = 2, 5
	if fields := stat(pid); len(fields) > tpgid {
		own, _ = strconv.Atoi(fields[pgrp])
		foreground, _ = strconv.Atoi(fields[tpgid])
	}
	return own, foreground
}

// stat returns the fields of /proc/PID/stat that follow the program's name, which may hold spaces and brackets.
func stat(pid int) []string {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	var buf [1024]byte
	n, err := unix.Read(fd, buf[:])
	_ = unix.Close(fd)
	if err != nil {
		return nil
	}
	return strings.Fields(string(buf[bytes.LastIndexByte(buf[:n], ')')+1 : n]))
}

// allPIDs lists the machine's processes, as far as they can be seen.
func allPIDs() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Args returns the command line of p, or nil if it cannot be read.
func (p Process) Args() []string {
	raw, err := os.ReadFile("/proc/" + strconv.Itoa(p.PID) + "/cmdline")
	if err != nil || len(raw) == 0 {
		return nil
	}
	return strings.Split(strings.TrimRight(string(raw), "\x00"), "\x00")
}

// Dir returns the folder that p works in, even if that was deleted, or "" if it cannot be read.
func (p Process) Dir() string {
	dir, _ := os.Readlink("/proc/" + strconv.Itoa(p.PID) + "/cwd")
	return strings.TrimSuffix(dir, " (deleted)")
}

// Executable returns the file that p runs, even if that was deleted, or "" if it cannot be read.
func (p Process) Executable() string {
	path, _ := os.Readlink("/proc/" + strconv.Itoa(p.PID) + "/exe")
	return strings.TrimSuffix(path, " (deleted)")
}

// environ returns the environment with which p started, as far as it can be read.
func (p Process) environ() []string {
	raw, _ := os.ReadFile("/proc/" + strconv.Itoa(p.PID) + "/environ")
	return strings.Split(string(raw), "\x00")
}

func birth(path string) (inode uint64, born int64, err error) {
	var st unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &st); err != nil {
		return 0, 0, &os.PathError{Op: "statx", Path: path, Err: err}
	}
	if st.Mask&unix.STATX_BTIME != 0 {
		born = st.Btime.Sec*1e9 + int64(st.Btime.Nsec)
	}
	return st.Ino, born, nil
}
