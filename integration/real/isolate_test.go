//go:build agents

// Package real runs the agent programs themselves, against a
// scripted model. Each test runs in namespaces of its own, where nothing of the
// caller's network, processes, home or environment can be reached.
//
//	RELAY_TEST_AGENTS   the folder with the programs: npm's node_modules/.bin
//	RELAY_TEST_REQUIRE  1 fails the tests where they would be skipped
package real

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

// Where things are inside the namespaces.
const (
	innerTest    = "/opt/real.test"
	innerBin     = "/opt/relay"
	innerModules = "/opt/agents/node_modules"
	innerNode    = "/opt/node"
	// innerWorld is outside /tmp, where Codex refuses to keep its helper programs.
	innerWorld = "/world"
	// innerHosts has a link to the program of each host that the test uses.
	innerHosts = innerWorld + "/bin"
	innerPath  = innerBin + ":" + innerHosts + ":" + innerNode + "/bin:/usr/bin:/bin"
)

var (
	// jail is the command line that isolates what follows it, unless there is an obstacle.
	jail     []string
	obstacle error
	required = os.Getenv("RELAY_TEST_REQUIRE") == "1"
	// isolated goes by the program's path, which no stray variable can imitate.
	isolated = os.Args[0] == innerTest
)

func TestMain(m *testing.M) {
	if isolated {
		rig.Bin = innerBin
		os.Exit(m.Run())
	}
	if jail, obstacle = planJail(os.Getenv("RELAY_TEST_AGENTS")); obstacle != nil {
		fmt.Fprintf(os.Stderr, "\n*** THE REAL AGENTS ARE NOT TESTED: %v\n\n", obstacle)
		os.Exit(m.Run())
	}
	os.Exit(rig.Main(m))
}

// planJail builds a root from nothing: the system's programs and the agents, all
// read-only. The user is not root there, because Claude Code treats root differently.
func planJail(programs string) ([]string, error) {
	if programs == "" {
		return nil, errors.New("RELAY_TEST_AGENTS is not set; .ci/agents installs the programs and sets it")
	}
	if filepath.Base(filepath.Join(programs, "..")) != "node_modules" {
		return nil, errors.New("RELAY_TEST_AGENTS does not name a node_modules/.bin")
	}
	var missing error
	find := func(program string) string {
		path, err := exec.LookPath(program)
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		missing = errors.Join(missing, err)
		return path
	}
	for name := range hosts {
		find(filepath.Join(programs, string(name)))
	}
	find("/usr/bin/tmux")
	node := find("node")
	self, err := os.Executable()
	line := []string{
		find("bwrap"), "--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
		"--uid", "1000", "--gid", "1000", "--die-with-parent", "--new-session",
		"--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", innerWorld, "--chdir", "/tmp",
		"--ro-bind", self, innerTest,
		"--ro-bind", filepath.Join(programs, ".."), innerModules,
		"--ro-bind", node, innerNode + "/bin/node",
		"--ro-bind-try", filepath.Join(node, "..", "..", "lib"), innerNode + "/lib",
	}
	if err = errors.Join(err, missing); err != nil {
		return nil, err
	}
	for _, path := range []string{"/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache", "/etc/ssl/certs"} {
		line = append(line, "--ro-bind-try", path, path)
	}
	if out, err := jailed(line, "true").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("this machine cannot isolate them: %w: %s", err, out)
	}
	return line, nil
}

func jailed(jail []string, args ...string) *exec.Cmd {
	cmd := exec.Command(jail[0], slices.Concat(jail[1:], args)...)
	cmd.Env = []string{"PATH=" + innerPath}
	return cmd
}

// isolate runs the test again in new namespaces, and body there. The named hosts
// are on that machine. If none is named, Claude Code and Codex are.
func isolate(t *testing.T, body func(*stage), names ...protocol.Host) {
	t.Helper()
	if names == nil {
		names = []protocol.Host{protocol.Claude, protocol.Codex}
	}
	switch {
	case isolated:
		body(newStage(t, names))
		return
	case obstacle != nil && required:
		t.Fatal(obstacle)
	case obstacle != nil:
		t.Skip(obstacle)
	}
	t.Parallel()
	line := mounts(t, rig.Bin, names)
	out, err := jailed(jail, append(line, innerTest, "-test.v", "-test.timeout=5m", "-test.run="+selection(t))...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	rig.Contains(t, string(out), "--- PASS: "+t.Name()+" ")
	t.Logf("in its namespaces:\n%s", bytes.Join(outcomes.FindAll(out, -1), nil))
}

// mounts returns the arguments that put a folder with relay's programs into a jail, and what the hosts unpack.
func mounts(t testing.TB, programs string, names []protocol.Host) []string {
	line, err := mountCompiled()
	rig.Must(t, err)
	line = append(line, "--ro-bind", programs, innerBin)
	for _, name := range names {
		if unpacks := hosts[name].unpacks; unpacks != nil {
			mount, err := unpacks.mount()
			rig.Must(t, err)
			line = append(line, mount...)
		}
	}
	return line
}

// outcomes matches what a test has logged, and the lines that say how a case of the suite ended.
var outcomes = regexp.MustCompile(`(?m)^ +(--- .*/.*/|\w+_test.go).*\n`)

// selection returns a value for -test.run that selects this test alone, and those of its subtests that the caller asked for.
func selection(t *testing.T) string {
	var levels []string
	for name := range strings.SplitSeq(t.Name(), "/") {
		levels = append(levels, "^"+regexp.QuoteMeta(name)+"$")
	}
	asked := strings.Split(flag.Lookup("test.run").Value.String(), "/")
	for len(levels) < len(asked) {
		levels = append(levels, "("+asked[len(levels)]+")")
	}
	return strings.Join(levels, "/")
}
