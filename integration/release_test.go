//go:build release

package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/internal/version"
	"github.com/relay/relay/protocol"
)

type relayctl func(dir string, args ...string) rig.Result

func brokerVersion(w *rig.World) string {
	info, err := w.Client("api", "").Info(w.T.Context())
	rig.Must(w.T, err)
	return info.Version
}

// contents lists what a broker has, in the fields that every release has.
func contents(run relayctl) string {
	var all strings.Builder
	for _, s := range rig.Lines[client.Session](run("api", "sessions", "--json")) {
		fmt.Fprintln(&all, s.Name, s.Kind, s.Status, s.Inbound, s.Reach)
	}
	for _, m := range rig.Lines[client.Message](run("api", "log", "--json")) {
		fmt.Fprintln(&all, m.ID, m.From, m.To, m.Hop, m.State, m.ReplyTo, m.SentAt, m.Text)
	}
	for _, task := range rig.Lines[protocol.Task](run("api", "task", "list", "--json")) {
		fmt.Fprintln(&all, task.ID, task.Title, task.State, task.Owner, task.After, task.Result)
	}
	return all.String()
}

func TestReleasedStoreOpensWhole(t *testing.T) {
	t.Parallel()
	for _, end := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(end.String(), func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			w.Repo("other")
			old := func(name string, args ...string) {
				t.Helper()
				w.RunReleased("api", append([]string{"--as", name}, args...)...).OK()
			}
			old("bob", "status", "at work")
			old("gate", "policy", "--inbound", "hold", "--reach", "repo")
			old("ann", "ask", "bob", "which port?", "--no-wait")
			old("bob", "recv")
			old("bob", "reply", "m1", "8080")
			old("ann", "send", "gate", "held, café")
			old("ann", "task", "add", "first", "--new-chain")
			old("ann", "socket", "dev", "--path", w.Path("mount/relay.sock"))
			w.RunReleased("other", "join", "--as", "stranger").OK()
			old("ann", "restart") // After a kill, what follows is only in the journal.
			old("gate", "send", "bob", "one")
			old("gate", "post", "bob", "two")
			old("ann", "send", "dev", "for the container")
			old("ann", "task", "add", "second", "--after", "t1", "--new-chain")
			old("bob", "task", "claim", "t1")
			want := contents(w.RunReleased)
			rig.Contains(t, want, "at work", "hold repo", "answered", "held, café", "one\ntwo", "second")
			rig.Equal(t, "the broker", brokerVersion(w), rig.ReleaseVersion)
			w.Signal(end)

			rig.Equal(t, "the contents", contents(w.Run), want)
			rig.Equal(t, "the broker", brokerVersion(w), version.Version)
			w.Run("api", "doctor").OK()
			w.Run("api", "send", "--as", "gate", "bob", "again").Fails(protocol.InFlight)
			rig.Contains(t, w.Run("api", "recv", "--as", "bob").OK(), "one", "two")
			rig.Contains(t, w.Run("api", "recv", "--as", "ann").OK(), "in reply to m1", "8080")
			w.Run("api", "approve", "m3").OK()
			rig.Contains(t, w.Run("api", "recv", "--as", "gate").OK(), "held, café")
			w.Run("api", "task", "done", "t1", "--as", "bob").OK()
			rig.Contains(t, w.Run("api", "task", "claim", "--as", "bob").OK(), "t2")

			inContainer := func(args ...string) string {
				return w.Exec(rig.Cmd{Args: args, Env: []string{"RELAY_SOCKET=" + w.Path("mount/relay.sock")}}).OK()
			}
			rig.Contains(t, inContainer("recv"), "for the container")
			inContainer("send", "stranger", "to another repository")
			rig.Contains(t, w.Run("other", "recv", "--as", "stranger").OK(), "to another repository")
		})
	}
}

