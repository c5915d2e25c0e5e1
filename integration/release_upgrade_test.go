//go:build release

package integration

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"syscall"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// storeFiles returns the content of each file of the store, by its path.
func storeFiles(w *rig.World) map[string]string {
	files := map[string]string{}
	rig.Must(w.T, fs.WalkDir(os.DirFS(w.Home.Store()), ".", func(path string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			files[path] = w.Read(w.Home.Store() + "/" + path)
		}
		return err
	}))
	return files
}

func TestReleasedBrokerRefusesAnUpgradedStoreUntouched(t *testing.T) {
	t.Parallel()
	for _, end := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		w := rig.New(t)
		w.RunReleased("web", "join").OK()
		w.RunReleased("api", "send", "web", "before").OK()
		w.Run("api", "restart").OK()
		w.Run("api", "post", "web", "after").OK()
		w.Signal(end)

		before := storeFiles(w)
		rig.Contains(t, w.RunReleased("web", "recv").Fails(protocol.Storage), "format 2", "upgrade relay")
		rig.Equal(t, "the files are unchanged", maps.Equal(storeFiles(w), before), true)
		rig.Equal(t, "the mail", rig.One[client.Message](w.Run("web", "recv", "--json")).Text, "before\nafter")
	}
}

func TestReleasedStoreKeepsAnswersKeysAndMailThatIsBeingRead(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	old := func(name string, args ...string) {
		t.Helper()
		w.RunReleased("api", append([]string{"--as", name}, args...)...).OK()
	}
	old("bob", "join")
	old("ann", "ask", "bob", "which port?", "--no-wait", "--key", "port")
	old("bob", "recv")
	old("bob", "send", "ann", "news")
	old("bob", "reply", "m1", "8080")
	old("bob", "post", "ann", "more")
	old("cat", "post", "bob", "first", "--key", "first")
	old("cat", "ask", "bob", "second?", "--if-pending", "append", "--no-wait")
	worker := w.Launch(rig.Cmd{Program: w.Released("relayctl"), Dir: "api", Args: []string{"--as", "bob", "recv", "--exec", "touch " + w.Path("begun") + "; while kill -0 $PPID; do sleep 0.1; done"}})
	w.Until("the job has begun", func() bool {
		_, err := os.Stat(w.Path("begun"))
		return err == nil
	})
	rig.Must(t, worker.Process.Signal(syscall.SIGSTOP))
	w.Signal(syscall.SIGKILL)
	worker.Kill()

	rig.Equal(t, "the answer", w.Run("api", "--as", "ann", "ask", "bob", "which port?", "--key", "port").OK(), "8080\n")
	rig.Equal(t, "what is unread", rig.One[client.Message](w.Run("api", "--as", "ann", "recv", "--json")).Text, "news\n8080\nmore")

	rig.Contains(t, w.Run("api", "--as", "cat", "post", "bob", "first", "--key", "first").OK(), "m3 ")
	w.Run("api", "--as", "cat", "post", "bob", "third").OK()
	m := rig.One[client.Message](w.Run("api", "--as", "bob", "recv", "--json"))
	rig.Equal(t, "the joined message", fmt.Sprint(m.ID, m.Question, m.Appends, " ", m.Text), "m3 true 2 first\nsecond?\nthird")
	w.Run("api", "--as", "bob", "reply", "m3", "yes").OK()
	rig.Equal(t, "its state", rig.One[client.Message](w.Run("api", "show", "m3", "--json")).State, envelope.Answered)
}

// The helper is started, so this needs tmux.
func TestReleasedStoreKeepsRequestsForHelpers(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	w.StartReleasedBroker()
	lead := w.Host(protocol.Claude, "api")
	lead.Shell(lead.Event("SessionStart", `"source":"startup"`), w.Released("relayctl"), "hook", "claude").OK()
	tools := lead.ReleasedTools()
	rig.Contains(t, tools.Call("spawn", `"name":"denied","prompt":"no"`), "approve m1")
	rig.Contains(t, tools.Call("spawn", `"name":"tests","prompt":"run them"`), "approve m2")
	w.RunReleased("shop", "deny", "m1").OK()
	want := contents(w.RunReleased)
	w.Run("shop", "restart").OK()

	rig.Equal(t, "the contents", contents(w.Run), want)
	rig.Contains(t, w.Run("shop", "show", "m2").OK(), "asks to start a claude helper")
	w.Run("shop", "approve", "m2").OK()
	rig.Contains(t, w.Helper("tests").Run("recv").OK(), "question m2 from api", "run them")
	rig.Contains(t, w.Run("shop", "sessions").OK(), "(helper of api)")
}

func TestReleasedQuestionToAnotherMachineIsAnsweredThoughTextJoinedIt(t *testing.T) {
	t.Parallel()
	old, current := releasedAndCurrent(t, hubDelay)
	question := []string{"ask", "reader@new", "which port?", "--key", "port"}
	old.as("asker", append(question, "--no-wait")...).OK()
	id := old.post("asker", current, "no hurry")
	current.untilUnread("which port?\nno hurry")

	old.Signal(syscall.SIGTERM)
	old.program = ""
	asker := old.start("asker", append(question, "--timeout", "20s")...)
	current.as("reader", "reply", current.read("which port?\nno hurry"), "8080").OK()
	rig.Equal(t, "the answer", asker.Wait().OK(), "8080\n")
	old.untilEnded(id, envelope.Answered, "which port?\nno hurry")
}
