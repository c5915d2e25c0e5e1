package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/relay/relay/protocol"
)

// FakeHelpers puts a fake Claude Code on the world's PATH, for spawn to start.
// The end of the test stops the tmux server in which they run.
func (w *World) FakeHelpers() {
	w.T.Helper()
	w.Write("bin/claude", fmt.Sprintf(`#!/bin/sh
at=%s/helper-$(basename "$PWD")
export FAKE_CONTROL="$at.control" FAKE_INBOX="$at.inbox"
echo $$ >"$at.pid"
echo "$# arguments, and $FROM_PROFILE" >"$at.out"
exec %s >>"$at.out"
`, w.Root, filepath.Join(Bin, "fakehost")))
	w.Write("home/.profile", "export FROM_PROFILE=a-key\n")
	w.Env[1] += ":" + w.Path("bin")
	w.T.Cleanup(func() { w.Exec(Cmd{Program: "tmux", Args: []string{"-S", w.Home.TmuxSocket(), "kill-server"}}) })
}

// Helper returns the fake host that spawn has started in a folder, once it has reported its start.
func (w *World) Helper(dir string) *Agent {
	w.T.Helper()
	at := w.Path("helper-" + filepath.Base(dir))
	w.Until("the helper runs", func() bool { return strings.Contains(w.Read(at+".out"), "ready") })
	pid, err := strconv.Atoi(strings.TrimSpace(w.Read(at + ".pid")))
	Must(w.T, err)
	process, err := os.FindProcess(pid)
	Must(w.T, err)
	a := &Agent{Process: &Process{Cmd: &exec.Cmd{Process: process}, w: w}, Host: protocol.Claude, Dir: dir, ID: dir, Inbox: at + ".inbox", control: at + ".control"}
	a.Hook("SessionStart", `"source":"startup"`)
	return a
}
