//go:build tools

package integration

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// usersTmux starts a tmux server that stands for the user's. It returns a function that runs a command on it.
func usersTmux(w *rig.World) (socket string, tmux func(args ...string) string) {
	socket = w.Path("my,tmux.sock") // $TMUX separates its fields with commas.
	run := func(args ...string) rig.Result {
		return w.Exec(rig.Cmd{Program: "tmux", Dir: "shop", Env: []string{"LANG=C.UTF-8"}, Args: append([]string{"-u", "-f", os.DevNull, "-S", socket}, args...)})
	}
	w.T.Cleanup(func() { run("kill-server") })
	run("new-session", "-d", "-s", "work", "cat").OK()
	acceptFastKeys(w, socket)
	return socket, func(args ...string) string { return strings.TrimSpace(run(args...).OK()) }
}

// acceptFastKeys stops a tmux server from taking keys that come within a millisecond for pasted text, which skips its bindings.
func acceptFastKeys(w *rig.World, socket string) {
	w.Exec(rig.Cmd{Program: "tmux", Dir: "shop", Args: []string{"-S", socket, "set-option", "-g", "assume-paste-time", "0"}}).OK()
}

// agentInTmux starts an agent in a window that is not the current one, as the child of the pane's shell.
func agentInTmux(w *rig.World, tmux func(...string) string) {
	w.Write("start.sh", `at=$1/helper-api
export FAKE_CONTROL="$at.control" FAKE_INBOX="$at.inbox"
echo "the terminal of api"
sh -c 'echo $$ >"$0.pid"; exec "$1/claude" >"$0.out"' "$at" "$1" &
wait
`)
	rig.Must(w.T, os.Symlink(filepath.Join(rig.Bin, "fakehost"), w.Path("claude")))
	tmux("new-window", "-d", "-t", "work:", "-c", w.Path("api"), "/bin/sh", w.Path("start.sh"), w.Root)
	agent := w.Helper("api")
	w.T.Cleanup(func() { _ = agent.Process.Process.Kill() })
}

func TestWithTmuxEnterInTopGoesToAnAgentFromOutside(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	_, tmux := usersTmux(w)
	agentInTmux(w, tmux)
	term := startTop(w)
	term.press("", `api  idle`)
	term.press("\t\r", `(?s)the terminal of api.*To return to top: C-b d`)
	w.Run("web", "send", "user", "sent meanwhile").OK()
	term.press("\x02d", `(?s)Inbox \(1\).*sent meanwhile.*>api  idle`)
	term.press("shello\r", `as user: m2 to api`)
	term.press("q", "")
	rig.Must(t, term.wait())
}

func TestWithTmuxEnterInTopSwitchesToAnAgentInTheSameServer(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	socket, tmux := usersTmux(w)
	agentInTmux(w, tmux)
	term := startInTerminal(w, rig.Cmd{Program: "tmux", Dir: "shop", Args: []string{"-S", socket, "new-session", "-s", "board", "relayctl", "top"}})
	term.press("", `api  idle`)
	term.press("\t\r", `(?s)the terminal of api.*To return to top: C-b L`)
	rig.Equal(t, "the sessions that have a client", tmux("list-clients", "-F", "#{session_name}"), "work")
	term.press("\x02L", `>api  idle`)
}

func TestWithTmuxEnterInTopGoesToAHelperFromTheUsersServer(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	w.Run("shop", "spawn", "tests", "--host", string(protocol.Claude)).OK()
	w.Helper("tests")
	acceptFastKeys(w, w.Home.TmuxSocket())
	socket, _ := usersTmux(w)
	term := startInTerminal(w, rig.Cmd{Program: "tmux", Dir: "shop", Args: []string{"-S", socket, "new-session", "-s", "board", "relayctl", "top"}})
	term.press("", `tests +idle`)
	term.press("\t\r", `To return to top: C-b d, with the prefix twice`)
	term.press("\x02\x02d", `>tests +idle`)
}

func TestWithTmuxEnterInTopFindsTheOneCodexTerminalOfAWorktree(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lists the processes in a folder")
	}
	t.Parallel()
	w := rig.New(t)
	_, tmux := usersTmux(w)
	w.Agent(protocol.Codex, "api")
	w.Write("terminal/screen.sh", "echo the terminal of codex; read line")
	rig.Must(t, os.Symlink("/bin/sh", w.Path("terminal/codex")))
	open := func() {
		pane := tmux("new-window", "-d", "-P", "-t", "work:", "-c", w.Path("api"), w.Path("terminal/codex"), w.Path("terminal/screen.sh"))
		w.Until("the terminal runs", func() bool { return tmux("capture-pane", "-p", "-t", pane) != "" })
	}
	open()
	term := startTop(w)
	term.press("", `api  idle`)
	term.press("\t\r", `the terminal of codex`)
	term.press("\x02d", `>api  idle`)
	open()
	term.press("\r", `cannot go to api: .* several terminals`)
}
