// Package broker is relay's daemon, as a library.
package broker

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"

	"github.com/relay/relay/broker/internal/listener"
	"github.com/relay/relay/broker/internal/store"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/internal/home"
	"github.com/relay/relay/internal/inherit"
	"github.com/relay/relay/internal/version"
	"github.com/relay/relay/protocol"
)

// Settings are a broker's limits and defaults. docs/settings.md describes them.
type Settings = config.Settings

// DefaultSettings returns the settings of a broker that nobody has configured.
func DefaultSettings() Settings { return config.Default() }

// ErrRunning is Run's error when the home already has a broker.
var ErrRunning = errors.New("a broker is already running")

// Options say how to run a broker.
type Options struct {
	// Home is the broker's folder. Empty means RELAY_HOME, else ~/.relay.
	Home string
	// Socket, if set, is where to listen instead of in the home.
	Socket   string
	Settings Settings
	// Log never gets a message's text.
	Log zerolog.Logger
	// Ready is called once, when requests are being served. Its argument is
	// empty, or describes damage that was found in the store.
	Ready func(warning string)
}

// broker is what lasts for as long as Run does.
type broker struct {
	settings Settings
	socket   string
	log      zerolog.Logger
	// ready is Options.Ready, until it has been called.
	ready func(warning string)
	home  home.Home
	// folder is the home that was opened, and opened leads to its files even after it is moved or replaced.
	folder *home.Folder
	opened home.Home
	// lock is the lock file that the broker holds.
	lock fs.FileInfo
	// replaced says when the store's files were last removed or replaced, or is nil.
	replaced atomic.Pointer[string]
	info     protocol.Info
	places   identity.Cache
	listener *listener.Listener
	// stop ends Run, with errRestart if waiting clients are to carry on.
	stop context.CancelCauseFunc
}

var (
	errRestart = errors.New("restarting")
	errStop    = errors.New("stopped by the owner")
)

// Run serves until ctx ends or the owner stops the broker.
func Run(ctx context.Context, options Options) (err error) {
	b := &broker{settings: options.Settings, log: options.Log, ready: options.Ready}
	if b.home, err = home.Find(options.Home); err != nil {
		return err
	}
	if err := checkProfiles(b.home.Config(), b.settings); err != nil {
		return err
	}
	b.socket = cmp.Or(options.Socket, b.home.Socket())
	if b.folder, err = b.home.Open(); err != nil {
		return err
	}
	defer func() { _ = b.folder.Close() }()
	b.opened = home.Home(b.folder.Path())
	lock := flock.New(b.opened.Lock())
	if err := b.acquire(ctx, lock); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if b.lock, err = lock.Stat(); err != nil {
		return err
	}
	if err := store.Dir(b.home.Store()).CheckFormat(); err != nil {
		return err
	}
	_ = os.Remove(b.stopMark())
	if b.listener, err = listener.Open(b.socket, 0o600); err != nil {
		return err
	}
	defer b.listener.Close()

	executable, _ := os.Executable()
	b.info = protocol.Info{
		Version: version.Version, PID: os.Getpid(), Home: string(b.home), Socket: b.socket, Executable: executable,
		StartedAt: time.Now().UTC(), MaxMessageBytes: b.settings.MaxMessageBytes, Limits: inherit.Remaining(),
	}
	ctx, b.stop = context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { b.watchHome(ctx) })
	defer watcher.Wait()
	defer b.stop(nil)
	b.log.Info().Str("version", version.Version).Str("socket", b.socket).Int("pid", b.info.PID).Msg("starting")
	defer b.log.Info().Msg("stopped")
	return b.serve(ctx)
}

// acquire takes the home's lock. A holder that does not answer is starting or
// stopping, which is worth a short wait.
func (b *broker) acquire(ctx context.Context, lock *flock.Flock) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	for retry := time.Tick(5 * time.Millisecond); ; {
		if locked, err := lock.TryLock(); locked || err != nil {
			return err
		}
		if listener.Answers(b.socket) || listener.Answers(b.home.Socket()) {
			return ErrRunning
		}
		select {
		case <-retry:
		case <-ctx.Done():
			return protocol.Errorf(protocol.Unreachable, "another process holds %s, and does not answer on %s", b.home.Lock(), b.socket).
				Hintf("the last \"starting\" line of %s has its pid", b.home.Log())
		}
	}
}

// serve runs one engine after another: when the store fails, what is in memory
// is ahead of the disk, and the way back is to start again from the disk.
func (b *broker) serve(ctx context.Context) error {
	const shortest, longest = 250 * time.Millisecond, 5 * time.Second
	for pause := shortest; ; pause = min(2*pause, longest) {
		began := time.Now()
		e, err := startEngine(b)
		if err != nil {
			return err
		}
		if b.ready != nil {
			b.ready(e.damage)
			b.ready = nil
		}
		select {
		case <-ctx.Done():
		case <-e.failed.Done():
			cause := context.Cause(e.failed)
			b.log.Error().Str("error", e.explain(cause)).Msg("the store failed; requests are refused until it can be written again")
			if errors.Is(cause, store.ErrReplaced) {
				b.replaced.Store(new(cause.Error() + ", at " + time.Now().Format(time.DateTime)))
			}
			if time.Since(began) > longest {
				pause = shortest
			}
			b.awaitRoom(ctx, pause)
		}
		if ctx.Err() == nil {
			_ = e.close() // It has failed already.
			continue
		}
		if cause := context.Cause(ctx); !errors.Is(cause, errRestart) && b.hasHome() {
			var mark []byte
			if !errors.Is(cause, errStop) {
				mark = []byte(home.StoppedBySignal)
			}
			_ = os.WriteFile(b.stopMark(), mark, 0o600) // Without it, waiting clients start a new broker.
		}
		b.listener.Close()
		return e.close()
	}
}

func (b *broker) stopMark() string {
	if filepath.Dir(b.socket) == string(b.home) {
		return home.StopMark(filepath.Join(string(b.opened), filepath.Base(b.socket)))
	}
	return home.StopMark(b.socket)
}

// awaitRoom returns when the store's folder can be written, or the broker is to stop.
func (b *broker) awaitRoom(ctx context.Context, pause time.Duration) {
	for timer := time.NewTimer(pause); !b.stopIfHomeless(); timer.Reset(500 * time.Millisecond) {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			if b.hasHome() && store.Dir(b.opened.Store()).CheckRoom() == nil {
				return
			}
		}
	}
}

// hasHome reports whether the home still has the lock file that this broker holds.
// Once it does not, a second broker can start there.
func (b *broker) hasHome() bool {
	now, err := os.Stat(b.home.Lock())
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
	}
	return os.SameFile(b.lock, now)
}

// stopIfHomeless stops a broker whose home is no longer its own, and reports whether it did.
func (b *broker) stopIfHomeless() bool {
	if b.hasHome() {
		return false
	}
	b.log.Warn().Msg("the home was removed or replaced")
	b.stop(errRestart)
	return true
}

// watchHome notices what is done to the broker's files behind its back. A socket
// that a cleaner of /tmp removed is put back.
func (b *broker) watchHome(ctx context.Context) {
	for tick := time.Tick(2 * time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if !b.stopIfHomeless() && b.listener.Missing() {
			b.log.Warn().AnErr("error", errors.Join(b.home.Prepare(), b.listener.Restore())).Msg("the socket was removed; listening again")
		}
	}
}
