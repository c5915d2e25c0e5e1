package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestEscIsSeenWhereverClaudeKeepsItsFiles(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	for dir, c := range map[string]struct{ variable, folder string }{
		"api":  {"CLAUDE_CONFIG_DIR=" + w.Path("work"), "work"},
		"web":  {"CLAUDE_CONFIG_DIR=.local", "web/.local"},
		"shop": {"HOME=" + w.Path("other"), "other/.claude"},
	} {
		a := w.HostWith(protocol.Claude, dir, []string{c.variable})
		a.Prompt("go on")
		w.UntilState(dir, protocol.Busy)
		w.Write(fmt.Sprintf("%s/sessions/%d.json", c.folder, a.Process.Process.Pid), `{"status":"idle"}`)
		w.UntilState(dir, protocol.Idle)
	}
}

// hookAlone runs a hook through a shell, without first making sure that a broker answers.
func hookAlone(a *rig.Agent, event string, fields ...string) {
	a.Shell(a.Event(event, fields...), "sh", "-c", "relayctl hook "+string(a.Host)+"; exit").OK()
}

func TestWhatHooksReportOutlastsASlowStart(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	// The broker cannot start until its settings have been written into this pipe.
	rig.Must(t, w.Home.Prepare())
	rig.Must(t, syscall.Mkfifo(w.Home.Config(), 0o600))
	claude, gemini := w.Host(protocol.Claude, "api"), w.Host(protocol.Gemini, "web")
	claude.Extra = []string{"RELAY_SESSION=chosen"}
	hookAlone(claude, "SessionStart", `"source":"startup"`)
	pipe, err := os.OpenFile(w.Home.Config(), os.O_WRONLY, 0)
	rig.Must(t, err)
	rig.Must(t, os.Remove(w.Home.Config()))
	rig.Must(t, pipe.Close())
	rig.Contains(t, w.Run("shop", "send", "chosen", "hello").OK(), "being woken")
	untilRings(w, claude, 1)

	broker, _ := w.Broker()
	rig.Must(t, syscall.Kill(broker.PID, syscall.SIGSTOP))
	hookAlone(gemini, "SessionStart")
	hookAlone(gemini, "BeforeAgent", `"prompt":"go on"`)
	rig.Must(t, syscall.Kill(broker.PID, syscall.SIGCONT))
	w.UntilState("web", protocol.Busy)

	rig.Must(t, syscall.Kill(broker.PID, syscall.SIGSTOP))
	hookAlone(claude, "UserPromptSubmit", `"prompt":"go on"`)
	rig.Must(t, syscall.Kill(broker.PID, syscall.SIGCONT))
	claude.Hook("PermissionRequest")
	w.Until("the spool is empty", func() bool {
		left, _ := os.ReadDir(w.Home.Spool())
		return len(left) == 0
	})
	rig.Equal(t, "the state, by the later hook", w.Session("chosen").State, protocol.NeedsInput)
}

func TestAReceiptSaysWokenOnlyOfAnAgentThatIs(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	outlook := func(to string) protocol.Outlook {
		return rig.One[protocol.Receipt](w.Run("shop", "post", to, "hello", "--json")).Outlook
	}
	for dir, args := range map[string][]string{"stdio": {"app-server"}, "private": {"app-server", "--listen", "unix://" + w.Path("own.sock")}} {
		w.Git("shop", "worktree", "add", "-q", "../"+dir)
		w.HostWith(protocol.Codex, dir, nil, args...).Hook("SessionStart")
		rig.Equal(t, "an editor's server, "+dir, outlook(dir), protocol.OutlookNextTurn)
	}

	a := w.Agent(protocol.Claude, "api")
	a.Hook("PermissionRequest", `"tool_name":"Bash"`)
	rig.Equal(t, "at a dialog", outlook("api"), protocol.OutlookNextTurn)
	untilRings(w, a, 1)
	a.Hook("Stop")
	rig.Equal(t, "after the dialog", outlook("api"), protocol.OutlookWaking)

	rig.Must(t, os.Rename(a.Inbox, a.Inbox+".away"))
	rig.Contains(t, w.Run("shop", "ring", "api").OK(), "failed")
	rig.Equal(t, "after a ring that failed", outlook("api"), protocol.OutlookNextTurn)
	rig.Must(t, os.Rename(a.Inbox+".away", a.Inbox))
	rig.Lacks(t, w.Run("shop", "ring", "api").OK(), "failed")
	rig.Equal(t, "after one that worked", outlook("api"), protocol.OutlookWaking)
}

func TestAHostUnderAnotherNameHasASessionAndIsWoken(t *testing.T) {
	t.Parallel()
	for started, file := range map[string]string{"codex-raw": "fakehost", "cx": "codex"} {
		t.Run(started, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			program := filepath.Join(w.Root, "programs", file)
			rig.Must(t, os.Mkdir(filepath.Dir(program), 0o700))
			w.Exec(rig.Cmd{Program: "cp", Args: []string{filepath.Join(rig.Bin, "fakehost"), program}}).OK()
			rig.Must(t, os.Symlink(program, w.Path(started)))
			a := w.HostWith(protocol.Host(started), "api", nil, "app-server", "--listen", "unix://")
			a.Host = protocol.Codex
			a.Hook("SessionStart")
			w.Run("web", "send", "api", "hello").OK()
			rig.Equal(t, "its host", w.Session("api").Host, protocol.Codex)
			untilRings(w, a, 1)
		})
	}
}
