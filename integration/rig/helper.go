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
// It registers as the real one does, after it has run the file helper-NAME.before, if there is one.
// The end of the test stops the tmux server in which they run.
func (w *World) FakeHelpers() {
	w.T.Helper()
	w.Write("bin/claude", fmt.Sprintf(`#!/bin/sh
at=%s/helper-$(basename "$PWD")
export FAKE_CONTROL="$at.control" FAKE_INBOX="$at.inbox"
echo $$ >"$at.pid"
echo "$# arguments, and $FROM_PROFILE" >"$at.out"
printf '%%s\n' "$@" >"$at.args"
env >"$at.env"
if [ -e "$at.before" ]; then . "$at.before"; fi
(
	export CLAUDE_PID=$$ CLAUDE_CODE_MESSAGING_SOCKET="$at.inbox"
	until grep -q ready "$at.out"; do sleep 0.02; done
	echo '{"hook_event_name":"SessionStart","source":"startup","session_id":"'$$'"}' | %[2]s/relayctl hook claude
) &
exec %[2]s/fakehost >>"$at.out"
`, w.Root, Bin))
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
