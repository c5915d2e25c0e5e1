package leftover

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// A fate is what Clear does about a process.
type fate string

const (
	ended   fate = "ended"
	named   fate = "named"
	ignored fate = "ignored"
)

// idle prints its pid, and stays.
const idle = `sh -c 'echo $$; exec sleep 600'`

func TestOnlyWhatIsSurelyTheHelpersIsEndedAndTheRestIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		host protocol.Host
		// script runs in the worktree, where $MARK sets the helper's variable. It prints the pid that is checked.
		script string
		want   fate
	}{
		"a server":                     {protocol.Claude, "env $MARK nohup " + idle, ended},
		"one in a subfolder":           {protocol.Claude, "mkdir sub; cd sub; env $MARK " + idle, ended},
		"one that ignores SIGTERM":     {protocol.Claude, "trap '' TERM; env $MARK " + idle, ended},
		"a child without variables":    {protocol.Claude, `env $MARK sh -c 'env -i "$@"; :' sh ` + idle, ended},
		"one in another folder":        {protocol.Claude, "cd ..; env $MARK " + idle, named},
		"the person's":                 {protocol.Claude, idle, named},
		"another helper's":             {protocol.Claude, "env ${MARK}2 " + idle, named},
		"one in a folder named alike":  {protocol.Claude, "mkdir ../fix2; cd ../fix2; " + idle, ignored},
		"a command of its own thread":  {protocol.Codex, "CODEX_SESSION_ID=own " + idle, ended},
		"a command of another thread":  {protocol.Codex, "env $MARK CODEX_SESSION_ID=other " + idle, named},
		"another thread's, elsewhere":  {protocol.Codex, "cd ..; env $MARK CODEX_SESSION_ID=other " + idle, ignored},
		"the daemon that it started":   {protocol.Codex, `env $MARK ../codex -c 'echo $$; read end <&3'`, named},
		"an MCP server of that daemon": {protocol.Codex, `env $MARK ../codex -c '"$@"; :' sh ` + idle, ignored},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHelper(t, c.host)
			// The subshell leaves the process an orphan, as a helper's end does.
			cmd := command(h, "exec 3<&0; ("+c.script+") &")
			cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
			in, keep, err := os.Pipe()
			must(t, err)
			out, printed, err := os.Pipe()
			must(t, err)
			cmd.Stdin, cmd.Stdout = in, printed
			must(t, cmd.Run())
			t.Cleanup(func() {
				_, _, _, _, _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL), in.Close(), keep.Close(), out.Close(), printed.Close()
			})
			check(t, h, out, c.want)
		})
	}
}

func TestWhatHasATerminalIsNotEndedWhateverItInherited(t *testing.T) {
	h := newHelper(t, protocol.Claude)
	cmd := command(h, "exec env $MARK "+idle)
	terminal, err := pty.Start(cmd)
	must(t, err)
	t.Cleanup(func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), terminal.Close() })
	check(t, h, terminal, named)
}

func newHelper(t *testing.T, host protocol.Host) Helper {
	t.Parallel()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	must(t, os.Mkdir(root+"/fix", 0o700))
	must(t, os.Symlink("/bin/sh", root+"/codex"))
	return Helper{Host: host, Mark: root + "/fix", Worktree: root + "/fix", Conversation: "own"}
}

func command(h Helper, script string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Dir, cmd.Env = h.Worktree, []string{"PATH=/usr/bin:/bin", "MARK=" + Variable + "=" + h.Mark}
	return cmd
}

// check reads a pid, and checks what Clear does about that process.
func check(t *testing.T, h Helper, output *os.File, want fate) {
	line, err := bufio.NewReader(output).ReadString('\n')
	must(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(line))
	must(t, err)
	// A process shows no variables at the moment at which it changes its program.
	p, _ := identity.Running(pid)
	for slices.Contains(p.Args(), "echo $$; exec sleep 600") || p.Alive() && len(p.Args()) == 0 {
		must(t, t.Context().Err())
	}
	gone, left := Clear(t.Context(), h)
	is := func(other protocol.Process) bool { return other.PID == pid }
	got := ignored
	if slices.ContainsFunc(gone, is) {
		got = ended
	} else if slices.ContainsFunc(left, is) {
		got = named
	}
	if got != want || p.Alive() == (want == ended) {
		t.Fatalf("it was %s, want %s; it is alive: %v", got, want, p.Alive())
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
