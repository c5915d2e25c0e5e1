package hosts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAProgramIsKnownUnderItsPackagersNames(t *testing.T) {
	dir := t.TempDir()
	script, link := filepath.Join(dir, "tool.js"), filepath.Join(dir, "alias")
	if err := os.WriteFile(script, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(script, link); err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string]bool{
		"tool": true, "/nix/store/x/bin/tool-raw": true, ".tool-wrapped": true, "..tool-wrapped-wrapped": true, "tool.exe": true,
		"tool-x86_64-unknown-linux-musl": true, "tool-aarch64-apple-darwin": true, "tool-v0.177.4": true,
		"node --no-warnings /bin/.tool-wrapped": true, "node-26 /lib/@maker/tool/cli.js": true, "node " + link: true,
		"tool-linux-sandbox": false, "tool-squad": false, "toolbox": false, "my-tool": false, "vim tool": false,
		"node server.js tool": false, "node": false, "...": false, "": false,
	} {
		if got := IsProgram(strings.Fields(command), "tool", "@maker/tool"); got != want {
			t.Errorf("%q runs it: %t, want %t", command, got, want)
		}
	}
}
