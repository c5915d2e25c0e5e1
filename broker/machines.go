package broker

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/broker/internal/hub"
	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// directory returns the other machines. With the hub down, it is the last list, all stale.
func (l *link) directory() (words []hub.Word, fresh bool) {
	l.mu.Lock()
	words, at := l.words, l.wordsAt
	l.mu.Unlock()
	if time.Since(at) < lookEvery/2 && l.conn.Connected() {
		return words, true
	}
	now, err := l.fetch("*")
	if err != nil {
		return words, false
	}
	now = slices.DeleteFunc(now, func(w hub.Word) bool { return w.Name == l.settings.Machine })
	l.mu.Lock()
	defer l.mu.Unlock()
	l.words, l.wordsAt = now, time.Now()
	return now, true
}

// checkMachine refuses a machine that has never linked. With the hub down, nobody can tell.
func (e *engine) checkMachine(name string) error {
	l := e.link.Load()
	if l == nil {
		return nil
	}
	if words, err := l.fetch(name); err != nil || len(words) > 0 {
		return nil
	}
	var names []string
	words, _ := l.directory()
	for _, w := range words {
		names = append(names, w.Name)
	}
	refusal := protocol.Errorf(protocol.UnknownSession, "no machine %q is linked to the hub", name).Hintf("relayctl sessions lists who is there")
	if near := identity.Near(name, names); len(near) > 0 {
		refusal.Hint = "did you mean the machine " + strings.Join(near, " or ") + "?"
	}
	return refusal
}

func (r request) machines(req protocol.MachinesRequest) (list protocol.MachineList, err error) {
	const pageEntries = 2000
	scope, err := atOnce((*state.State).FarScope)(r, protocol.None{})
	l := r.link.Load()
	if err != nil || l == nil || !scope.Sessions {
		return list, err
	}
	words, fresh := l.directory()
	entries := 0
	list.HubDown = !fresh
	for _, w := range words {
		if w.Name <= req.After {
			continue
		}
		w.Stale = w.Stale || !fresh
		m := seenFrom(w.Machine, l.settings.Machine, scope)
		list.Machines, entries = append(list.Machines, m), entries+1+len(m.Sessions)+len(m.Queues)
		if entries >= pageEntries {
			list.Next = w.Name
			break
		}
	}
	return list, nil
}

// seenFrom returns what a machine says of itself with addresses that work here, and nothing that it has no say in.
func seenFrom(far protocol.Machine, here string, scope state.FarScope) protocol.Machine {
	short := func(text string) string { return envelope.Model.Line(envelope.Prefix(text, 128)) }
	address := func(there string) string {
		name, machine := protocol.SplitAddress(there)
		return short(strings.TrimPrefix(name, scope.Repo+"/")) + "@" + cmp.Or(machine, far.Name)
	}
	m := protocol.Machine{Name: far.Name, SeenAt: far.SeenAt, Stale: far.Stale}
	for _, s := range far.Sessions[:min(len(far.Sessions), state.MaxPublished)] {
		if state.ValidFarName(s.Address) {
			m.Sessions = append(m.Sessions, protocol.Session{
				Name: short(s.Name), Address: address(s.Address), Machine: far.Name, Stale: far.Stale, ActiveAt: far.SeenAt,
				Kind: envelope.Kind(short(string(s.Kind))), State: protocol.SessionState(short(string(s.State))), Host: protocol.Host(short(string(s.Host))),
				Repo: short(s.Repo), Worktree: short(s.Worktree), Branch: short(s.Branch), Unread: s.Unread, Status: envelope.Prefix(s.Status, protocol.MaxStatusBytes),
				Inbound: protocol.Inbound(short(string(s.Inbound))), Reach: protocol.Reach(short(string(s.Reach))),
			})
		}
	}
	for _, q := range far.Queues[:min(len(far.Queues), state.MaxPublished)] {
		// What this machine sent is in its own queues.
		if _, from := protocol.SplitAddress(q.From); scope.Queues && from != here && q.ID != 0 {
			m.Queues = append(m.Queues, envelope.Message{
				ID: q.ID, Machine: far.Name, Stale: far.Stale, From: address(q.From), FromKind: envelope.Kind(short(string(q.FromKind))), To: address(q.To),
				Hop: q.Hop, State: envelope.State(short(string(q.State))), SentAt: q.SentAt, Bytes: q.Bytes, Waiting: short(q.Waiting),
			})
		}
	}
	return m
}
