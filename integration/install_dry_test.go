package integration

import (
	"encoding/json/v2"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/internal/hosts/setup"
	"github.com/relay/relay/internal/install"
)

// filesInHome returns the content of each file by its path, apart from what install keeps for uninstall.
func filesInHome(w *rig.World) map[string]string {
	files := map[string]string{}
	rig.Must(w.T, filepath.WalkDir(w.Path("home"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasSuffix(path, ".relay-backup") && entry.Name() != "made-folders.json" {
			files[path] = w.Read(path)
		}
		return err
	}))
	return files
}

// patched returns what the hunks of a unified diff make of a text.
func patched(t *testing.T, text, hunks string) string {
	t.Helper()
	const noLineEnd = "\n\\ No newline at end of file\n"
	old, next := slices.Collect(strings.Lines(text)), 0
	var out strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(hunks, noLineEnd, "\x00\n")) {
		line = strings.TrimSuffix(line, "\x00\n")
		if line[0] == '@' {
			var first int
			_, err := fmt.Sscanf(line, "@@ -%d", &first)
			rig.Must(t, err)
			for ; next < first-1; next++ {
				out.WriteString(old[next])
			}
			continue
		}
		if line[0] != '+' {
			rig.Equal(t, "a line that the diff quotes", line[1:], old[next])
			next++
		}
		if line[0] != '-' {
			out.WriteString(line[1:])
		}
	}
	return out.String() + strings.Join(old[next:], "")
}

func TestADryRunsDiffsGiveEveryByteThatIsThenWritten(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	for path, text := range usersSettings {
		w.Write(path, text)
	}
	w.Write("home/.qwen/settings.json", "\ufeff{\r\n  \"hooks\": {}\r\n}\r\n")
	keepsItsWord := func(command string) {
		args := append([]string{command}, known.Names()...)
		want := filesInHome(w)
		shown := w.Run("api", append(args, "--dry-run", "--json")...).OK()
		rig.Equal(t, "the dry run left the files alone", maps.Equal(filesInHome(w), want), true)
		rig.Contains(t, shown, `"diff"`)
		for line := range strings.Lines(shown) {
			var report install.Report
			rig.Must(t, json.Unmarshal([]byte(line), &report))
			for _, c := range report.Changes {
				want[c.Path] = patched(t, want[c.Path], c.Diff)
				if c.Action == setup.Remove {
					delete(want, c.Path)
				}
			}
		}
		w.Run("api", args...).OK()
		got := filesInHome(w)
		rig.Equal(t, "the number of files after "+command, len(got), len(want))
		for path, text := range want {
			rig.Equal(t, path+" after "+command, got[path], text)
		}
	}
	keepsItsWord("install")
	replaceIn(w, claudeSettings, rig.Bin, "/gone")
	keepsItsWord("install")
	replaceIn(w, geminiSettings, "dark", "light")
	keepsItsWord("uninstall")
}
