// Package contact remembers when each host last reached the broker, through its hooks and through MCP.
//
// It stores the Contacts row. A host's first contact of each kind is stored at once. Later ones
// wait for Sweep, so that an ordinary hook writes nothing, and a crash can only make a time older.
//
// It also remembers, in memory alone, when each host's newest process first came. An older contact says nothing of that process.
package contact

import (
	"slices"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/health"
	"github.com/relay/relay/protocol/hostevent"
)

// Contacts has the latest contacts of every host that has made one.
type Contacts struct {
	step *step.Runner
	// latest is ahead of stored until the next Sweep.
	latest, stored []record.Contact
	// processes has the last process of each agent's session, and sessionCount how many sessions have each process.
	processes    map[record.SessionID]identity.Process
	sessionCount map[identity.Process]int
	// arrival is the latest, and started has the time of each host's latest.
	arrival arrival
	started map[protocol.Host]int64
}

// arrival is a process that has got its first session.
type arrival struct {
	process identity.Process
	at      int64
}

// New returns an empty list.
func New(s *step.Runner) *Contacts {
	cs := &Contacts{
		step: s, started: map[protocol.Host]int64{},
		processes: map[record.SessionID]identity.Process{}, sessionCount: map[identity.Process]int{},
	}
	s.Applied.On(cs.apply)
	return cs
}

func (cs *Contacts) apply(e record.Event) {
	switch {
	case e.Contacts != nil:
		cs.latest, cs.stored = slices.Clone(e.Contacts.Hosts), e.Contacts.Hosts
	case e.Forget != 0:
		cs.forgetProcess(e.Forget)
	case e.Session != nil:
		agent := e.Session.Agent
		if agent.Process.PID == 0 || agent.OneShot || cs.processes[e.Session.ID] == agent.Process {
			return
		}
		cs.forgetProcess(e.Session.ID)
		if cs.sessionCount[agent.Process] == 0 {
			cs.arrival = arrival{agent.Process, cs.step.Nanos()}
		}
		cs.processes[e.Session.ID] = agent.Process
		cs.sessionCount[agent.Process]++
	}
}

func (cs *Contacts) forgetProcess(id record.SessionID) {
	process := cs.processes[id]
	delete(cs.processes, id)
	cs.sessionCount[process]--
	if cs.sessionCount[process] <= 0 {
		delete(cs.sessionCount, process)
	}
}

// Note takes an agent's report as a contact. An MCP server that found no sign of its host may have been run by hand, and is none.
// It is called in the step that applies the report, after that.
func (cs *Contacts) Note(r agents.Report) {
	if cs.arrival == (arrival{r.Process, cs.step.Nanos()}) && !r.Alone {
		cs.started[r.Host] = cs.arrival.at
	}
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
		list = append(list, health.Contact{Host: c.Host, Hook: record.Time(c.Hook), MCP: record.Time(c.MCP), Started: record.Time(cs.started[c.Host])})
	}
	return list
}
