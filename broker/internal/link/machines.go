package link

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/broker/internal/hub"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/linking"
)

const (
	// maxListed bounds the sessions, and the messages, that are shown of one machine.
	maxListed = 500
	// pageEntries is the number of machines, sessions and messages at which a page of Machines ends.
	pageEntries = 2000
)

// Viewer is who asks for the list of machines.
type Viewer struct {
	// Repo is the name of its repository, which addresses leave out.
	Repo string
	// Queues is set if it may see the machines' mail as well as their sessions.
	Queues bool
}

// Machines returns one page of the other machines: those whose names sort after the given one.
func (l *Link) Machines(after string, viewer Viewer) (list linking.MachineList) {
	w := l.worker.Load()
	if w == nil {
		return list
	}
	listings, fresh := w.otherMachines()
	entries := 0
	list.HubDown = !fresh
	for _, listing := range listings {
		if listing.Name <= after {
			continue
		}
		listing.Stale = listing.Stale || !fresh
		m := w.view(listing.Machine, viewer)
		list.Machines, entries = append(list.Machines, m), entries+1+len(m.Sessions)+len(m.Queues)
		if entries >= pageEntries {
			list.Next = listing.Name
			break
		}
	}
	return list
}

// CheckMachine refuses a machine that has never linked. With the hub down, nobody can tell.
func (l *Link) CheckMachine(name string) error {
	w := l.worker.Load()
	if w == nil {
		return nil
	}
	if listings, err := w.fetch(name); err != nil || len(listings) > 0 {
		return nil
	}
	var names []string
	listings, _ := w.otherMachines()
	for _, listing := range listings {
		names = append(names, listing.Name)
	}
	refusal := protocol.Errorf(protocol.UnknownSession, "no machine %q is linked to the hub", name).Hintf("relayctl sessions lists who is there")
	if near := identity.Near(name, names); len(near) > 0 {
		refusal.Hint = "did you mean the machine " + strings.Join(near, " or ") + "?"
	}
	return refusal
}

// fetch asks the hub for the machines that match, and gives up soon enough for a command that only lists.
func (w *worker) fetch(pattern string) ([]hub.Listing, error) {
	w.mu.Lock()
	down := w.troubles["connect"]
	w.mu.Unlock()
	if down != nil {
		return nil, down
	}
	ctx, cancel := context.WithTimeout(w.ctx, time.Second)
	defer cancel()
	select {
	case <-w.ready:
		return w.conn.Listings(ctx, pattern)
	case <-ctx.Done():
		return nil, errors.New("the hub is not connected")
	}
}

// otherMachines returns every listing but this machine's. With the hub down, they are the last that it gave.
func (w *worker) otherMachines() (listings []hub.Listing, fresh bool) {
	w.mu.Lock()
	listings, at := w.others, w.othersAt
	w.mu.Unlock()
	if time.Since(at) < announceEvery/2 && w.conn.Connected() {
		return listings, true
	}
	now, err := w.fetch("*")
	if err != nil {
		return listings, false
	}
	now = slices.DeleteFunc(now, func(listing hub.Listing) bool { return listing.Name == w.settings.Machine })
	w.mu.Lock()
	defer w.mu.Unlock()
	w.others, w.othersAt = now, time.Now()
	return now, true
}

// view returns what another machine says of itself, with addresses that work here.
// That machine is not trusted, so only known fields are copied, and each is cut short.
func (w *worker) view(remote linking.Machine, viewer Viewer) linking.Machine {
	short := func(text string) string { return envelope.Model.Line(envelope.Prefix(text, 128)) }
	address := func(there string) string {
		name, machine := protocol.SplitAddress(there)
		return short(strings.TrimPrefix(name, viewer.Repo+"/")) + "@" + cmp.Or(machine, remote.Name)
	}
	m := linking.Machine{Name: remote.Name, SeenAt: remote.SeenAt, Stale: remote.Stale}
	for _, s := range remote.Sessions[:min(len(remote.Sessions), maxListed)] {
		if w.options.Broker.ValidAddress(s.Address) {
			m.Sessions = append(m.Sessions, protocol.Session{
				Name: short(s.Name), Address: address(s.Address), Machine: remote.Name, Stale: remote.Stale, ActiveAt: remote.SeenAt,
				Kind: envelope.Kind(short(string(s.Kind))), State: protocol.SessionState(short(string(s.State))), Host: protocol.Host(short(string(s.Host))),
				Repo: short(s.Repo), Worktree: short(s.Worktree), Branch: short(s.Branch), Unread: s.Unread, Status: envelope.Prefix(s.Status, protocol.MaxStatusBytes),
				Inbound: protocol.Inbound(short(string(s.Inbound))), Reach: protocol.Reach(short(string(s.Reach))),
			})
		}
	}
	for _, q := range remote.Queues[:min(len(remote.Queues), maxListed)] {
		// What this machine sent is in its own queues.
		if _, from := protocol.SplitAddress(q.From); viewer.Queues && from != w.settings.Machine && q.ID != 0 {
			m.Queues = append(m.Queues, envelope.Message{
				ID: q.ID, Machine: remote.Name, Stale: remote.Stale, From: address(q.From), FromKind: envelope.Kind(short(string(q.FromKind))), To: address(q.To),
				Hop: q.Hop, State: envelope.State(short(string(q.State))), SentAt: q.SentAt, Bytes: q.Bytes, Waiting: short(q.Waiting),
			})
		}
	}
	return m
}
