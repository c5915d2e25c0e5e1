// Package container gives a session a socket of its own, on which every caller
// is that agent, and follows the agent inside, whose processes cannot be seen.
//
// It stores Container rows. Such a session is Isolated in the directory.
package container

import (
	"cmp"
	"maps"
	"slices"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/sessions"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/view"
	"github.com/relay/relay/broker/internal/wait"
	"github.com/relay/relay/broker/internal/wake"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
	"github.com/relay/relay/protocol/hostevent"
)

// Deps are what Containers works with.
type Deps struct {
	Step      *step.Runner
	Settings  *config.Settings
	Directory *directory.Directory
	Callers   *call.Callers
	Waits     *wait.Table
	Mail      *mail.Mail
	Agents    *agents.Agents
	Doorbells *wake.Doorbells
	Sessions  *sessions.Sessions
	Views     *view.Views
}

// Containers holds every container whose session is not forgotten.
type Containers struct {
	deps Deps
	dir  *directory.Directory

	sockets map[record.SessionID]string
	insides map[record.SessionID]*inside
	// ringers wait for a ring. keepAlives wait for nothing, and only show that an agent runs.
	ringers, keepAlives *wait.Queue[record.SessionID, struct{}, hostevent.Bell]
}

// Socket is a container's socket. The zero Socket is none.
type Socket struct {
	Session    record.SessionID
	Name, Path string
}

var errRevoked = protocol.Errorf(protocol.Unidentified, "this socket has been revoked")

// New returns an empty list of containers.
func New(d Deps) *Containers {
	cs := &Containers{
		deps: d, dir: d.Directory, sockets: map[record.SessionID]string{}, insides: map[record.SessionID]*inside{},
		ringers:    wait.NewQueue[record.SessionID, struct{}, hostevent.Bell](d.Waits),
		keepAlives: wait.NewQueue[record.SessionID, struct{}, hostevent.Bell](d.Waits),
	}
	d.Step.Applied.On(func(e record.Event) {
		if c := e.Container; c != nil && cs.dir.Get(c.Session) != nil {
			cs.sockets[c.Session] = c.Socket
			d.Step.Touch()
		}
		if e.Forget != 0 {
			delete(cs.sockets, e.Forget)
			delete(cs.insides, e.Forget)
		}
	})
	d.Step.Started.On(func(struct{}) {
		for _, s := range cs.Sockets() {
			cs.expectSignOfLife(cs.dir.Get(s.Session))
		}
	})
	d.Callers.Barred.On(func(id record.SessionID) error {
		if cs.sockets[id] == "" {
			return errRevoked
		}
		return nil
	})
	d.Callers.Ended.On(cs.connectionEnded)
	d.Agents.Exited.On(func(x *directory.Session) {
		if in := cs.insides[x.ID]; in != nil {
			in.grace.Stop()
		}
	})
	d.Doorbells.Diverted.On(cs.divert)
	d.Sessions.Needed.On(func(x *directory.Session) bool { return cs.sockets[x.ID] != "" })
	d.Views.SessionShown.On(func(s view.ShownSession) {
		if !s.From.Session.IsAgent() {
			s.View.Socket = cs.sockets[s.Session.ID]
		}
	})
	return cs
}

// Sockets returns the sockets that are not revoked.
func (cs *Containers) Sockets() (sockets []Socket) {
	for _, id := range slices.Sorted(maps.Keys(cs.sockets)) {
		if path := cs.sockets[id]; path != "" {
			sockets = append(sockets, Socket{id, cs.dir.Get(id).Name, path})
		}
	}
	return sockets
}

// Check refuses a request for a socket, or returns what its name has now.
func (cs *Containers) Check(c *call.Call, req protocol.SocketRequest) (none Socket, err error) {
	_, err = cs.deps.Callers.Owner(c, "socket", call.Power(!req.Remove))
	if err := cmp.Or(err, identity.CheckName(req.Name)); err != nil {
		return none, err
	}
	switch x := cs.dir.Holder(record.Session{Chosen: true, Place: c.Place}, req.Name); {
	case req.Remove && (x == nil || cs.sockets[x.ID] == ""):
		return none, protocol.Errorf(protocol.UnknownSession, "there is no socket for %q", req.Name).Advise(advice.ListSockets)
	case x == nil:
		return none, nil
	case !x.Isolated:
		return none, protocol.Errorf(protocol.BadName, "%s is the name of another session, whose mail a container must not get", x.Name).AdviseFor(advice.FreeName, x.Name)
	case !req.Remove && x.Place.Group() != c.Place.Group():
		return none, protocol.Errorf(protocol.BadName, "the container %s belongs to %s, whose sessions and mail this one must not get", x.Name, cmp.Or(x.Place.RepoName(), x.Place.Folder())).
			AdviseFor(advice.FreeName, x.Name)
	default:
		return Socket{x.ID, x.Name, cs.sockets[x.ID]}, nil
	}
}

// Changed is a container as the owner sees it after a change to its socket.
type Changed struct {
	Session record.SessionID
	View    protocol.Session
}

// Set records a session's socket, or that it has none any more.
func (cs *Containers) Set(c *call.Call, req protocol.SocketRequest) (none Changed, err error) {
	old, err := cs.Check(c, req)
	if err != nil {
		return none, err
	}
	x := cs.dir.Get(old.Session)
	if x == nil {
		x, err = cs.dir.Create(&c.Look, record.Session{
			Name: req.Name, Chosen: true, Kind: envelope.Agent, Place: c.Place, Isolated: true,
			Agent: record.Agent{Host: protocol.Other, State: protocol.Offline},
		})
		if err != nil {
			return none, err
		}
	}
	if req.Remove {
		cs.deps.Step.Emit(record.Event{Container: &record.Container{Session: x.ID}})
		cs.deps.Waits.FailOwn(x, errRevoked)
		cs.deps.Agents.Exit(x)
	} else {
		cs.deps.Step.Emit(record.Event{Container: &record.Container{Session: x.ID, Socket: req.Path}})
	}
	// A new socket reaches only its repository, whatever an earlier one with that name could.
	if row := x.Row(); old.Path == "" && cs.dir.Reach(x) == protocol.ReachAll {
		row.Reach = protocol.ReachRepo
		cs.dir.Put(row)
	}
	return Changed{x.ID, cs.deps.Views.Session(directory.Viewpoint{Place: c.Place}, x)}, nil
}
