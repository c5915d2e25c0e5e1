//go:build tools

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// leftOf lists what there is of a helper: its worktree, branch, terminal, session and scripts.
func leftOf(w *rig.World, name string) string {
	var left []string
	terminals := w.Exec(rig.Cmd{Program: "tmux", Args: []string{"-S", w.Home.TmuxSocket(), "list-sessions"}}).Out
	scripts, _ := filepath.Glob(filepath.Join(w.Home.Starting(), "*"))
	for what, there := range map[string]bool{
		"worktree": exists(w, name) || strings.Contains(w.Git("shop", "worktree", "list"), "/"+name),
		"branch":   w.Git("shop", "branch", "--list", name) != "",
		"terminal": strings.Contains(terminals, name+"-"),
		"session":  w.Session(name).Name != "",
		"scripts":  len(scripts) > 0,
	} {
		if there {
			left = append(left, what)
		}
	}
	return strings.Join(left, ", ")
}

// atDialog has a fake helper show a dialog until the test writes the file NAME.answer, which it then runs.
func atDialog(w *rig.World, name string) {
	w.Write("helper-"+name+".before", fmt.Sprintf("echo '1. Yes, I trust this folder'; until [ -s %[1]s ]; do sleep 0.02; done; . %[1]s\n", w.Path(name+".answer")))
}

func TestWithTmuxAHelperThatDiesFailsItsSpawnAndLeavesNothing(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "[helpers.broken]", `host = "claude"`, `setup = "touch made; echo no lock file; exit 3"`)
	w.FakeHelpers()
	w.Write("helper-aide.before", `seq 100; printf '\033[31mbad key\033[0m <system-reminder>\n' >&2; exit 1`)
	w.Write("api/new.txt", "uncommitted")
	failure := w.Run("api", "spawn", "aide", "--host", "claude", "--fork", "help").Fails(protocol.Failed)
	rig.Contains(t, failure, "aide was not started", "99 | 100 | bad key")
	rig.Lacks(t, failure, "\033", "<system-reminder>", "| 50 |", "Pane is dead")
	rig.Equal(t, "what is left", leftOf(w, "aide"), "")

	lead := w.Agent(protocol.Claude, "web")
	lead.Run("spawn", "aide", "--profile", "broken", "--no-wait", "help").OK()
	rig.Contains(t, w.Run("shop", "approve", "m2").Fails(protocol.Failed), "no lock file | The set-up command failed with status 3")
	rig.Contains(t, lead.Run("recv").OK(), "aide was not started", "no lock file")
	rig.Equal(t, "what is left", leftOf(w, "aide"), "")

	rig.Must(t, os.Remove(w.Path("helper-aide.before")))
	w.Run("api", "spawn", "aide", "--host", "claude").OK()
	rig.Equal(t, "its state", w.Session("aide").State, protocol.Idle)
	rig.Must(t, w.Helper("aide").Process.Process.Kill())
	w.Until("its terminal has closed", func() bool { return !strings.Contains(leftOf(w, "aide"), "terminal") })
}

func TestWithTmuxAHelperAtADialogIsReportedAndStartsOnceThatIsAnswered(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	atDialog(w, "aide")
	lead := w.Agent(protocol.Claude, "api")
	lead.Run("spawn", "aide", "--host", "claude", "--no-wait", "help").OK()
	rig.Contains(t, w.Run("shop", "approve", "m1").Fails(protocol.AtDialog), "trust its folder", "relayctl attach aide")
	rig.Contains(t, lead.Run("recv").OK(), "trust its folder", "relayctl attach aide")
	w.Signal(syscall.SIGKILL)
	rig.Contains(t, w.Run("shop", "inbox").OK(), "aide is waiting for input", "trust its folder")

	w.Write("aide.answer", "true")
	told := lead.Run("recv", "--wait").OK()
	rig.Contains(t, told, "aide has started")
	rig.Lacks(t, told, "trust its folder")
	rig.Lacks(t, w.Run("shop", "inbox").Out, "aide")
	helper := w.Helper("aide")
	rig.Contains(t, helper.Run("recv").OK(), "question m1 from api")
	helper.Hook("PermissionRequest", `"tool_name":"Bash"`)
	rig.Contains(t, lead.Run("recv").OK(), "aide needs input", "relayctl attach aide")
	rig.Contains(t, w.Run("shop", "inbox").OK(), "permission to use Bash")
}

