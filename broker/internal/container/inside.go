package container

import (
	"errors"
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/wake"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

const (
	// grace is how long a container's agent stays live with no sign of life from inside, as after a restart.
	grace = 5 * time.Second
	// ringerInbox stands for the inbox of an agent that a ringer rings. It is no path.
	ringerInbox = "ringer"
)

// inside is what is known of the programs in a container.
type inside struct {
	// alive are the connections that last for as long as its agent does.
	alive []*call.Conn
	// ringer is the one of them that rings, and since is when its program began.
	ringer *call.Conn
	since  int64
	// rings are not yet reported on, oldest first.
	rings []*wake.Ring
	grace *step.Timer
}

func (cs *Containers) inside(x *directory.Session) *inside {
	if cs.insides[x.ID] == nil {
		cs.insides[x.ID] = &inside{}
	}
	return cs.insides[x.ID]
}

// Reported is what came of a report from inside.
type Reported struct {
	// Session is nil for a guest.
	Session *directory.Session
	// Guest is set for a one-shot run in a container whose session is another agent's.
	Guest       bool
	NeedsRinger bool
}

// Report applies an event from inside a container, which names no process and no path.
func (cs *Containers) Report(c *call.Call, r agents.Report) (Reported, error) {
	x, err := cs.deps.Callers.AgentOf(c)
	switch {
	case err != nil:
		return Reported{}, err
	case r.OneShot && cs.inside(x).ringer != nil:
		return Reported{Guest: true}, nil
	case r.Event == hostevent.End:
		cs.deps.Agents.Exit(x)
		return Reported{Session: x}, nil
	}
	cs.revive(x, r.Host)
	if row := x.Row(); row.Agent.OneShot != r.OneShot { // A container keeps its session, whatever runs in it.
		row.Agent.OneShot = r.OneShot
		cs.dir.Put(row)
	}
	cs.deps.Agents.Update(c, x, r)
	return Reported{Session: x, NeedsRinger: cs.inside(x).ringer == nil && !r.OneShot}, nil
}

// revive takes a call from inside as a sign that the agent runs.
func (cs *Containers) revive(x *directory.Session, host protocol.Host) {
	if !x.LiveAgent() {
		row := x.Row()
		row.Agent.State, row.Agent.Host = protocol.Idle, host
		cs.deps.Agents.Connected.Raise(cs.dir.Put(row))
	}
	cs.expectSignOfLife(x)
}

// expectSignOfLife takes x offline unless a lasting connection turns up.
func (cs *Containers) expectSignOfLife(x *directory.Session) {
	in := cs.inside(x)
	in.grace.Stop()
	if len(in.alive) == 0 && x.LiveAgent() {
		in.grace = cs.deps.Step.After(grace, func() { cs.deps.Agents.Exit(x) })
	}
}

var errDisplaced = protocol.Errorf(protocol.Replaced, "a newer ringer has taken over")

// Bell keeps a container's agent live, and gives its ringer the next ring.
func (cs *Containers) Bell(c *call.Call, req hostevent.BellRequest, done func(hostevent.Bell, error)) {
	x, err := cs.deps.Callers.AgentOf(c)
	switch {
	case c.Dead():
		err = call.ErrAbandoned
	case c.Conn.Fixed == 0:
		err = protocol.Errorf(protocol.Usage, "only a container has a bell")
	case err == nil && req.Ringer != 0 && cs.inside(x).ringer != nil && req.Ringer < cs.inside(x).since:
		err = errDisplaced
	}
	if err != nil {
		done(hostevent.Bell{}, err)
		return
	}
	in := cs.inside(x)
	in.alive = append(index.Without(in.alive, c.Conn), c.Conn)
	cs.revive(x, req.Host)
	if req.Ringer == 0 {
		cs.keepAlives.Add(x.ID, call.Caller{Call: c}, struct{}{}, done) // With no session, it outlasts an exit of the agent.
		return
	}
	for _, earlier := range cs.ringers.At(x.ID) {
		earlier.Fail(errDisplaced)
	}
	in.ringer, in.since = c.Conn, req.Ringer
	cs.setRinger(x, req.CanRing)
	cs.ringers.Add(x.ID, call.As(c, x), struct{}{}, done)
	if len(in.rings) > 0 && in.rings[0].Serial == req.Rang {
		var failure error
		if req.Failure != "" {
			failure = errors.New("the ringer in its container could not ring") // Its own words would reach others unframed.
		}
		cs.deps.Doorbells.Rang(in.rings[0], failure)
		in.rings = in.rings[1:]
	}
	cs.serveRinger(x)
}

func (cs *Containers) setRinger(x *directory.Session, canRing bool) {
	row := x.Row()
	row.Agent.Inbox = ""
	if canRing {
		row.Agent.Inbox = ringerInbox
	}
	if row.Agent.Inbox != x.Agent.Inbox {
		cs.deps.Agents.Connected.Raise(cs.dir.Put(row))
		cs.deps.Mail.Recheck(x)
	}
	if !canRing {
		for _, r := range step.Take(&cs.inside(x).rings) {
			cs.deps.Doorbells.Rang(r, errors.New("its container has no ringer"))
		}
	}
}

// divert hands a ring for a container to its ringer, since the broker cannot reach the agent's inbox.
func (cs *Containers) divert(r *wake.Ring) bool {
	x := cs.dir.Get(r.Session)
	if !x.Isolated {
		return false
	}
	if in := cs.inside(x); len(in.rings) < wake.MaxRings {
		in.rings = append(in.rings, r)
		cs.serveRinger(x)
	} else {
		cs.deps.Doorbells.Rang(r, errors.New("the ringer in its container does not answer"))
	}
	return true
}

func (cs *Containers) serveRinger(x *directory.Session) {
	if rings := cs.inside(x).rings; len(rings) > 0 {
		for _, w := range cs.ringers.At(x.ID) {
			w.Answer(hostevent.Bell{Unread: rings[0].Unread, Serial: rings[0].Serial}, nil)
		}
	}
}

// connectionEnded notes that with its last lasting connection, a container's agent has exited.
func (cs *Containers) connectionEnded(e call.Ending) {
	in, x := cs.insides[e.Conn.Fixed], cs.dir.Get(e.Conn.Fixed)
	if !e.Closed || in == nil || !slices.Contains(in.alive, e.Conn) {
		return
	}
	in.alive = index.Without(in.alive, e.Conn)
	if in.ringer == e.Conn {
		in.ringer = nil
		cs.setRinger(x, false)
	}
	if len(in.alive) == 0 && x.LiveAgent() {
		cs.deps.Agents.Exit(x)
	}
}
