//go:build tools

package integration

import (
	"encoding/xml"
	"os"
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
)

func serviceFile(t *testing.T, name string) string {
	text, err := os.ReadFile("../packaging/" + name)
	rig.Must(t, err)
	return string(text)
}

func TestWithSystemdTheUnitIsValid(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	unit := serviceFile(t, "relay.service")
	rig.Contains(t, unit, "\nEnvironment=PATH=", "\nKillMode=process\n", "\nRestart=on-failure\n")
	w.Write("relay.service", strings.ReplaceAll(unit, "/usr/bin/relay", rig.Bin+"/relay"))
	rig.Must(t, os.Chmod(w.Path("relay.service"), 0o644))
	r := w.Exec(rig.Cmd{
		Program: "systemd-analyze", Args: []string{"verify", "--user", "--man=no", w.Path("relay.service")}, Env: []string{"XDG_RUNTIME_DIR=" + w.Root},
	})
	rig.Lacks(t, r.OK()+r.Err, "relay.service") // A setting that it ignores is only a warning.
}

func TestWithTmuxLaunchdsCommandTakesOverAndStartsHelpers(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	text := serviceFile(t, "relay.plist")
	var plist struct {
		Command []string `xml:"dict>array>string"`
	}
	rig.Must(t, xml.Unmarshal([]byte(text), &plist))
	rig.Contains(t, strings.Join(strings.Fields(text), ""), "<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>")
	rig.Must(t, os.Mkdir(w.Path("home/go"), 0o700))
	rig.Must(t, os.Symlink(rig.Bin, w.Path("home/go/bin")))

	w.Run("shop", "join").OK()
	service := w.Launch(rig.Cmd{Program: plist.Command[0], Args: plist.Command[1:], Env: []string{"PATH=/usr/bin:/bin"}})
	w.Until("the service's broker runs", func() bool {
		broker, _ := w.Broker()
		return broker.PID == service.Process.Pid
	})
	w.Run("shop", "spawn", "fix", "--host", "claude").OK() // Only the person's PATH has the host.
	w.Run("shop", "stop").OK()
	service.Wait().OK() // After any other status, launchd would start it again.
}
