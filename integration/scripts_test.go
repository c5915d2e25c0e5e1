package integration

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestRunPassesEverythingThroughAndReports(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	w.Run("api", "status", "mine").OK()
	run := func(to, script string) rig.Cmd {
		return rig.Cmd{Dir: "api", Args: []string{"run", "--notify", to, "--", "sh", "-c", script}, Stdin: strings.NewReader("input\n")}
	}
	r := w.Exec(run("web", `seq 5000; cat; printf '\033[31mFAIL\033[0m \0\377\r\n'; echo oops >&2; exit 7`))
	rig.Equal(t, "the exit status", r.Status, 7)
	rig.Equal(t, "the end of the output", r.Out[len(r.Out)-29:], "5000\ninput\n\x1b[31mFAIL\x1b[0m \x00\xff\r\n")
	rig.Equal(t, "the errors", r.Err, "oops\n")

	slow := w.Launch(run("web", `trap 'exit 9' TERM; echo started; while :; do sleep 0.05; done`))
	slow.UntilPrinted("started")
	w.Until("the status shows it", func() bool { return strings.HasPrefix(w.Session("api-shell").Status, "running $ sh -c ") })
	rig.Must(t, slow.Process.Signal(syscall.SIGTERM))
	rig.Equal(t, "the exit status", slow.Wait().Status, 9)
	rig.Equal(t, "the exit status", w.Exec(run("web", "kill -9 $$")).Status, 137)
	rig.Equal(t, "the exit status", w.Run("api", "run", "--notify", "web", "no-such-program").Status, 127)
	rig.Equal(t, "the status afterwards", w.Session("api-shell").Status, "mine")

	report := rig.One[client.Message](w.Run("web", "recv", "--json")).Text
	rig.Contains(t, report, "failed with exit status 7, after ", "\n5000\n", "FAIL \ufffd\ufffd", "exit status 9", "SIGKILL", "could not start")
	rig.Lacks(t, report, "\n4900\n")
	r = w.Exec(run("nobody", "echo fine"))
	rig.Equal(t, "the output", r.OK(), "fine\n")
	rig.Contains(t, r.Err, "unknown_session")
}

func TestRunTellsOfAMistypedNameBeforeItsCommandStarts(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join", "--as", "builder").OK()
	r := w.Run("api", "run", "--notify", "builder,biulder", "--", "sh", "-c", "echo started >&2")
	before, _, _ := strings.Cut(r.Err, "started\n")
	rig.Contains(t, before, `there is no session "biulder"`, "did you mean builder?")
	rig.Equal(t, "complaints before the start", strings.Count(before, "unknown_session"), 1)
	rig.Contains(t, w.Run("web", "recv", "--as", "builder").OK(), "succeeded")
}

func TestRunLosesNoOutputToASlowReaderOrFromTheBackground(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	// The reader begins only after the command has ended, and the background job writes only after run has.
	out := w.Exec(rig.Cmd{Dir: "api", Program: "sh", Args: []string{"-c", `
		{ relayctl run --notify web -- sh -c '
			(until [ -e over ]; do sleep 0.02; done; echo late) &
			seq 18000; echo summary; touch written'; touch over; } |
		{ until [ -e written ]; do sleep 0.02; done; sleep 1.2; cat; }`}}).OK()
	rig.Equal(t, "lines", strings.Count(out, "\n"), 18002)
	rig.Contains(t, out, "18000\nsummary\nlate\n")
	rig.Contains(t, w.Run("web", "recv").OK(), "  | summary")
}

func TestRunStillReportsItsOutcomeWhenUnreadReportsLeaveNoRoom(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "max_message_bytes = 200")
	w.Run("web", "join").OK()
	w.Run("api", "send", "web", strings.Repeat("x", 100)).OK()
	rig.Equal(t, "errors", w.Run("api", "run", "--notify", "web", "seq", "1000000", "1000020").Err, "")
	rig.Contains(t, w.Run("web", "recv").OK(), "xxx", "succeeded")
}

func TestAWorkerThatIsStoppedEndsItsScriptAndKeepsTheMessage(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	w.Run("api", "send", "web", "job").OK()
	worker := w.Start("web", "recv", "--follow", "--exec", `trap 'echo ended; exit' TERM; echo started; while :; do sleep 0.02; done`)
	worker.UntilPrinted("started")
	rig.Must(t, worker.Process.Signal(syscall.SIGTERM))
	rig.Equal(t, "the exit status", worker.Wait().Status, 143)
	rig.Equal(t, "the output", worker.Printed(), "started\nended\n")
	w.Run("web", "recv", "--exec", "false").Fails(protocol.Failed)
	rig.Equal(t, "tries", shown(w, "m1").Tries, 1)
	w.Run("api", "post", "web", "another job").OK()
	rig.Equal(t, "tries once text has joined it", shown(w, "m1").Tries, 0)
}

