//go:build agents

package real

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

const madeUpKey = "made-up-key-for-a-scripted-model"

// stage is a world with a scripted model, in which each host has been used before and has no relay yet.
type stage struct {
	*rig.World
	model     *model
	terminals []*terminal
	// patience allows for several agents starting at once on a small machine. Nothing is timed by it.
	patience time.Duration
}

func newStage(t testing.TB, names []protocol.Host) *stage {
	w := rig.At(t, innerWorld)
	s := &stage{World: w, model: newModel(t, w.Root), patience: 40 * time.Second}
	w.Env = []string{"HOME=" + w.Path("home"), "PATH=" + innerPath, "LANG=C.UTF-8", "SHELL=/bin/bash", "USER=test"}
	s.spareCompilers()
	rig.Must(t, os.Mkdir(innerHosts, 0o700))
	for _, name := range names {
		rig.Must(t, os.Symlink(filepath.Join(innerModules, ".bin", string(name)), filepath.Join(innerHosts, string(name))))
		hosts[name].prepare(s, s.model.URL+"/"+string(name))
	}
	w.Write("home/.tmux.conf", "set -g remain-on-exit on\n")
	t.Cleanup(s.close)
	return s
}

// setenv gives every program that starts from now on these variables, each as NAME=VALUE.
func (s *stage) setenv(variables ...string) { s.Env = append(s.Env, variables...) }

func (s *stage) install() {
	s.T.Helper()
	s.Run("shop", "install").OK()
}

// close ends the terminals before the broker, so that no hook starts another.
// What is left, such as Codex's daemon, ends with the pid namespace.
func (s *stage) close() {
	if s.T.Failed() {
		for _, term := range s.terminals {
			s.T.Logf("the screen of %s:\n%s", term.folder, term.screen())
			for _, p := range s.model.conversation(term.folder) {
				s.T.Logf("%s: %.200q", p.role, p.text)
			}
		}
		s.T.Log(s.Run("shop", "sessions").Out, s.Run("shop", "log").Out)
	}
	s.T.Logf("processor time: %.1fs", processorTime().Seconds())
	s.tmux("kill-server")
}

// processorTime returns what all processes in the namespace have used, with the children that they have waited for.
func processorTime() (used time.Duration) {
	const firstTime, times, tick = 11, 4, 10 * time.Millisecond // Of the fields after the name, in proc_pid_stat(5).
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		stat, err := os.ReadFile(file)
		if err != nil {
			continue // It has ended.
		}
		_, fields, _ := strings.CutLast(string(stat), ")")
		for _, field := range strings.Fields(fields)[firstTime:][:times] {
			ticks, _ := strconv.Atoi(field)
			used += time.Duration(ticks) * tick
		}
	}
	return used
}

func (s *stage) until(what string, holds func() bool) {
	s.T.Helper()
	// Each look starts a program, so a long wait looks less often.
	for late, pause := time.After(s.patience), 20*time.Millisecond; !holds(); pause = min(pause*3/2, 250*time.Millisecond) {
		select {
		case <-time.After(pause):
		case <-late:
			s.T.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (s *stage) untilState(address string, state protocol.SessionState) {
	s.T.Helper()
	s.until(address+" is "+string(state), func() bool { return s.Session(address).State == state })
}

// result waits until the model in a folder has had a tool result with the text, and returns that.
func (s *stage) result(folder, text string) string {
	s.T.Helper()
	s.until(fmt.Sprintf("%s has a tool result with %q", folder, text), func() bool { return s.model.told(folder, text, fromTool) != nil })
	return s.model.told(folder, text, fromTool)[0]
}

// delivered waits until a message's text reaches the model in a folder behind
// the header, and checks that it is nowhere else in any request but its sender's.
func (s *stage) delivered(folder, text, header string) {
	s.T.Helper()
	rig.Contains(s.T, s.result(folder, text), header, "not the user", "  | "+text)
	s.onlyInResults(folder, text)
}

// onlyInResults checks that a message's text is in no request, except in the tool results of the folder and in its sender's calls.
func (s *stage) onlyInResults(folder, text string) {
	s.T.Helper()
	for _, r := range s.model.received() {
		if r.host.quotesResults != nil && r.host.quotesResults(r) {
			continue
		}
		known := 0
		for _, p := range r.parts {
			if p.role == fromTool && r.folder == folder || p.role == fromModel && r.folder != folder {
				known += strings.Count(p.text, text)
			}
		}
		if at := strings.Index(r.body, text); strings.Count(r.body, text) != known {
			s.T.Fatalf("%q is outside a tool result in a request of %q:\n%.1000s", text, r.folder, r.body[max(0, at-500):])
		}
	}
}
