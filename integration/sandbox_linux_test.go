package integration

import (
	"os"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// refuseConnect makes connect fail with EPERM in this thread and its children,
// as the agents' sandboxes do.
func refuseConnect() error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_CONNECT, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program))); errno != 0 {
		return errno
	}
	return nil
}

func TestASandboxGetsAnErrorThatNamesItAndNoSecondBroker(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	before, err := os.Stat(w.Home.Socket())
	rig.Must(t, err)

	cmd := w.Command(rig.Cmd{Dir: "api", Args: []string{"send", "web", "hello"}})
	var out []byte
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // Never unlocked, so the filtered thread ends with this goroutine.
		err := refuseConnect()
		if err == nil {
			out, _ = cmd.CombinedOutput()
		}
		done <- err
	}()
	rig.Must(t, <-done)
	rig.Contains(t, rig.Result{T: t, Err: string(out), Status: cmd.ProcessState.ExitCode()}.Fails(protocol.Unreachable), "sandbox", "MCP")

	after, err := os.Stat(w.Home.Socket())
	rig.Must(t, err)
	rig.Equal(t, "the same socket", os.SameFile(before, after), true)
	rig.Equal(t, "brokers started", starts(w), 1)
}