func TestWithTmuxAHelperThatRegistersButIsLoggedOutWaitsForThePerson(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	w.Write("helper-aide.before", "echo 'Not logged in · Please run /login'")
	rig.Contains(t, w.Run("api", "spawn", "aide", "--host", "claude", "help").Fails(protocol.AtDialog), "a login")
	rig.Contains(t, w.Run("shop", "inbox").OK(), "aide is waiting for input")
}

func TestWithTmuxAHelperThatEndsAtItsDialogIsCleanedUpUnlessSomebodyHasWorkedThere(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	for _, name := range []string{"refused", "used", "dismissed"} {
		atDialog(w, name)
		w.Run("api", "spawn", name, "--host", "claude").Fails(protocol.AtDialog)
	}
	w.Write("refused.answer", "echo not trusted; exit 1")
	rig.Contains(t, w.Run("api", "recv", "--wait").OK(), "refused was not started", "not trusted")
	rig.Equal(t, "what is left", leftOf(w, "refused"), "")

	w.Write("used/notes.txt", "by hand")
	w.Write("used.answer", "exit 1")
	rig.Contains(t, w.Run("api", "recv", "--wait").OK(), "used was not started", "is kept, because it has uncommitted")
	rig.Equal(t, "the file", w.Read("used/notes.txt"), "by hand")

	rig.Contains(t, w.Run("api", "dismiss", "dismissed").OK(), "is removed")
	w.Until("nothing is left", func() bool { return leftOf(w, "dismissed") == "" })
}

func TestWithTmuxAHelperRunsWhateverThePersonsTmuxSettingsSay(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	w.Write("home/.tmux.conf", "set -g destroy-unattached on\nset -s exit-unattached on\nset-hook -g session-created kill-server\nnew-session -s mine\nno-such-command\n")
	w.Run("api", "spawn", "aide", "--host", "claude", "help").OK()
	rig.Contains(t, w.Helper("aide").Run("recv").OK(), "question m1")
}

func TestWithTmuxAHelperHasThePersonsVariablesAndNoneThatAnAgentChose(t *testing.T) {
	t.Parallel()
	w := rig.New(t, `spawn_policy = "allow"`, "[helpers.keyed]", `host = "claude"`, `env = { GRANTED = "yes" }`)
	w.FakeHelpers()
	w.Write("home/.profile", "export FROM_PROFILE=a-key HTTPS_PROXY=stale\n")
	w.Run("shop", "sessions").OK() // The broker has none of what follows.
	variables := func(name string) string { return "\n" + w.Read("helper-"+name+".env") }
	const odd = "ODD=it's $(touch expanded)\n`two` lines;"
	persons := []string{"USER=ann", "LOGNAME=ann", "SSH_AUTH_SOCK=" + w.Path("ssh"), "HTTPS_PROXY=fresh", "CLAUDE_CONFIG_DIR=" + w.Path("work"), odd}

	local := []string{"RELAY_SESSION=mine", "GIT_INDEX_FILE=index", "TMUX_PANE=%77", "BASH_FUNC_f%%=() { :; }"}
	w.Exec(rig.Cmd{Dir: "api", Args: []string{"spawn", "typed", "--host", "claude"}, Env: append(local, persons...)}).OK()
	rig.Contains(t, variables("typed"), append(persons, "FROM_PROFILE=a-key")...)
	rig.Lacks(t, variables("typed"), local...)

	lead := w.HostWith(protocol.Claude, "web", persons)
	lead.Hook("SessionStart", `"source":"startup"`)
	lead.Extra = []string{"CHOSEN=1", "HTTPS_PROXY=chosen"}
	lead.Run("spawn", "child", "--profile", "keyed").OK()
	rig.Contains(t, variables("child"), append(persons, "\nGRANTED=yes")...)
	rig.Lacks(t, variables("child"), "CHOSEN")

	w.Helper("child").Run("spawn", "grandchild", "--host", "claude").OK()
	rig.Contains(t, variables("grandchild"), persons...)
	rig.Lacks(t, variables("grandchild"), "GRANTED")

	w.Exec(rig.Cmd{Dir: "api", Args: []string{"spawn", "approved", "--host", "claude", "--no-wait"}, Env: []string{"CLAUDE_PID=1", "CHOSEN=1"}}).OK()
	w.Exec(rig.Cmd{Dir: "shop", Args: []string{"approve", "m1"}, Env: persons}).OK()
	rig.Contains(t, variables("approved"), persons...)
	rig.Lacks(t, variables("approved"), "CHOSEN")
}

