package claude

import "testing"

func TestTheSandboxAllowsOneSocketOnlyOnMacOS(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	socket := folder.Path("..", ".relay", "relay.sock")
	for _, c := range []struct {
		allowed, system string
		blocks          bool
	}{
		{socket, "darwin", false},
		{"~/.relay/relay.sock", "darwin", false},
		{"/var/run/docker.sock", "darwin", true},
		{socket, "linux", true},
	} {
		var s settings
		s.Sandbox.Enabled, s.Sandbox.Network.Sockets = true, []string{c.allowed}
		if got := s.blocks(socket, c.system); got != c.blocks {
			t.Errorf("with %s allowed on %s, blocks is %v", c.allowed, c.system, got)
		}
	}
}
