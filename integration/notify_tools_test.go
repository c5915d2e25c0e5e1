//go:build tools

package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// privateBus starts a D-Bus daemon that can start no service, and returns its address.
func privateBus(w *rig.World) string {
	address := "unix:path=" + w.Path("bus")
	w.Write("bus.conf", `<busconfig><type>session</type><listen>`+address+`</listen><auth>EXTERNAL</auth>
		<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`)
	w.Launch(rig.Cmd{Dir: ".", Program: "dbus-daemon", Args: []string{"--nofork", "--print-address", "--config-file", w.Path("bus.conf")}}).UntilPrinted(address)
	return address
}

// notificationServer gets each notification as "title|body".
type notificationServer chan string

func (notificationServer) GetCapabilities() ([]string, *dbus.Error) {
	return []string{"body", "body-markup"}, nil
}

func (notificationServer) GetServerInformation() (name, vendor, version, specification string, _ *dbus.Error) {
	return "test-server", "relay", "1", "1.2", nil
}

func (s notificationServer) Notify(_ string, _ uint32, _, title, body string, _ []string, _ map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
	s <- title + "|" + body
	return 1, nil
}

func serveNotifications(t *testing.T, address string) notificationServer {
	conn, err := dbus.Connect(address)
	rig.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	server := make(notificationServer, 16)
	rig.Must(t, conn.Export(server, "/org/freedesktop/Notifications", "org.freedesktop.Notifications"))
	_, err = conn.RequestName("org.freedesktop.Notifications", 0)
	rig.Must(t, err)
	return server
}

func nextNotification(t *testing.T, from <-chan string) string {
	t.Helper()
	select {
	case text := <-from:
		return text
	case <-time.After(rig.Patience):
		t.Fatal("no notification came")
		return ""
	}
}

func TestWithDBusTheDesktopShowsNamesAsTextAndNoMessage(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	address := privateBus(w)
	w.Configure(fmt.Sprintf("notify_desktop = %q", address))
	rig.Contains(t, w.Run("api", "doctor").OK(), "none: no desktop was found")
	shown := serveNotifications(t, address)
	rig.Contains(t, w.Run("api", "doctor").OK(), "on the desktop, through test-server")

	w.Run("api", "ask", "user", "the secret?", "--no-wait").OK()
	rig.Equal(t, "the first", nextNotification(t, shown), "You are needed: relayctl inbox|shop/api-shell asks you a question")

	w.Repo("<b>&co", "ops")
	w.Agent(protocol.Claude, "ops").Hook("Notification", `"notification_type":"permission_prompt"`)
	w.Run("api", "restart").OK() // The next broker shows what this one has gathered.
	second := nextNotification(t, shown)
	rig.Contains(t, second, "ops needs input")
	rig.Lacks(t, second, "<", "&co", "secret")
}

func TestWithDBusAThrowawayHomeLeavesAnInheritedBusAlone(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	address := privateBus(w)
	serveNotifications(t, address)
	w.Env = append(w.Env, "DBUS_SESSION_BUS_ADDRESS="+address, "XDG_RUNTIME_DIR="+w.Root)
	w.Launch(rig.Cmd{Dir: "api", Program: filepath.Join(rig.Bin, "relay")})
	w.Until("the broker runs", func() bool { _, ok := w.Broker(); return ok })
	rig.Contains(t, w.Run("api", "doctor").OK(), "leaves your desktop alone")
}

// The sandbox has an account of its own, whose home is the world's and whose session bus is the private one.
func TestWithDBusABrokerWithNoSettingsAndNoVariablesFindsTheAccountsBus(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it needs bubblewrap")
	}
	t.Parallel()
	w := rig.New(t)
	shown := serveNotifications(t, privateBus(w))
	w.Write("passwd", fmt.Sprintf("ann:x:%d:%d::/home/ann:/bin/sh\n", os.Getuid(), os.Getgid()))
	args := []string{"--unshare-all", "--die-with-parent", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--ro-bind", rig.Bin, rig.Bin}
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64"} {
		args = append(args, "--ro-bind-try", dir, dir)
	}
	args = append(args, "--ro-bind", w.Path("passwd"), "/etc/passwd", "--bind", w.Path("bus"), fmt.Sprintf("/run/user/%d/bus", os.Getuid()),
		"--dir", "/home/ann/api", "--chdir", "/home/ann/api", "--setenv", "HOME", "/home/ann", "sh", "-ec",
		"relayctl join --as deploy; relayctl policy deploy --inbound hold; relayctl send deploy hello; read -r _ || relayctl stop")
	input, end, err := os.Pipe()
	rig.Must(t, err)
	defer func() { _ = input.Close() }()
	sandbox := w.Launch(rig.Cmd{Dir: ".", Program: "bwrap", Args: args, Stdin: input})
	rig.Contains(t, nextNotification(t, shown), "to deploy waits for approval")
	rig.Must(t, end.Close())
	sandbox.Wait().OK()
}

func TestWithCurlTheNtfyExamplePushesTheSummary(t *testing.T) {
	t.Parallel()
	pushed := make(chan string, 16)
	ntfy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		pushed <- strings.Join([]string{r.Method, r.URL.Path, r.Header.Get("Priority"), string(body)}, " ")
	}))
	defer ntfy.Close()
	w := rig.New(t, fmt.Sprintf(`notify_command = '"%s" %s/topic'`, example(t, "ntfy.sh"), ntfy.URL), `inbound = "hold"`)
	a := w.Agent(protocol.Claude, "api")
	w.Run("web", "send", "api", "the secret").OK()
	rig.Equal(t, "the push", nextNotification(t, pushed), "POST /topic default m1 from shop/web-shell to shop/api waits for approval")
	a.Hook("Notification", `"notification_type":"permission_prompt"`)
	rig.Equal(t, "the push", nextNotification(t, pushed), "POST /topic high shop/api needs input")
	a.Run("ask", "user", "the secret?", "--no-wait").OK()
	rig.Equal(t, "the push", nextNotification(t, pushed), "POST /topic high shop/api asks you a question: see relayctl inbox")
}
