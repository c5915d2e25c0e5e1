package gemini

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tailscale/hujson"

	"github.com/relay/relay/internal/hosts/setup"
)

var words = regexp.MustCompile(`keep\d`)

// Whatever a settings file looks like, an edit leaves it valid with all that it
// had, or is refused; and a second edit changes nothing.
func FuzzSettings(f *testing.F) {
	f.Add("{}")
	f.Add("{\n \"keep1\": [1,], // keep2\n \"hooks\": {\"AfterTool\": [ /* keep3 */ ]},\n}")
	f.Add(`{"mcpServers": null, "hooks": {"AfterTool": [{"hooks": [{"command": "relayctl hook gemini"} // keep1` + "\n" + `, {"command":"keep2"}]}]}}`)
	home := f.TempDir()
	f.Setenv("HOME", home)
	path := filepath.Join(home, ".gemini", "settings.json")
	_ = os.Mkdir(filepath.Dir(path), 0o700)
	f.Fuzz(func(t *testing.T, text string) {
		kept := len(words.FindAllString(text, -1))
		for i, removing := range []bool{false, false, true} {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			s := &setup.Plan{Dir: filepath.Dir(path), Removing: removing, Server: []string{"/bin/relay", "mcp"}, Hook: []string{"/bin/relayctl", "hook", "gemini"}}
			install(s)
			if s.Err != nil && i == 0 {
				return
			} else if s.Err != nil || i == 1 && len(s.Changes) > 0 {
				t.Fatalf("step %d gave %v, and %d changes to:\n%s", i, s.Err, len(s.Changes), text)
			}
			for _, c := range s.Changes {
				text = c.After
			}
			if _, err := hujson.Parse([]byte(strings.TrimPrefix(text, "\ufeff"))); err != nil || !removing && len(words.FindAllString(text, -1)) < kept {
				t.Fatalf("step %d gave %v:\n%s", i, err, text)
			}
		}
	})
}
