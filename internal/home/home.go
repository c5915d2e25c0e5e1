// Package home says where a broker's files are. Only HOME, RELAY_HOME and
// RELAY_SOCKET have a say: agents strip other variables, and two programs that
// disagreed would find different brokers.
package home

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/relay/relay/protocol"
)

// MaxSocketPath is the longest socket path that both Linux and macOS take.
const MaxSocketPath = 103

// Default is the home when nothing names another.
const Default = "~/.relay"

// Home is a broker's folder, as an absolute path without symbolic links.
type Home string

// Find returns the home at dir, or if that is empty the one that the
// environment names. It need not exist yet.
func Find(dir string) (Home, error) {
	if dir == "" {
		dir = os.Getenv("RELAY_HOME")
	}
	if dir == "" {
		dir = Default
	}
	// Settings files and quotes keep a shell from expanding the tilde.
	if rest, ok := strings.CutPrefix(dir, "~/"); ok {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", protocol.Errorf(protocol.Usage, "neither HOME nor RELAY_HOME is set").Hintf("set one, so that relay can find its broker")
		}
		dir = filepath.Join(user, rest)
	}
	dir, err := filepath.Abs(dir)
	return Home(Resolve(dir)), err
}

// Resolve follows the links in as much of path as exists.
func Resolve(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil || filepath.Dir(path) == path {
		return real
	}
	return filepath.Join(Resolve(filepath.Dir(path)), filepath.Base(path))
}

func (h Home) join(name string) string { return filepath.Join(string(h), name) }

// Config returns the path of the settings file.
func (h Home) Config() string { return h.join("config.toml") }

// Store returns the store's folder.
func (h Home) Store() string { return h.join("store") }

// Log returns the path of the broker's log.
func (h Home) Log() string { return h.join("relay.log") }

// CrashLog returns the file that takes the standard error of a detached broker.
func (h Home) CrashLog() string { return h.join("crash.log") }

// HostDir returns the file that names a host's settings folder, which install writes if the broker needs it.
func (h Home) HostDir(host string) string { return h.join(host + "-home") }

// Backups holds the backups of a host's files whose own folder cannot be written to.
func (h Home) Backups(host string) string { return filepath.Join(h.join("backups"), host) }

// Link returns the file that says which hub the broker is linked to.
func (h Home) Link() string { return h.join("link.json") }

// Dismissed returns the folder that lists the repositories in which dismiss keeps something.
func (h Home) Dismissed() string { return h.join("dismissed") }

// Starting returns the folder with the scripts of the helpers that are being started.
func (h Home) Starting() string { return h.join("starting") }

// Spool returns the folder with the reports of hooks that could not wait for the broker.
func (h Home) Spool() string { return h.join("spool") }

// Scratch is the folder in which worktrees are merged on trial.
func (h Home) Scratch() string { return h.join("scratch") }

// Lock returns the file that the running broker holds.
func (h Home) Lock() string { return h.join("relay.lock") }

// StartLock returns the file that a client holds while it starts a broker.
func (h Home) StartLock() string { return h.join("start.lock") }

// Socket returns the socket's path: in the home, or if that is too deep for a
// socket, in a short folder named for the user and the home.
func (h Home) Socket() string {
	if path := h.join("relay.sock"); len(path) <= MaxSocketPath {
		return path
	}
	sum := fnv.New64a()
	_, _ = sum.Write([]byte(h))
	return fmt.Sprintf("/tmp/relay-%d-%016x/relay.sock", os.Geteuid(), sum.Sum64())
}

// TmuxSocket returns the socket of the tmux server in which helpers run.
func (h Home) TmuxSocket() string { return filepath.Join(filepath.Dir(h.Socket()), "tmux.sock") }

// StopMark returns the file that says that the broker on a socket was stopped
// on purpose, so that clients who lose it do not start another.
func StopMark(socket string) string { return socket + ".stopped" }

// StoppedBySignal is the content of a StopMark if a signal, and not relayctl stop, ended the broker.
const StoppedBySignal = "signal\n"

// Revoked is the content of a StopMark beside a container's socket that the owner has removed.
const Revoked = "revoked\n"

// Prepare makes the home and the socket's folder, and makes sure that they are private.
func (h Home) Prepare() error {
	for _, dir := range []string{string(h), filepath.Dir(h.Socket())} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return protocol.Errorf(protocol.Storage, "cannot make relay's folder: %v", err).Hintf("set RELAY_HOME to a folder that you can write to")
		}
		info, err := owned(dir)
		if err == nil && info.Mode().Perm() != 0o700 {
			err = os.Chmod(dir, 0o700)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// CheckSocketFolder refuses a socket outside the home whose folder another
// user could have put there.
func (h Home) CheckSocketFolder() error {
	dir := filepath.Dir(h.Socket())
	if dir == string(h) {
		return nil
	}
	if _, err := owned(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func owned(dir string) (fs.FileInfo, error) {
	info, err := os.Lstat(dir)
	if err != nil {
		return nil, err
	}
	if st, ok := info.Sys().(*syscall.Stat_t); !ok || int(st.Uid) != os.Geteuid() || !info.IsDir() || info.Mode()&fs.ModeSticky != 0 {
		return nil, protocol.Errorf(protocol.Unreachable, "%s is not a folder of your own", dir).
			Hintf("relay keeps its files private: set RELAY_HOME to a folder that only you use")
	}
	return info, nil
}

// Program returns the path of the relay program: the given one, or else the one
// beside this program, or else the one on PATH.
func Program(given string) (string, error) {
	candidates := []string{given}
	if given == "" {
		self, _ := os.Executable()
		candidates = []string{filepath.Join(filepath.Dir(self), "relay"), "relay"}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", protocol.Errorf(protocol.Unreachable, "the relay program, which runs the broker, was not found (tried %s)", strings.Join(candidates, ", then on PATH ")).
		Hintf("install both programs: go install ./cmd/...")
}
