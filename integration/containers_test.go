package integration

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/relay/relay/client"
	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// containerSocket makes a socket for the session "dev", and returns how to run relayctl on it.
func containerSocket(w *rig.World) func(args ...string) rig.Cmd {
	w.Run("api", "socket", "dev", "--path", "../mount/relay.sock").OK()
	return func(args ...string) rig.Cmd {
		return rig.Cmd{Dir: "web", Args: args, Env: []string{"RELAY_SOCKET=" + w.Path("mount/relay.sock"), "RELAY_SESSION=web-shell"}}
	}
}

func TestWhateverConnectsToAContainersSocketIsThatAgentAndNothingElse(t *testing.T) {
	t.Parallel()
	w := rig.New(t, `spawn_policy = "allow"`)
	in := containerSocket(w)
	w.Run("web", "join").OK()
	w.Run("api", "send", "web", "private").OK()
	rig.Equal(t, "its mail", w.Exec(in("recv")).OK(), "")
	w.Exec(in("recv", "--as", "web-shell")).Fails(protocol.Forbidden)
	w.Exec(in("show", "m1")).Fails(protocol.UnknownMessage)
	w.Exec(in("cancel", "m1")).Fails(protocol.UnknownMessage)
	rig.Lacks(t, w.Exec(in("log")).OK()+w.Exec(in("queues")).OK()+w.Exec(in("sessions", "--json")).OK(), "private", "relay.sock")
	rig.Lacks(t, w.Exec(in("doctor")).Out, string(w.Home))
	sent := rig.One[client.Message](w.Exec(in("send", "web", "hello", "--as", "api-shell", "--json")))
	rig.Equal(t, "the sender", sent.From+" "+string(sent.FromKind), "dev agent")
	for _, args := range [][]string{
		{"stop"}, {"resume", "dev"}, {"policy", "dev", "--reach", "all"}, {"approve", "m1"}, {"deny", "m1"}, {"forget", "web-shell"}, {"ring", "dev"},
		{"socket", "other", "--path", w.Path("made/relay.sock")}, {"socket", "dev", "--remove"}, {"link", "nats://127.0.0.1:1", "--machine", "x"}, {"link"},
		{"send", "web", "--new-chain", "x"}, {"spawn", "helper", "--host", "claude"},
	} {
		w.Exec(in(args...)).Fails(protocol.Forbidden)
	}
	_, err := os.Stat(w.Path("made"))
	rig.Equal(t, "a folder that it named", os.IsNotExist(err), true)

	// Outside, nobody else gets its name or its mail, and it gets no mail that is meant for a worktree.
	w.Run("api", "recv", "--as", "dev").Fails(protocol.Forbidden)
	w.Run("api", "forget", "dev").Fails(protocol.Refused)
	outside := w.Host(protocol.Claude, "shop")
	outside.Extra = []string{"RELAY_SESSION=dev"}
	rig.Contains(t, outside.Tools().Call("sessions", ""), "You are dev-2")
	w.Launch(in("recv", "--follow"))
	w.UntilState("dev", protocol.Idle)
	rig.Contains(t, w.Run("web", "send", "api", "for the worktree").OK(), "to api-shell")
}

func TestAContainersSocketIsBackAfterACrashAndGoneOnceRevoked(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	in := containerSocket(w)
	reader := w.Launch(in("recv", "--follow"))
	w.UntilState("dev", protocol.Idle)
	w.Signal(syscall.SIGKILL)
	w.Run("web", "send", "dev", "after the crash", "--until-read").OK()
	reader.UntilPrinted("after the crash")
	rig.Must(t, os.Remove(w.Path("mount/relay.sock")))
	w.Until("it is put back", func() bool { return w.Exec(in("whoami")).Status == 0 })
	rig.Contains(t, w.Run("web", "socket").OK(), "dev\tidle\t"+w.Path("mount/relay.sock"))

	w.Run("web", "socket", "dev", "--remove").OK()
	w.Run("web", "send", "dev", "after the end").OK()
	rig.Lacks(t, reader.Wait().Out, "after the end")
	w.Run("web", "restart").OK()
	w.Exec(in("recv")).Fails(protocol.Unreachable)
}

