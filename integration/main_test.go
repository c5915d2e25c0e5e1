// Package integration tests relay from outside, through its real programs.
package integration

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/relay/relay/integration/rig"
	"github.com/relay/relay/protocol"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // The longest tests mostly wait.
	os.Exit(rig.Main(m))
}

// TestTranscripts runs testdata/script. Each starts in the worktree api, and has
// two more commands:
//
//	status N PROGRAM ARGS...  runs a program that must exit with N
//	until NAME STATE          waits for a session's state, or with "blocked" for it to wait on another
func TestTranscripts(t *testing.T) {
	t.Parallel()
	files, err := os.ReadDir("testdata/script")
	rig.Must(t, err)
	for _, file := range files {
		t.Run(strings.TrimSuffix(file.Name(), ".txt"), func(t *testing.T) {
			w := rig.New(t)
			testscript.Run(t, testscript.Params{
				Files: []string{"testdata/script/" + file.Name()},
				Setup: func(env *testscript.Env) error {
					env.Vars = slices.Concat(w.Env, []string{"WORK=" + env.WorkDir, "ROOT=" + w.Root})
					env.Cd = w.Path("api")
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"status": status,
					"until": func(ts *testscript.TestScript, _ bool, args []string) {
						until(ts, w, args[0], args[1])
					},
				},
			})
		})
	}
}

func status(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...)); ok {
		got = exit.ExitCode()
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

func until(ts *testscript.TestScript, w *rig.World, name, state string) {
	for late, tick := time.After(rig.Patience), time.Tick(5*time.Millisecond); ; {
		if s := w.Session(name); s.State == protocol.SessionState(state) || state == "blocked" && len(s.WaitingOn) > 0 {
			return
		}
		select {
		case <-tick:
		case <-late:
			ts.Fatalf("%s did not become %s", name, state)
		}
	}
}

func TestRelayctlLinksNeitherTheServerNorTheMCPSDK(t *testing.T) {
	t.Parallel()
	cmd := exec.Command("go", "list", "-deps", rig.Module+"/cmd/relayctl")
	cmd.Env = append(cmd.Environ(), rig.GoEnv...)
	out, err := cmd.Output()
	rig.Must(t, err)
	rig.Contains(t, string(out), "github.com/nats-io/nats.go")
	rig.Lacks(t, string(out), "nats-server", "modelcontextprotocol", "spf13/viper", "bbolt", "bubbletea", "godbus")
	// One reachable template would make the linker keep every method, and each command start later.
	symbols := exec.Command("go", "tool", "nm", rig.Bin+"/relayctl")
	symbols.Env = cmd.Env
	out, err = symbols.Output()
	rig.Must(t, err)
	rig.Equal(t, "it can run a template", strings.Contains(string(out), "text/template.(*state).evalField"), false)
}
