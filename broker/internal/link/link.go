// Package link connects a broker to other machines through a hub. It keeps the
// link's settings in a file, sends and receives packets, publishes this
// machine's listing, and reads the listings of the others.
//
// It reaches the broker only through the Broker interface, and works on
// goroutines of its own, so local messages never wait for the hub.
package link

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/relay/relay/broker/internal/hub"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/linking"
)

// Options say how to run a link.
type Options struct {
	Broker Broker
	File   File
	Log    zerolog.Logger
}

// Link is a broker's link, whether or not one is set up.
type Link struct {
	options Options
	file    *file
	ctx     context.Context
	// changing is held while the worker is replaced.
	changing sync.Mutex
	// worker is nil while the broker is not linked.
	worker atomic.Pointer[worker]
}

// New returns a link that does nothing yet. Its work stops when ctx ends.
func New(ctx context.Context, options Options) *Link {
	return &Link{options: options, file: &file{File: options.File}, ctx: ctx}
}

// Resume starts the link that an earlier broker had, if any.
func (l *Link) Resume() {
	l.changing.Lock()
	defer l.changing.Unlock()
	s, changed, err := l.file.load()
	if err != nil {
		l.options.Log.Error().Err(err).Msg("the link is down")
	} else if s.Machine != "" {
		l.start(s, !changed)
	}
}

// Close tells the other machines that this one is away, and disconnects.
func (l *Link) Close() {
	l.changing.Lock()
	defer l.changing.Unlock()
	l.stop(false)
}

// Wake has the waiting items for these machines sent. It does not block.
func (l *Link) Wake(machines []string) {
	if w := l.worker.Load(); w != nil && len(machines) > 0 {
		w.wake(machines)
	}
}

func (l *Link) start(s settings, stored bool) {
	l.run(&claim{file: l.file, settings: s, stored: stored})
}

func (l *Link) run(name *claim) {
	w := startWorker(l.ctx, l.options, name, l.replace)
	l.worker.Store(w)
	// These fail only in a broker that is stopping.
	_ = l.options.Broker.SetMachine(w.settings.Machine)
	machines, _, _ := l.options.Broker.Unsent()
	w.wake(machines)
}

// replace starts the work again on a new connection, unless w has been stopped meanwhile.
func (l *Link) replace(w *worker) {
	l.changing.Lock()
	defer l.changing.Unlock()
	if l.worker.Load() == w && l.ctx.Err() == nil {
		l.stop(false)
		l.run(w.name)
	}
}

func (l *Link) stop(left bool) {
	if w := l.worker.Swap(nil); w != nil {
		w.stop(left)
	}
}

// Change makes, replaces or removes the link, or sets up a hub. Once the link's
// context has ended, it returns that context's error.
func (l *Link) Change(req linking.Request) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	if err := l.ctx.Err(); err != nil {
		return err
	}
	if !req.Remove {
		return l.join(req)
	}
	if err := l.file.remove(); err != nil {
		return err
	}
	l.stop(true)
	return l.options.Broker.SetMachine("")
}

// join tries the hub first, so that a mistake leaves any link as it was.
func (l *Link) join(req linking.Request) error {
	old, _, _ := l.file.load() // An unreadable one is being replaced.
	s := settings{Home: old.Home, Settings: hub.Settings{Hub: req.Hub, Machine: strings.ToLower(req.Machine), Instance: old.Instance}}
	if req.Setup {
		s.Machine = "setup"
	}
	renamed := !req.Setup && old.Machine != "" && old.Machine != s.Machine
	if err := l.checkRequest(req, s.Machine, renamed); err != nil {
		return err
	}
	conn, err := hub.Connect(l.ctx, s.Settings)
	if err != nil {
		return err
	}
	defer conn.Close()
	if req.Setup {
		return conn.Setup(l.ctx)
	}
	s.TLSFirst = conn.TLSFirst
	if err := l.takeName(conn, s); err != nil {
		return err
	}
	if err := l.file.write(s); err != nil {
		return err
	}
	l.stop(renamed)
	l.start(s, true)
	return nil
}

// checkRequest refuses what can be seen to be wrong without asking the hub.
func (l *Link) checkRequest(req linking.Request, machine string, renamed bool) error {
	if !protocol.ValidMachine(machine) {
		return protocol.Errorf(protocol.BadName, "%.100q is not a machine's name", req.Machine).Hintf(`give --machine with up to 32 of a-z, 0-9, "_" and "-"`)
	}
	for _, path := range []string{req.Hub.Creds, req.Hub.NKey, req.Hub.CA, req.Hub.Cert, req.Hub.Key} {
		if _, err := os.Stat(path); path != "" && (err != nil || !filepath.IsAbs(path)) {
			return protocol.Errorf(protocol.Usage, "%s is not the absolute path of a file", path).Hintf("check the path")
		}
	}
	if !renamed {
		return nil
	}
	unread, err := l.options.Broker.HasUnreadRemoteMail()
	if unread {
		return protocol.Errorf(protocol.Refused, "mail from or for other machines is unread, and its receipts would not follow a new name").
			Hintf("relayctl queues lists it: read or cancel it first, or run relayctl link --remove")
	}
	return err
}

// takeName makes this machine known at the hub, unless a running broker has its name: they would share its mail.
func (l *Link) takeName(conn *hub.Conn, s settings) error {
	if _, err := conn.Inbox(l.ctx); err != nil {
		return err
	}
	machine, err := l.options.Broker.Published()
	if err != nil {
		return err
	}
	name := claim{settings: s, force: true}
	return name.announce(l.ctx, conn, hub.Listing{Machine: machine})
}

// Status says how the link is. It asks the hub, so that the answer is current.
func (l *Link) Status() (status linking.Link, err error) {
	var trouble error
	if w := l.worker.Load(); w == nil {
		_, trouble = l.file.read()
	} else {
		_, latest := w.fetch(w.settings.Machine)
		status = linking.Link{Machine: w.settings.Machine, URL: w.settings.Shown(), Connected: latest == nil}
		if latest == nil {
			latest = w.holdName()
		}
		trouble = w.trouble(latest)
	}
	if trouble != nil {
		status.Trouble = trouble.Error()
	}
	_, status.Unsent, err = l.options.Broker.Unsent()
	return status, err
}
