// Package contact remembers when each host last reached the broker, through its hooks and through MCP.
//
// It stores the Contacts row. A host's first contact of each kind is stored at once. Later ones
// wait for Sweep, so that an ordinary hook writes nothing, and a crash can only make a time older.
package contact

import (
	"slices"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/health"
	"github.com/relay/relay/protocol/hostevent"
)

// Contacts has the latest contacts of every host that has made one.
type Contacts struct {
	step *step.Runner
	// latest is ahead of stored until the next Sweep.
	latest, stored []record.Contact
}

// New returns an empty list.
func New(s *step.Runner) *Contacts {
	cs := &Contacts{step: s}
	s.Applied.On(func(e record.Event) {
		if e.Contacts != nil {
			cs.latest, cs.stored = slices.Clone(e.Contacts.Hosts), e.Contacts.Hosts
		}
	})
	return cs
}

// Note takes an agent's report as a contact. An MCP server that found no sign of its host may have been run by hand, and is none.
func (cs *Contacts) Note(r agents.Report) {
	switch {
	case r.Hook:
		cs.note(&cs.of(r.Host).Hook)
	case r.Event == hostevent.Attach && !r.Alone:
		cs.note(&cs.of(r.Host).MCP)
	}
}

func (cs *Contacts) of(host protocol.Host) *record.Contact {
	i := slices.IndexFunc(cs.latest, func(c record.Contact) bool { return c.Host == host })
	if i < 0 {
		i, cs.latest = len(cs.latest), append(cs.latest, record.Contact{Host: host})
	}
	return &cs.latest[i]
}

func (cs *Contacts) note(last *int64) {
	first := *last == 0
	*last = cs.step.Nanos()
	if first {
		cs.Sweep()
	}
}

// Sweep stores the times, if any has changed.
func (cs *Contacts) Sweep() {
	if !slices.Equal(cs.latest, cs.stored) {
		cs.step.Emit(record.Event{Contacts: &record.Contacts{Hosts: slices.Clone(cs.latest)}})
	}
}

// List returns the latest contacts.
func (cs *Contacts) List() (list []health.Contact) {
	for _, c := range cs.latest {
		list = append(list, health.Contact{Host: c.Host, Hook: record.Time(c.Hook), MCP: record.Time(c.MCP)})
	}
	return list
}
