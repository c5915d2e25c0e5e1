//go:build tools

package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func exists(w *rig.World, path string) bool {
	_, err := os.Stat(w.Path(path))
	return err == nil
}

func TestWithTmuxAnApprovedHelperGetsItsPromptAsAQuestionAndAnswers(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "allowance = 3")
	w.FakeHelpers()
	lead := w.Agent(protocol.Claude, "api")
	w.Write("api/kept.txt", "old")
	w.Write("api/dropped.txt", "old")
	w.Git("api", "add", ".")
	w.Git("api", "commit", "-qm", "files")
	w.Write("api/kept.txt", "changed")
	w.Write("api/new dir/new.txt", "untracked")
	rig.Must(t, os.Remove(w.Path("api/dropped.txt")))
	before := w.Git("api", "status", "--porcelain")

	tools, prompt := lead.Tools(), "test $(this); "+strings.Repeat("long ", 100)+"the end"
	rig.Contains(t, tools.Call("spawn", `"name":"tests","prompt":%q,"fork":true`, prompt), "relayctl approve m1")
	lead.Run("approve", "m1").Fails(protocol.Forbidden)
	rig.Equal(t, "a worktree before approval", exists(w, "tests"), false)
	w.Signal(syscall.SIGKILL)
	rig.Contains(t, w.Run("shop", "show", "m1").OK(), "from api (agent", prompt, "asks to start a claude helper")
	rig.Contains(t, w.Run("shop", "approve", "m1").OK(), "to watch it: relayctl attach tests")
	rig.Equal(t, "the fork", w.Git("tests", "status", "--porcelain"), before)
	rig.Equal(t, "its origin", w.Git("api", "status", "--porcelain"), before)
	rig.Equal(t, "its file", w.Read("tests/kept.txt"), "changed")

	helper := w.Helper("tests")
	w.Until("it is rung", func() bool { return strings.Contains(w.Read("helper-tests.out"), "doorbell") })
	rig.Contains(t, w.Read("helper-tests.out"), "0 arguments, and a-key")
	rig.Lacks(t, w.Read("helper-tests.out"), "the end")
	rig.Contains(t, w.Run("shop", "sessions").OK(), "\ntests\tagent\tidle\ttests\ttests\t1\t(helper of api)\n")
	rig.Contains(t, helper.Run("recv").OK(), "question m1 from api (agent in api)", prompt)
	helper.Run("task", "add", "one").OK()
	helper.Run("task", "add", "two").OK()
	lead.Run("task", "add", "three").Fails(protocol.AllowanceSpent)
	helper.Hook("Stop", `"last_assistant_message":"All green."`)
	rig.Contains(t, tools.Call("read", ""), "from tests (agent in tests)", "in reply to m1", "  | All green.")

	w.Agent(protocol.Claude, "web").Run("dismiss", "tests").Fails(protocol.Forbidden)
	lead.Run("dismiss", "web").Fails(protocol.Forbidden)
	rig.Contains(t, tools.Call("spawn", `"name":"tests","dismiss":true`), "is kept, because it has uncommitted")
	rig.Equal(t, "its state", w.Session("tests").State, protocol.Offline)
	rig.Equal(t, "its process is there", helper.Process.Process.Signal(syscall.Signal(0)) == nil && exists(w, fmt.Sprintf("/proc/%d/cwd", helper.Process.Process.Pid)), false)
	rig.Equal(t, "its file", w.Read("tests/new dir/new.txt"), "untracked")
}

func TestWithTmuxAHelperWithAnOddNameAndPathIsStartedDismissedAndPutBack(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	w.Repo("odd #(touch expanded) 'dir';/shop2")
	const from, to = "odd #(touch expanded) 'dir';/shop2", "odd #(touch expanded) 'dir';/v1.é"
	w.Run(from, "spawn", "v1.é", "--host", "claude").OK()
	w.Helper(to)
	w.Write(to+"/.gitignore", "secret\n")
	w.Git(to, "add", ".")
	w.Git(to, "commit", "-qm", "work")
	rig.Contains(t, w.Run(from, "dismiss", "v1.é").OK(), "not merged")
	w.Git(from, "merge", "-q", "v1.é")
	w.Write(to+"/secret", "ignored")
	rig.Contains(t, w.Run(from, "dismiss", "v1.é").OK(), "is removed")
	w.Run(from, "dismiss", "--undo", "v1.é").OK()
	rig.Equal(t, "its ignored file", w.Read(to+"/secret"), "ignored")
	rig.Contains(t, w.Run(from, "dismiss", "v1.é").OK(), "is removed")
	rig.Equal(t, "the worktree is there", exists(w, to), false)
	w.Run(from, "spawn", "v1.é", "--host", "claude", "again").OK()
}

