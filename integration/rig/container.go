package rig

import (
	"os"
	"path/filepath"

	"github.com/relay/relay/protocol"
)

// ClaudeInContainer starts a fake Claude Code in a sandbox with its own mount, pid and
// network namespaces, and if the tests run as root its own uid. Of the world, it sees
// only the socket's folder, as /run/relay, and the folder through which it gets orders.
func (w *World) ClaudeInContainer(socketDir string, hostArgs ...string) *Agent {
	w.T.Helper()
	orders, err := os.MkdirTemp(w.Root, "orders")
	Must(w.T, err)
	Must(w.T, os.Chmod(orders, 0o777))
	args := []string{
		"--unshare-pid", "--unshare-net", "--die-with-parent", "--ro-bind", "/usr", "/usr", "--proc", "/proc", "--dev", "/dev",
		"--perms", "0777", "--dir", "/work", "--dir", "/run", "--bind", w.Path(socketDir), "/run/relay", "--bind", orders, "/orders", "--dir", "/tmp", "--dir", Bin,
	}
	for _, dir := range []string{"/bin", "/lib", "/lib64"} {
		args = append(args, "--ro-bind-try", dir, dir)
	}
	for _, program := range []string{"relay", "relayctl"} {
		args = append(args, "--ro-bind", filepath.Join(Bin, program), filepath.Join(Bin, program))
	}
	args = append(args, "--ro-bind", filepath.Join(Bin, "fakehost"), "/claude")
	if os.Geteuid() == 0 {
		args = append(args, "--cap-add", "ALL", "setpriv", "--reuid", "4321", "--regid", "4321", "--clear-groups")
	}
	a := &Agent{Host: protocol.Claude, Dir: "/work", ID: "contained", Inbox: "/work/inbox", control: filepath.Join(orders, "control")}
	a.Extra = []string{"HOME=/work", "RELAY_SOCKET=/run/relay/relay.sock", "CLAUDE_PID=2"}
	a.Process = w.Launch(Cmd{Program: "bwrap", Args: append(append(args, "/claude"), hostArgs...), Env: []string{"FAKE_CONTROL=/orders/control", "FAKE_INBOX=" + a.Inbox}})
	a.UntilPrinted("ready")
	return a
}
