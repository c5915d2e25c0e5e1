package integration

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func starts(w *rig.World) int { return strings.Count(w.Read(w.Home.Log()), `"starting"`) }

func TestClientsThatStartTogetherShareOneBroker(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("web", "join").OK()
	for round, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		w.Signal(signal)
		_, err := os.Stat(w.Home.Socket())
		rig.Equal(t, "a dead socket is left", err == nil, signal == syscall.SIGKILL)
		var senders []*rig.Process
		for i := range 20 {
			senders = append(senders, w.Start("api", "send", "web", "hello", "--as", fmt.Sprint("s", i)))
		}
		for _, p := range senders {
			p.Wait().OK()
		}
		rig.Equal(t, "brokers started", starts(w), round+2)
		rig.Equal(t, "messages", len(rig.Lines[client.Message](w.Run("web", "recv", "--json"))), 20)
	}
}

func TestAStartedBrokerKeepsNothingOfItsStarter(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	pipe, inherited, err := os.Pipe()
	rig.Must(t, err)
	cmd := w.Command(rig.Cmd{Dir: "api", Args: []string{"join"}, Env: []string{"RELAY_MAX_HOPS=9"}})
	cmd.ExtraFiles = []*os.File{inherited}
	rig.Must(t, cmd.Run())
	rig.Must(t, inherited.Close())
	rig.Must(t, pipe.SetReadDeadline(time.Now().Add(rig.Patience)))
	_, err = io.ReadAll(pipe)
	rig.Must(t, err)

	info, err := w.Client("api", "").Info(t.Context())
	rig.Must(t, err)
	rig.Equal(t, "the default holds", slices.Contains(info.Settings, protocol.Setting{Key: "max_hops", Value: "4"}), true)
	self, _ := identity.Running(os.Getpid())
	rig.Equal(t, "a descendant", slices.Contains(identity.Ancestry(info.PID), self), false)
	for path, mode := range map[string]os.FileMode{string(w.Home): 0o700, w.Home.Socket(): 0o600} {
		stat, err := os.Stat(path)
		rig.Must(t, err)
		rig.Equal(t, "the mode of "+path, stat.Mode().Perm(), mode)
	}
}

func TestADeepHomeWorks(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.MoveHome(w.Path(strings.Repeat("deep/", 30) + "relay"))
	w.Run("web", "join").OK()
	w.Run("api", "send", "web", "hello").OK()
	// A cleaner of /tmp takes the socket away, and the broker puts it back.
	rig.Must(t, os.RemoveAll(filepath.Dir(w.Home.Socket())))
	rig.Contains(t, w.Run("web", "recv").OK(), "hello")
	rig.Equal(t, "brokers started", starts(w), 1)
}

func TestAFileInTheSocketsPlaceIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write(w.Home.Socket(), "mine")
	rig.Contains(t, w.Run("api", "join").Fails(protocol.Unreachable), "is not a socket")
	rig.Equal(t, "the file", w.Read(w.Home.Socket()), "mine")
}

func TestWaitsEndWithAnErrorAfterStop(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("api", "join", "--as", "worker").OK()
	reader, asker := w.Start("web", "recv", "--follow"), w.Start("api", "ask", "worker", "there?")
	w.UntilState("web-shell", protocol.Listening)
	w.Until("api-shell waits", func() bool { return len(w.Session("api-shell").WaitingOn) > 0 })
	w.Run("api", "stop").OK()
	rig.Contains(t, reader.Wait().Fails(protocol.Unreachable), "the broker was stopped")
	rig.Contains(t, asker.Wait().Fails(protocol.Unreachable), "the broker was stopped")
	rig.Equal(t, "brokers started", starts(w), 1)
	rig.Contains(t, w.Run("api", "recv", "--as", "worker").OK(), "there?")
}

func TestWaitsResumeAfterARestartOrACrash(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("api", "join", "--as", "worker").OK()
	reader := w.Start("web", "recv", "--follow")
	for name, interrupt := range map[string]func(){
		"restart": func() { w.Run("api", "restart").OK() },
		"crash":   func() { w.Signal(syscall.SIGKILL) },
	} {
		asker := w.Start("api", "ask", "worker", "there?")
		question := rig.One[client.Message](w.Run("api", "recv", "--as", "worker", "--wait", "--json"))
		w.UntilState("web-shell", protocol.Listening)
		before := starts(w)
		interrupt()
		w.Until("a broker is back, unasked", func() bool { return starts(w) > before })
		w.Run("shop", "send", "web", "after the "+name).OK()
		reader.UntilPrinted("after the " + name)
		w.Run("api", "reply", "--as", "worker", question.ID.String(), "yes").OK()
		rig.Equal(t, "the answer", asker.Wait().OK(), "yes\n")
		rig.Equal(t, "the question again", w.Run("api", "recv", "--as", "worker").OK(), "")
	}
}

func TestTheForegroundBrokerStopsCleanlyOnASignal(t *testing.T) {
	t.Parallel()
	w := rig.New(t, "max_hops = 1", "allowance = 1", "max_sessions = 7")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		broker := w.Launch(rig.Cmd{Program: "relay", Args: []string{"--max-hops", "3"}, Env: []string{"RELAY_MAX_HOPS=2", "RELAY_ALLOWANCE=2"}})
		w.Until("it serves", func() bool { _, ok := w.Broker(); return ok })
		info, err := w.Client("api", "").Info(t.Context())
		rig.Must(t, err)
		rig.Contains(t, fmt.Sprint(info.Settings), "{max_hops 3}", "{allowance 2}", "{max_sessions 7}")
		rig.Must(t, broker.Process.Signal(signal))
		broker.Wait().OK()
		_, err = os.Stat(w.Home.Socket())
		rig.Equal(t, "the socket is gone", os.IsNotExist(err), true)
	}
}

func TestARestartOverBrokenSettingsLeavesTheBrokerRunning(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	reader := w.Start("web", "recv", "--wait")
	w.UntilState("web-shell", protocol.Listening)
	for settings, mistake := range map[string]string{"max_hop = 3": "max_hops", "[helpers.a]\nhost = 'Claude'": "claude, codex"} {
		w.Configure(settings)
		rig.Contains(t, w.Run("api", "restart").Fails(protocol.Usage), mistake, "goes on as it was")
	}
	w.Run("api", "send", "web", "please", "git", "add", "--all").Fails(protocol.Usage)
	w.Run("api", "send", "web", "still here").OK()
	rig.Contains(t, reader.Wait().OK(), "still here")
}