func TestWithTmuxARequestThatIsDeniedOrImpossibleStartsNothing(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	lead := w.Agent(protocol.Claude, "api")
	rig.Contains(t, lead.Run("spawn", "x", "--host", "codex").Fails(protocol.Usage), "needs codex")
	lead.Run("spawn", "x", "--host", "gemini").Fails(protocol.Usage)
	for _, name := range []string{"web", "main", "../up", ".hidden", "user"} {
		lead.Run("spawn", name, "--host", "claude").Fails(protocol.BadName)
	}
	unknown := w.Launch(rig.Cmd{Dir: "web", Args: []string{"spawn", "x", "--host", "claude"}, Env: []string{"GEMINI_CLI=1"}})
	w.Until("it is requested", func() bool { return w.Run("shop", "queues").OK() != "" })
	lead.Run("spawn", "X", "--host", "claude").Fails(protocol.BadName)
	w.Run("shop", "deny", "m1").OK()
	unknown.Wait().Fails(protocol.Denied)
	lead.Run("spawn", "x", "--host", "claude", "--no-wait", "help").OK()
	w.Run("shop", "deny", "m2").OK()
	rig.Contains(t, lead.Run("recv").OK(), "x was not started: the request m2 was denied")
	rig.Equal(t, "a worktree", exists(w, "x"), false)

	w.Configure(`spawn_policy = "off"`)
	w.Run("shop", "restart").OK()
	lead.Run("spawn", "x", "--host", "claude").Fails(protocol.Forbidden)
}

func TestWithTmuxTheLimitsOnHelpersHoldUnderRacesAndKills(t *testing.T) {
	t.Parallel()
	w := rig.New(t, `spawn_policy = "allow"`)
	w.FakeHelpers()
	var leads []*rig.Agent
	for range 4 {
		leads = append(leads, w.Agent(protocol.Claude, "api"))
	}
	var racing sync.WaitGroup
	for i := range 20 {
		racing.Go(func() {
			if r := leads[i%4].Run("spawn", fmt.Sprint("h", i), "--host", "claude", "help"); r.Status != 0 && !strings.Contains(r.Err, "(limit)") {
				t.Errorf("spawning h%d: %s", i, r.Err)
			}
		})
	}
	w.Until("some have a worktree", func() bool { made, _ := filepath.Glob(w.Path("h[0-9]*")); return len(made) > 1 })
	w.Signal(syscall.SIGKILL)
	racing.Wait()
	children := map[string]int{}
	var last client.Session
	for _, s := range rig.Lines[client.Session](w.Run("shop", "sessions", "--json")) {
		if s.Parent != "" {
			children[s.Parent]++
			rig.Equal(t, "at most three for "+s.Parent, children[s.Parent] <= 3, true)
			last = s
		}
	}
	panes := w.Exec(rig.Cmd{Program: "tmux", Args: []string{"-S", w.Home.TmuxSocket(), "list-sessions"}}).OK()
	rig.Equal(t, "terminals", strings.Count(panes, "\n"), 10)

	extra := w.Agent(protocol.Claude, "web")
	extra.Run("spawn", "extra", "--host", "claude").Fails(protocol.Limit)
	rig.Must(t, w.Helper(last.Name).Process.Process.Kill())
	rig.Contains(t, w.Run("shop", "wait", last.Name).OK(), "exited")
	w.Until("its place is free", func() bool { return w.Session(last.Name).Parent == "" })
	extra.Run("spawn", "extra", "--host", "claude").OK()
}