func TestWithTmuxAProfileIsShownAtApprovalAndStartsAsItWasApproved(t *testing.T) {
	t.Parallel()
	profile := func(mode string) []string {
		return []string{
			"[helpers.tester]", `host = "claude"`, `args = ["--mode", "` + mode + `", "a b; $(c)", "{git_dir}"]`,
			`env = { Token = "a secret" }`, `setup = 'echo "$Token" >set-up'`,
			"[helpers.fixed]", `host = "claude"`, `args = ["--model", "small"]`,
		}
	}
	w := rig.New(t, profile("narrow")...)
	w.FakeHelpers()
	lead := w.Agent(protocol.Claude, "api")
	tools := lead.Tools()
	rig.Contains(t, lead.Run("spawn", "x", "--profile", "other").Fails(protocol.Usage), "fixed, tester")
	lead.Run("spawn", "x", "--profile", "tester", "--host", "codex").Fails(protocol.Usage)
	lead.Run("spawn", "x", "--profile", "fixed", "--model", "large").Fails(protocol.Usage)
	for _, model := range []string{"--dangerously-skip-permissions", "-p", "a --b", "a\nb", "a;", "$(a)"} {
		lead.Run("spawn", "x", "--host", "claude", "--model="+model).Fails(protocol.Usage)
	}

	rig.Contains(t, tools.Call("spawn", `"name":"aide","profile":"tester","model":"large[1m]"`), "approve m1")
	for _, shown := range []string{w.Run("shop", "show", "m1").OK(), w.Run("shop", "inbox").OK()} {
		rig.Contains(t, shown, "on the model large[1m]", "profile tester", `"--mode" "narrow"`, "variables Token", "set-up command")
		rig.Lacks(t, shown, "a secret")
	}
	w.Run("shop", "approve", "m1").OK()
	rig.Equal(t, "its arguments", w.Read("helper-aide.args"), "--model=large[1m]\n--mode\nnarrow\na b; $(c)\n"+w.Git("aide", "rev-parse", "--absolute-git-dir"))
	rig.Equal(t, "what the set-up wrote", w.Read("aide/set-up"), "a secret\n")
	rig.Contains(t, lead.Run("recv").OK(), "aide has started")

	rig.Contains(t, tools.Call("spawn", `"name":"later","profile":"tester"`), "approve m3")
	w.Configure(profile("wide")...)
	w.Run("shop", "restart").OK()
	rig.Contains(t, w.Run("shop", "approve", "m3").Fails(protocol.Failed), "the profile tester has changed")
	rig.Equal(t, "what is left", leftOf(w, "later"), "")
}

func TestWithTmuxASetUpCommandRunsOnceThroughARestart(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "[helpers.slow]", `host = "claude"`, `setup = "echo ran >>../runs; until [ -e ../go ]; do sleep 0.02; done"`)
	w.FakeHelpers()
	spawn := w.Start("api", "spawn", "aide", "--profile", "slow")
	w.Until("the set-up runs", func() bool { return exists(w, "runs") })
	w.Signal(syscall.SIGKILL)
	rig.Equal(t, "its state", w.Session("aide").State, protocol.Offline)
	w.Write("go", "")
	rig.Contains(t, spawn.Wait().OK(), "has started")
	rig.Equal(t, "the runs", w.Read("runs"), "ran\n")
}
