//go:build tools

package integration

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
)

func TestWithSocatTheManualsRouteIntoDockerDesktopCarriesMail(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	_, port, _ := net.SplitHostPort(free.Addr().String())
	rig.Must(t, free.Close())
	page, err := os.ReadFile("../docs/machines.md")
	rig.Must(t, err)
	_, section, _ := strings.Cut(string(page), "### Docker Desktop")
	blocks := strings.Split(strings.NewReplacer(
		"```sh\n", "```", "7411", port, "host.docker.internal", "127.0.0.1",
		"/run/relay", w.Path("home/.relay/containers/dev"), "/tmp/relay.sock", w.Path("inside.sock"),
	).Replace(section), "```")

	w.Run("web", "join").OK()
	w.Launch(rig.Cmd{Dir: "api", Program: "sh", Args: []string{"-ec", blocks[1]}, Group: true})
	w.Until("the host's side listens", func() bool {
		conn, err := net.Dial("tcp", free.Addr().String())
		return err == nil && conn.Close() == nil
	})
	w.Launch(rig.Cmd{Program: "sh", Args: []string{"-ec", blocks[3] + "wait"}, Group: true})
	inside := func(args ...string) rig.Result {
		return w.Exec(rig.Cmd{Args: args, Env: []string{"RELAY_SOCKET=" + w.Path("inside.sock")}})
	}
	w.Until("the container's side listens", func() bool { return inside("whoami").Status == 0 })
	inside("send", "web", "from inside").OK()
	rig.Contains(t, w.Run("web", "recv").OK(), "from dev (agent", "from inside")
	w.Run("web", "restart").OK()
	w.Run("web", "send", "dev", "from outside").OK()
	rig.Contains(t, inside("recv").OK(), "from outside")
}
