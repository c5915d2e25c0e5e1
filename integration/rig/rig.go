// Package rig sets up worlds in which tests and benchmarks run the real
// programs: each has a throwaway HOME, an environment built from nothing, and a
// repository "shop" with the worktrees "api" and "web".
package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/relay/relay/client"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/internal/hosts/known"
	"github.com/relay/relay/protocol"
)

// Module is the import path under which the programs are built.
const Module = "github.com/relay/relay"

// Patience is how long a condition may take to come true. Nothing is timed by it.
const Patience = 90 * time.Second

// Bin is the folder with the built programs.
var Bin string

// Main builds the programs, runs the tests, and returns their exit status.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "relay-bin")
	if err == nil {
		defer func() { _ = os.RemoveAll(dir) }()
		Bin, err = filepath.EvalSymlinks(dir)
	}
	if err == nil {
		err = build()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	// Clients inside the test process must not see the caller's agent or home either.
	path := os.Getenv("PATH")
	keepGoEnv()
	os.Clearenv()
	_ = errors.Join(os.Setenv("PATH", path), os.Setenv("HOME", Bin))
	return m.Run()
}

// GoEnv is what the go command needs of the caller's environment.
var GoEnv []string

func keepGoEnv() {
	names := []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOPROXY", "GOFLAGS", "GOTOOLCHAIN", "GOSUMDB"}
	out, _ := exec.Command("go", append([]string{"env"}, names...)...).Output()
	for i, value := range strings.Split(strings.TrimSuffix(string(out), "\n"), "\n") {
		GoEnv = append(GoEnv, names[i]+"="+value)
	}
}

// Racing reports whether the tests were built with the race detector. The broker then is too.
func Racing() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func build() error {
	if err := Build(false, "cmd/relayctl", "integration/fakehost"); err != nil {
		return err
	}
	return Build(Racing(), "cmd/relay")
}

// Build builds packages of this module into Bin.
func Build(race bool, packages ...string) error {
	args, cgo := []string{"build", "-o", Bin + "/"}, "CGO_ENABLED=0"
	if race {
		args, cgo = append(args, "-race"), "CGO_ENABLED=1"
	}
	for _, p := range packages {
		args = append(args, Module+"/"+p)
	}
	cmd := exec.Command("go", args...)
	cmd.Env = slices.Concat(cmd.Environ(), GoEnv, []string{cgo})
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %v: %w\n%s", packages, err, out)
	}
	return nil
}

// World is one throwaway machine.
type World struct {
	T    testing.TB
	Root string
	// Home is relay's home, and Env the whole environment of every program.
	Home home.Home
	Env  []string
}

// New returns a world whose broker, once started, has these lines as its settings.
func New(t testing.TB, settings ...string) *World {
	t.Helper()
	root, err := os.MkdirTemp("/tmp", "relay") // t.TempDir is too deep for the agents' sockets.
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	w := At(t, root)
	if len(settings) > 0 {
		w.Configure(settings...)
	}
	return w
}

// At returns a world in a folder that exists.
func At(t testing.TB, root string) *World {
	t.Helper()
	root, err := filepath.EvalSymlinks(root)
	Must(t, err)
	git, err := exec.LookPath("git")
	Must(t, err)
	w := &World{T: t, Root: root, Home: home.Home(filepath.Join(root, "home", ".relay"))}
	w.Env = []string{"HOME=" + w.Path("home"), "PATH=" + Bin + ":" + w.withoutAgents(filepath.Dir(git), "/usr/bin", "/bin")}
	w.Write("home/.gitconfig", "[user]\nname = test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n")
	w.Repo("shop", "api", "web")
	t.Cleanup(w.close)
	return w
}

// withoutAgents returns a PATH of the folders. One that has a real agent's program is replaced by
// a folder of links to its other programs, because doctor runs whatever agent it finds.
func (w *World) withoutAgents(folders ...string) string {
	for i, folder := range folders {
		if !slices.ContainsFunc(known.Names(), func(name string) bool {
			_, err := os.Lstat(filepath.Join(folder, name))
			return err == nil
		}) {
			continue
		}
		folders[i] = w.Path(fmt.Sprint("programs", i))
		entries, err := os.ReadDir(folder)
		Must(w.T, errors.Join(err, os.Mkdir(folders[i], 0o700)))
		for _, e := range entries {
			if !slices.Contains(known.Names(), e.Name()) {
				Must(w.T, os.Symlink(filepath.Join(folder, e.Name()), filepath.Join(folders[i], e.Name())))
			}
		}
	}
	return strings.Join(folders, ":")
}

// Repo makes a repository, with worktrees beside it.
func (w *World) Repo(name string, worktrees ...string) {
	w.T.Helper()
	w.Git(".", "init", "-q", name)
	w.Git(name, "commit", "-q", "--allow-empty", "-m", "first")
	for _, worktree := range worktrees {
		w.Git(name, "worktree", "add", "-q", "../"+worktree)
	}
}

// Git runs git in one of the world's folders.
func (w *World) Git(dir string, args ...string) string {
	w.T.Helper()
	return w.Exec(Cmd{Dir: dir, Program: "git", Args: args}).OK()
}