func TestAWorkerAnswersQuestionsAndGivesUpAfterFiveTries(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	worker := w.Start("web", "recv", "--follow", "--as", "worker", "--exec",
		`read -r text; echo "$RELAY_ID" >>../tries; [ "$text" != poison ] && printf '%s asked %s' "$RELAY_FROM" "$text"`)
	w.UntilState("worker", protocol.Listening)
	poisoned := w.Start("shop", "ask", "worker", "poison")
	w.Until("it has failed once", func() bool { return w.Read("tries") != "" })
	rig.Equal(t, "the answer", w.Run("api", "ask", "worker", "$(touch x); `y`").OK(), "api-shell asked $(touch x); `y`\n")
	poisoned.Wait().Fails(protocol.Failed)
	rig.Equal(t, "tries", strings.Count(w.Read("tries"), "m1\n"), 5)
	rig.Equal(t, "its state", shown(w, "m1").State, envelope.Failed)
	worker.Kill()

	w.Run("api", "send", "worker", "keep me").OK()
	w.Run("web", "recv", "--as", "worker", "--exec", "false").Fails(protocol.Failed)
	rig.Equal(t, "the output", w.Run("web", "recv", "--as", "worker", "--exec", "cat").OK(), "keep me\n")
}

func example(t *testing.T, name string) string {
	path, err := filepath.Abs("../examples/" + name)
	rig.Must(t, err)
	return path
}

func TestTheExampleHookTellsOtherWorktreesWhoeverCommits(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	rig.Must(t, os.Symlink(example(t, "post-commit"), w.Path("shop/.git/hooks/post-commit")))
	reader := w.Start("web", "recv", "--follow")
	w.UntilState("web-shell", protocol.Listening)
	w.Git("api", "commit", "-q", "--allow-empty", "-m", "Add $(orders)")
	reader.UntilPrinted("Add $(orders)")
	w.Agent(protocol.Claude, "api").Shell("", "git", "commit", "-q", "--allow-empty", "-m", "By an agent").OK()
	reader.UntilPrinted("By an agent")
	rig.Contains(t, reader.Printed(), "from git-hook (shell in api)", "from api (agent in api, via git-hook)", "api has a new commit")
}

func TestTheExampleHookIsSilentInARebaseAndNamesADetachedHead(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Git("shop", "commit", "-q", "--allow-empty", "-m", "On main")
	w.Write("api/file", "text")
	w.Git("api", "add", ".")
	w.Git("api", "commit", "-q", "-m", "To be copied")
	rig.Must(t, os.Symlink(example(t, "post-commit"), w.Path("shop/.git/hooks/post-commit")))
	reader := w.Start("web", "recv", "--follow")
	w.UntilState("web-shell", protocol.Listening)
	w.Git("api", "rebase", "-q", "main")
	w.Git("api", "checkout", "-q", "--detach")
	w.Git("api", "commit", "-q", "--allow-empty", "-m", "On no branch")
	reader.UntilPrinted("On no branch")
	rig.Contains(t, reader.Printed(), "a detached HEAD has a new commit")
	rig.Lacks(t, reader.Printed(), "To be copied")
}

func TestTheExampleWatcherReportsEachChange(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	reader := w.Start("web", "recv", "--follow")
	w.UntilState("web-shell", protocol.Listening)
	w.Launch(rig.Cmd{Dir: "api", Program: example(t, "watch-tests.sh"), Group: true, Args: []string{"web", "test", "-f", "fixed"}})
	reader.UntilPrinted("failed with exit status 1")
	w.Write("api/fixed", "")
	reader.UntilPrinted("succeeded")
}

func TestTheExampleClientAsksTheExampleWorker(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	rig.Must(t, rig.Build(false, "examples/client"))
	w.Write("api/main.go", "func main() {}\n")
	w.Git("api", "add", ".")
	w.Launch(rig.Cmd{Dir: "api", Program: example(t, "worker.sh")})
	w.UntilState("finder", protocol.Listening)
	out := w.Exec(rig.Cmd{Dir: "web", Program: filepath.Join(rig.Bin, "client"), Args: []string{"finder", "main()"}}).OK()
	rig.Equal(t, "the output", out, "finder answers:\n  | main.go:1:func main() {}\n")
}
