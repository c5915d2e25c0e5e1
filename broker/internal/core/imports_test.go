package core

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	module   = "github.com/relay/relay/"
	internal = module + "broker/internal/"
)

// goList returns each line that go list prints, as its words.
func goList(t *testing.T, args ...string) (lines [][]string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list %v printed %q: %v", args, out, err)
	}
	for line := range strings.Lines(string(out)) {
		lines = append(lines, strings.Fields(line))
	}
	return lines
}

// forbid fails for each import that is one of the forbidden packages, or is below one.
func forbid(t *testing.T, importer string, imports []string, forbidden ...string) {
	t.Helper()
	for _, path := range imports {
		if slices.ContainsFunc(forbidden, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") }) {
			t.Errorf("%s depends on %s", importer, path)
		}
	}
}

const (
	directImports = `{{.ImportPath}} {{join .Imports " "}}`
	allImports    = `{{.ImportPath}} {{join .Deps " "}}`
)

func TestTheDirectoryAndMailKnowNoFeatureAndNoHost(t *testing.T) {
	forbidden := []string{module + "internal/hosts", internal + "hostwatch"}
	for _, feature := range []string{"tasks", "spawn", "container", "remote", "idle", "wake", "agents", "sessions", "inbox", "watch", "announce", "vacancy", "conflicts"} {
		forbidden = append(forbidden, internal+feature)
	}
	for _, line := range goList(t, "-f", allImports, internal+"directory/...", internal+"mail/...") {
		forbid(t, line[0], line[1:], forbidden...)
	}
}

// The rules are this package, and those of the broker's that it is built from. They take their
// types from identity and config, which also read files, so only direct imports of the system count.
func TestTheRulesTouchNeitherTheSystemNorTheStore(t *testing.T) {
	for _, line := range goList(t, "-deps", "-f", directImports, internal+"core") {
		if strings.HasPrefix(line[0], internal) || line[0] == module+"ratelimit" {
			forbid(t, line[0], line[1:], "os", "net", "syscall", "golang.org/x/sys")
		}
		forbid(t, line[0], line[1:], internal+"store", internal+"archive", internal+"bus", internal+"disk")
	}
}
