//go:build tools

package integration

import (
	"runtime"
	"testing"

	"github.com/relay/relay/integration/rig"
)

func TestInstallWritesAFileThatIsMountedByItself(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux mounts a single file")
	}
	t.Parallel()
	w := rig.New(t)
	w.Write("outside.json", "{}")
	w.Write(claudeState, "")
	const script = `mount --bind outside.json "$HOME/.claude.json" && relayctl install claude`
	w.Exec(rig.Cmd{Program: "unshare", Dir: ".", Args: []string{"--map-root-user", "--mount", "sh", "-c", script}}).OK()
	rig.Contains(t, w.Read("outside.json"), rig.Bin+"/relay")
}

func TestUninstallNamesTheHelpersThatRunOn(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.FakeHelpers()
	w.Run("shop", "install", "claude").OK()
	w.Run("shop", "spawn", "fix", "--host", "claude").OK()
	rig.Contains(t, w.Run("shop", "uninstall").OK(), "relayctl dismiss fix")
}