// MoveHome makes dir relay's home.
func (w *World) MoveHome(dir string) {
	w.Home = home.Home(dir)
	w.Env = append(w.Env, "RELAY_HOME="+dir)
}

// Configure replaces the settings file.
func (w *World) Configure(lines ...string) { w.Write(w.Home.Config(), strings.Join(lines, "\n")+"\n") }

// Path returns the absolute form of a path in the world.
func (w *World) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(w.Root, path)
}

// Write makes a file, and the folders above it.
func (w *World) Write(path, content string) {
	w.T.Helper()
	Must(w.T, os.MkdirAll(filepath.Dir(w.Path(path)), 0o700))
	Must(w.T, os.WriteFile(w.Path(path), []byte(content), 0o700))
}

// Read returns a file's content, or "" if there is none.
func (w *World) Read(path string) string {
	data, _ := os.ReadFile(w.Path(path))
	return string(data)
}

// Client returns a Go client in one of the world's folders. With a name, it has joined.
func (w *World) Client(dir, as string) *client.Client {
	w.T.Helper()
	c, err := client.New(client.Options{Dir: w.Path(dir), As: as, Home: string(w.Home), Program: filepath.Join(Bin, "relay")})
	Must(w.T, err)
	w.T.Cleanup(func() { _ = c.Close() })
	if as != "" {
		_, err = c.Join(w.T.Context())
		Must(w.T, err)
	}
	return c
}

// Broker returns the running broker's process, if there is one.
func (w *World) Broker() (identity.Process, bool) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	c, err := client.Connect(ctx, client.Options{Home: string(w.Home), NoStart: true})
	if err != nil {
		return identity.Process{}, false
	}
	defer func() { _ = c.Close() }()
	info, err := c.Info(ctx)
	if err != nil {
		return identity.Process{}, false
	}
	return identity.Running(info.PID)
}

// UntilJournaling has a session in a folder set its status until that goes to the journal.
// A new store's first writes go straight to its archive.
func (w *World) UntilJournaling(dir, as string) {
	w.T.Helper()
	c, n := w.Client(dir, as), 0
	defer func() { _ = c.Close() }()
	w.Until("the journal is in use", func() bool {
		n++
		status := fmt.Sprintf("write %d.", n)
		_, err := client.Do(w.T.Context(), c, protocol.OpStatus, protocol.StatusRequest{Text: status})
		Must(w.T, err)
		blocks, _ := filepath.Glob(w.Home.Store() + "/journal/jetstream/*/streams/*/msgs/*.blk")
		return slices.ContainsFunc(blocks, func(path string) bool { return strings.Contains(w.Read(path), status) })
	})
}

// Signal sends a signal to the broker, and waits until it has ended.
func (w *World) Signal(signal syscall.Signal) {
	w.T.Helper()
	broker, ok := w.Broker()
	if !ok {
		w.T.Fatal("no broker is running")
	}
	Must(w.T, syscall.Kill(broker.PID, signal))
	w.Until("the broker has ended", func() bool { return !broker.Alive() })
}

func (w *World) close() {
	if _, ok := w.Broker(); ok {
		w.Signal(syscall.SIGTERM)
	}
	if crash := w.Read(w.Home.CrashLog()); crash != "" {
		w.T.Errorf("the broker crashed or raced:\n%s", crash)
	}
	if log := w.Read(w.Home.Log()); strings.Contains(log, "panic") || w.T.Failed() {
		w.T.Errorf("the broker's log:\n%s", log[max(0, len(log)-2000):])
	}
	if dir := filepath.Dir(w.Home.Socket()); dir != string(w.Home) {
		_ = os.RemoveAll(dir)
	}
}

// Until waits for a condition.
func (w *World) Until(what string, holds func() bool) {
	w.T.Helper()
	for late, tick := time.After(Patience), time.Tick(5*time.Millisecond); !holds(); {
		select {
		case <-tick:
		case <-late:
			w.T.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Session returns the session that has this address in the main checkout, or the zero one.
func (w *World) Session(address string) protocol.Session {
	w.T.Helper()
	for _, s := range Lines[protocol.Session](w.Run("shop", "sessions", "--json")) {
		if s.Address == address || s.Name == address {
			return s
		}
	}
	return protocol.Session{}
}

// UntilState waits until a session is in a state.
func (w *World) UntilState(address string, state protocol.SessionState) {
	w.T.Helper()
	w.Until(address+" is "+string(state), func() bool { return w.Session(address).State == state })
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %.2000q, want %.2000q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// Contains fails the test unless text has every one of the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%.4000s", part, text)
		}
	}
}

// Lacks fails the test if text has any of the parts.
func Lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Fatalf("%q must not be in:\n%.4000s", part, text)
		}
	}
}

// Is fails the test unless err has the code.
func Is(t testing.TB, err error, code protocol.Code) {
	t.Helper()
	if !errors.Is(err, code) {
		t.Fatalf("got the error %v, want %s", err, code)
	}
}