func TestWithTmuxTopShowsTheWholePromptBeforeItApprovesAndTheHelperUnderItsParent(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	lead := w.Agent(protocol.Claude, "web")
	lead.Prompt("work")
	lead.Run("spawn", "aide", "--host", "claude", "--no-wait", strings.Repeat("word ", 60)+"\nthe catch").OK()
	term := startTop(w)
	term.press("", `m1 web asks to start a claude helper \(aide\)`)
	term.press("a", `(?s)the catch.*press a again`)
	term.press("a", "m1 is queued")
	w.Helper("aide")
	term.press("", `\n web +busy.*\n └ aide +idle`)
	w.Run("shop", "dismiss", "aide").OK()
	term.press("", `aide exited`)
}

func TestWithTmuxALineOfHelpersStaysUnderItsLead(t *testing.T) {
	t.Parallel()
	w := rig.New(t, `spawn_policy = "allow"`, "allowance = 3")
	w.FakeHelpers()
	lead := w.Agent(protocol.Claude, "api")
	lead.Run("spawn", "child", "--host", "claude").OK()
	w.Helper("child").Run("spawn", "grandchild", "--host", "claude").OK()
	last := w.Helper("grandchild")
	last.Run("task", "add", "one").OK()
	lead.Run("dismiss", "child").OK()
	last.Run("task", "add", "two").Fails(protocol.AllowanceSpent)
	last.Run("task", "claim").OK()

	orphan := func(args ...string) rig.Result {
		return w.Exec(rig.Cmd{Dir: "api", Args: args, Env: []string{"CLAUDE_PID=1"}})
	}
	orphan("task", "done", "t1").Fails(protocol.Forbidden)
	orphan("dismiss", "grandchild").Fails(protocol.Forbidden)
	for i := range 3 {
		rig.Contains(t, orphan("spawn", fmt.Sprint("o", i), "--host", "claude", "--no-wait", "--as", fmt.Sprint("x", i)).OK(), "relayctl approve")
	}
	orphan("spawn", "o3", "--host", "claude", "--no-wait").Fails(protocol.Limit)

	w.Run("shop", "policy", "api", "--reach", "self").OK()
	rig.Equal(t, "its reach", w.Session("grandchild").Reach, protocol.ReachSelf)
	rig.Contains(t, lead.Run("dismiss", "grandchild").OK(), "is removed")
}

func TestWithTmuxAHelperSurvivesRestartsDuringItsForkAndItsGate(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	// Each of the two stays at its first step until the test has restarted the broker.
	pause := func(name string) string {
		return fmt.Sprintf("touch %[1]s.begun; until [ -e %[1]s.go ]; do sleep 0.02; done", w.Path(name))
	}
	w.Configure("[[gates]]", fmt.Sprintf("repo = %q", w.Path("shop")), fmt.Sprintf("session_idle = %q", pause("gate")))
	w.FakeHelpers()
	w.Git("api", "config", "filter.slow.smudge", pause("fork")+"; cat")
	w.Write("api/.gitattributes", "*.slow filter=slow\n")
	w.Write("api/a.slow", "uncommitted")
	w.Git("api", "init", "-q", "nested")
	across := func(name string) {
		w.Until(name+" has begun", func() bool { return exists(w, name+".begun") })
		w.Run("shop", "restart").OK()
		w.Write(name+".go", "")
	}
	spawn := w.Start("api", "spawn", "aide", "--host", "claude", "--fork", "help")
	across("fork")
	spawn.Wait().OK()
	rig.Equal(t, "the fork", w.Git("aide", "status", "--porcelain")+w.Read("aide/a.slow"), "?? .gitattributes\n?? a.slow\nuncommitted")

	helper := w.Helper("aide")
	helper.Run("recv").OK()
	helper.Run("ask", "api", "--no-wait", "which database?").OK()
	helper.Hook("Stop", `"last_assistant_message":"I have asked, and wait."`)
	across("gate")
	w.Run("api", "wait", "aide").OK()
	rig.Lacks(t, w.Run("api", "recv").OK(), "I have asked")
	w.Run("api", "reply", "m2", "the small one").OK()
	rig.Must(t, errors.Join(os.Remove(w.Path("gate.go")), os.Remove(w.Path("gate.begun"))))
	helper.Run("recv").OK()
	helper.Hook("Stop", `"last_assistant_message":"The result."`)
	across("gate")
	rig.Contains(t, w.Run("api", "recv", "--wait").OK(), "in reply to m1", "  | The result.")
}