// everydayCommands are run in order. Each has its folder, and a part of its output.
var everydayCommands = []struct{ dir, command, prints string }{
	{"web", "join", "web-shell"},
	{"web", "status busy", ""},
	{"api", "sessions", "busy"},
	{"api", "send web hello", "m1"},
	{"api", "post web again", "m1"},
	{"api", "queues", "m1"},
	{"web", "recv --peek", "again"},
	{"web", "recv", "again"},
	{"api", "ask web port? --no-wait", "m2"},
	{"web", "recv --wait", "port?"},
	{"web", "reply m2 8080", "m3"},
	{"api", "recv --json", "8080"},
	{"api", "show m2", "answered"},
	{"api", "log", "hello"},
	{"api", "trace m3", "m2"},
	{"api", "send web oops", "m4"},
	{"api", "cancel m4", "m4"},
	{"api", "policy web-shell --inbound hold", "hold"},
	{"api", "send web held", "m5"},
	{"api", "approve m5", "m5"},
	{"shop", "run --notify web -- true", ""},
	{"api", "deny m6", "m6"},
	{"api", "task add first", "t1"},
	{"web", "task claim", "t1"},
	{"web", "task done t1 finished", "t1"},
	{"api", "task show t1", "finished"},
	{"api", "task list", "first"},
	{"api", "resume web-shell", "web-shell"},
	{"api", "socket dev --path ../mount/relay.sock", "relay.sock"},
	{"api", "socket", "dev"},
	{"api", "forget shop-shell", "shop-shell"},
}

func TestReleasedRelayctlWorksWithTodaysBroker(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("api", "join").OK()
	for _, c := range everydayCommands {
		t.Log(c.command)
		rig.Contains(t, w.RunReleased(c.dir, strings.Fields(c.command)...).OK(), c.prints)
	}
	rig.Contains(t, w.RunReleased("api", "doctor").Out, "every stored row was read back", "it is "+version.Version)
	w.RunReleased("api", "stop").OK()
}

func TestReleasedMCPServerWorksWithTodaysBroker(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("api", "join").OK()
	agent := w.Host(protocol.Claude, "web")
	agent.Shell(agent.Event("SessionStart", `"source":"startup"`), w.Released("relayctl"), "hook", "claude").OK()
	tools := agent.ReleasedTools()
	rig.Contains(t, tools.Call("sessions", ""), "You are web", "api-shell")
	asker := w.Start("api", "ask", "web", "which port?")
	w.Until("the agent is rung", func() bool { return agent.Rings() > 0 })
	rig.Contains(t, tools.Call("read", ""), "which port?")
	tools.Call("send", `"reply_to":"m1","text":"8080"`)
	rig.Equal(t, "the answer", asker.Wait().OK(), "8080\n")
	tools.Call("send", `"to":"api-shell","text":"and hello"`)
	rig.Contains(t, w.Run("api", "recv").OK(), "and hello")
	rig.Equal(t, "the broker", brokerVersion(w), version.Version)
}

// After a command that is refused, the released relayctl runs it, so that the released broker meets every command.
func TestReleasedBrokerWorksWithTodaysRelayctlOrThatSaysWhatToType(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.StartReleasedBroker()
	for _, c := range everydayCommands {
		t.Log(c.command)
		args := strings.Fields(c.command)
		r := w.Run(c.dir, args...)
		if r.Status != 0 {
			rig.Contains(t, r.Fails(protocol.VersionMismatch), "relayctl restart")
			r = w.RunReleased(c.dir, args...)
		}
		rig.Contains(t, r.OK(), c.prints)
	}
	_, err := client.Do(t.Context(), w.Client("api", ""), protocol.Op[protocol.None, protocol.None]("from-a-later-release"), protocol.None{})
	rig.Is(t, err, protocol.VersionMismatch)
	rig.Contains(t, w.Run("api", "doctor").Out, "it is "+rig.ReleaseVersion, "relayctl restart")

	rig.Contains(t, w.Run("api", "restart").OK(), version.Version)
	rig.Contains(t, w.Run("web", "recv").OK(), "held")
	w.Run("api", "doctor").OK()
}
