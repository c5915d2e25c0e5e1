// Package link connects a broker to other machines through a hub. It keeps the
// link's settings in a file, sends and receives packets, publishes this
// machine's listing, and reads the listings of the others.
//
// It reaches the broker only through the Broker interface, and works on
// goroutines of its own, so local messages never wait for the hub.
package link

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/relay/relay/broker/internal/hub"
	"github.com/relay/relay/protocol"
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
	ctx     context.Context
	// changing is held while the worker is replaced.
	changing sync.Mutex
	// worker is nil while the broker is not linked.
	worker atomic.Pointer[worker]
}

// New returns a link that does nothing yet. Its work stops when ctx ends.
func New(ctx context.Context, options Options) *Link {
	return &Link{options: options, ctx: ctx}
}

// Resume starts the link that an earlier broker had, if any.
func (l *Link) Resume() {
	l.changing.Lock()
	defer l.changing.Unlock()
	settings, err := l.options.File.read()
	if err != nil {
		l.options.Log.Error().Err(err).Msg("the link is down")
	} else if settings.Machine != "" {
		l.start(settings, false)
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

func (l *Link) start(settings hub.Settings, hasName bool) {
	w := startWorker(l.ctx, l.options, settings, hasName)
	l.worker.Store(w)
	// These fail only in a broker that is stopping.
	_ = l.options.Broker.SetMachine(settings.Machine)
	machines, _, _ := l.options.Broker.Unsent()
	w.wake(machines)
}

func (l *Link) stop(left bool) {
	if w := l.worker.Swap(nil); w != nil {
		w.stop(left)
	}
}

// Change makes, replaces or removes the link, or sets up a hub. Once the link's
// context has ended, it returns that context's error.
func (l *Link) Change(req protocol.LinkRequest) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	if err := l.ctx.Err(); err != nil {
		return err
	}
	if !req.Remove {
		return l.join(req)
	}
	if err := l.options.File.remove(); err != nil {
		return err
	}
	l.stop(true)
	return l.options.Broker.SetMachine("")
}

// join tries the hub first, so that a mistake leaves any link as it was.
func (l *Link) join(req protocol.LinkRequest) error {
	old, _ := l.options.File.read() // An unreadable one is being replaced.
	settings := hub.Settings{Hub: req.Hub, Machine: strings.ToLower(req.Machine), Instance: cmp.Or(old.Instance, rand.Text())}
	if req.Setup {
		settings.Machine = "setup"
	}
	renamed := !req.Setup && old.Machine != "" && old.Machine != settings.Machine
	if err := l.checkRequest(req, settings.Machine, renamed); err != nil {
		return err
	}
	conn, err := hub.Connect(settings, false)
	if err != nil {
		return err
	}
	defer conn.Close()
	if req.Setup {
		return conn.Setup(l.ctx)
	}
	if err := l.takeName(conn); err != nil {
		return err
	}
	if err := l.options.File.write(settings); err != nil {
		return err
	}
	l.stop(renamed)
	l.start(settings, true)
	return nil
}

// checkRequest refuses what can be seen to be wrong without asking the hub.
func (l *Link) checkRequest(req protocol.LinkRequest, machine string, renamed bool) error {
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
func (l *Link) takeName(conn *hub.Conn) error {
	if _, err := conn.Inbox(l.ctx); err != nil {
		return err
	}
	listings, err := conn.Listings(l.ctx, conn.Machine)
	if err != nil {
		return err
	}
	if len(listings) > 0 && !listings[0].Stale && listings[0].Instance != conn.Instance {
		return protocol.Errorf(protocol.BadName, "another broker is linked as %s", conn.Machine).Hintf("choose another name, or run relayctl link --remove there")
	}
	now, err := l.options.Broker.Published()
	return cmp.Or(err, conn.Announce(l.ctx, hub.Listing{Machine: now}))
}

// Status says how the link is. It asks the hub, so that the answer is current.
func (l *Link) Status() (status protocol.Link, err error) {
	var trouble error
	if w := l.worker.Load(); w == nil {
		_, trouble = l.options.File.read()
	} else {
		_, unreachable := w.fetch(w.settings.Machine)
		status = protocol.Link{Machine: w.settings.Machine, URL: w.settings.Shown(), Connected: unreachable == nil}
		trouble = w.trouble(unreachable)
	}
	if trouble != nil {
		status.Trouble = trouble.Error()
	}
	_, status.Unsent, err = l.options.Broker.Unsent()
	return status, err
}
