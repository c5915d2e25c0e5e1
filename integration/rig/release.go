package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// The last release, and the commit that it was made from.
const (
	ReleaseVersion = "0.1.0"
	releaseCommit  = "806b42c"
)

// buildRelease builds the last release from git history, and returns the folder with its programs.
var buildRelease = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(Bin, "release")
	source, tarball := filepath.Join(dir, "source"), filepath.Join(dir, "source.tar")
	if err := os.MkdirAll(source, 0o700); err != nil {
		return "", err
	}
	list := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", Module)
	list.Env = append(list.Environ(), GoEnv...)
	root, err := list.Output()
	if err != nil {
		return "", fmt.Errorf("finding the module's folder: %w", err)
	}
	checkout := strings.TrimSpace(string(root))
	for _, args := range [][]string{
		// The tests' HOME has none of the user's git settings, and the checkout may be another user's.
		{"git", "-c", "safe.directory=" + checkout, "-C", checkout, "archive", "-o", tarball, releaseCommit},
		{"tar", "-xf", tarball},
		// With -trimpath, the build cache serves this build whichever folder it is in.
		{"go", "build", "-trimpath", "-buildvcs=false", "-o", dir + "/", "./cmd/relay", "./cmd/relayctl"},
	} {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Env = source, slices.Concat(os.Environ(), GoEnv, []string{"CGO_ENABLED=0"})
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("building relay %s, which needs the whole git history: %v: %w\n%s", ReleaseVersion, args, err, out)
		}
	}
	return dir, nil
})

// Released returns the path of relay or relayctl as of the last release. The first call builds them.
func (w *World) Released(program string) string {
	w.T.Helper()
	dir, err := buildRelease()
	Must(w.T, err)
	return filepath.Join(dir, program)
}

// RunReleased is Run with the last release's relayctl. If no broker is running, it starts that release's.
func (w *World) RunReleased(dir string, args ...string) Result {
	w.T.Helper()
	return w.Exec(Cmd{Program: w.Released("relayctl"), Dir: dir, Args: args})
}

// StartReleasedBroker replaces the world's broker, if it has one, with the last release's.
func (w *World) StartReleasedBroker() {
	w.T.Helper()
	Contains(w.T, w.RunReleased(".", "restart").OK(), ReleaseVersion)
}

// ReleasedTools is Tools with the last release's MCP server.
func (a *Agent) ReleasedTools() *Tools {
	a.w.T.Helper()
	return a.toolsOf(a.w.Released("relay"))
}