func TestASocketIsRefusedWhereItWouldGiveAContainerMore(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	containerSocket(w)
	for _, path := range []string{"home/.relay/dev.sock", "home/relay.sock", "home/.relay/store/relay.sock", "mount/second.sock", "mount/inner/relay.sock", "mount"} {
		w.Run("api", "socket", "second", "--path", w.Path(path)).Fails(protocol.Usage)
	}
	w.Run("api", "join").OK()
	w.Run("api", "socket", "api-shell", "--path", "../second/relay.sock").Fails(protocol.BadName)

	// A container can write to its folder. A link that it leaves there is not followed.
	w.Run("api", "stop").OK()
	w.Write("secret", "mine")
	rig.Must(t, os.Symlink(w.Path("secret"), w.Path("mount/relay.sock")))
	rig.Contains(t, w.Run("api", "doctor").Out, "the socket of dev", "is not a socket")
	info, err := os.Stat(w.Path("secret"))
	rig.Must(t, err)
	rig.Equal(t, "the mode", info.Mode(), 0o700)
}

func TestAContainerHasItsOwnLimitOnConnections(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	containerSocket(w)
	opened := 0
	for ; opened < 100; opened++ {
		c, err := client.Connect(t.Context(), client.Options{Socket: w.Path("mount/relay.sock")})
		if errors.Is(err, protocol.Limit) {
			break
		}
		rig.Must(t, err)
		t.Cleanup(func() { _ = c.Close() })
	}
	rig.Equal(t, "connections", opened, 64)
	for i := range 70 {
		w.Client("web", fmt.Sprint("outside", i))
	}
}

func TestANewContainerReachesOnlyItsRepositoryAndSeesNoPathOfItsHost(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Repo("vault", "keys")
	w.Run("vault", "join").OK()
	w.Run("web", "join").OK()
	in := containerSocket(w)
	var seen string
	for _, args := range [][]string{{"sessions", "--json"}, {"whoami", "--json"}, {"send", "shop", "x"}, {"send", "vault/keys", "x"}, {"send", "valt-shell", "x"}} {
		r := w.Exec(in(args...))
		seen += r.Out + r.Err
	}
	rig.Contains(t, seen, "web-shell")
	rig.Lacks(t, seen, w.Root, "vault-shell", "the worktree keys")
	w.Exec(in("send", "vault/vault-shell", "x")).Fails(protocol.Forbidden)
	w.Run("api", "policy", "dev", "--reach", "all").OK()
	w.Exec(in("send", "vault/vault-shell", "x")).OK()
	rig.Lacks(t, w.Exec(in("sessions", "--json")).OK(), w.Root)
}

func TestAContainersSocketIsOnlyEverWhereOtherUsersCannotReachIt(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	in := containerSocket(w)
	rig.Must(t, os.Chmod(w.Root, 0o755))
	rig.Contains(t, w.Run("api", "socket", "open", "--path", "../open/relay.sock").Fails(protocol.Usage), "other users can enter", "chmod 700")
	_, err := os.Stat(w.Path("open"))
	rig.Equal(t, "its folder is not made", os.IsNotExist(err), true)
	rig.Contains(t, w.Run("api", "doctor").Out, "the socket of dev: other users can enter")
	w.Exec(in("whoami")).Fails(protocol.Unreachable)
	rig.Must(t, os.Chmod(w.Root, 0o700))
	w.Until("it is back", func() bool { return w.Exec(in("whoami")).Status == 0 })
}

func TestASocketsNameCannotBeReusedFromAnotherRepository(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Repo("other")
	containerSocket(w)
	w.Run("web", "send", "dev", "for this repository").OK()
	reuse := []string{"socket", "dev", "--path", w.Path("other-mount/relay.sock")}
	rig.Contains(t, w.Run("other", reuse...).Fails(protocol.BadName), "belongs to shop", "forget dev")
	w.Run("api", "socket", "dev", "--remove").OK()
	w.Run("other", reuse...).Fails(protocol.BadName)

	w.Run("api", "forget", "dev").OK()
	w.Run("other", reuse...).OK()
	inside := rig.Cmd{Args: []string{"recv"}, Env: []string{"RELAY_SOCKET=" + w.Path("other-mount/relay.sock")}}
	rig.Lacks(t, w.Exec(inside).OK(), "for this repository")
}
