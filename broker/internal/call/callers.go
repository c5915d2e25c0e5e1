package call

import (
	"cmp"
	"errors"

	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// Callers works out which session a call speaks for.
type Callers struct {
	// Ended is raised when calls have lost whoever made them.
	Ended step.Signal[Ending]
	// Barred says why a session's Fixed connections are no longer served, if so.
	Barred step.Query[record.SessionID, error]

	step *step.Runner
	dir  *directory.Directory
}

// Ending picks the calls that have ended: all of a connection's if it has Closed, else those with a token.
type Ending struct {
	Conn   *Conn
	Closed bool
	Token  uint64
}

// Covers reports whether c is among the calls that have ended.
func (e Ending) Covers(c *Call) bool { return c.Conn == e.Conn && (e.Closed || c.Token == e.Token) }

// Caller is a call with the session that it speaks for, and the place from which its addresses are read.
type Caller struct {
	directory.Viewpoint
	Call *Call
}

// Person reports whether the caller is a shell with no agent's marker. A command that
// an agent leaves running in the background can lose its ancestors, but keeps the marker.
func (c Caller) Person() bool { return !c.Session.IsAgent() && c.Call.Marker == "" }

// Typing reports whether the call is a command that the person has typed, under no name of a shell's.
func (c Caller) Typing() bool { return c.Person() && c.Call.Foreground && c.Call.As == "" }

// Is reports whether the caller has the session with an id.
func (c Caller) Is(id record.SessionID) bool { return c.Session != nil && c.Session.ID == id }

// As returns the call as made by x, which may be nil.
func As(c *Call, x *directory.Session) Caller {
	place := c.Place
	if x != nil && (x.IsAgent() || place.ID == 0) {
		place = x.Place
	}
	return Caller{directory.Viewpoint{Session: x, Place: place}, c}
}

// NewCallers returns the callers of a directory.
func NewCallers(s *step.Runner, dir *directory.Directory) *Callers {
	return &Callers{step: s, dir: dir}
}

// Disconnect ends all of a connection's calls.
func (cs *Callers) Disconnect(conn *Conn) {
	conn.closed = true
	cs.Ended.Raise(Ending{Conn: conn, Closed: true})
}

// Abandon ends the calls that have c's token.
func (cs *Callers) Abandon(c *Call, _ protocol.None) (protocol.None, error) {
	kept := c.Conn.abandoned[max(0, len(c.Conn.abandoned)+1-MaxOpen):]
	c.Conn.abandoned = append(kept, c.Token)
	cs.Ended.Raise(Ending{Conn: c.Conn, Token: c.Token})
	return protocol.None{}, nil
}

// AgentOf returns the agent that the caller runs under, or nil for a shell.
func (cs *Callers) AgentOf(c *Call) (*directory.Session, error) {
	if c.Conn.Fixed != 0 {
		if err := cs.Barred.Ask(c.Conn.Fixed); err != nil {
			return nil, err
		}
		c.Agent = true
		return cs.dir.Get(c.Conn.Fixed), nil
	}
	for _, p := range c.Conn.Ancestry {
		hosted := cs.dir.HostedBy(p)
		if len(hosted) == 0 {
			continue
		}
		x := index.First(hosted, func(x *directory.Session) bool { return !x.Agent.Shared || x.Agent.Conversation == c.Conversation })
		if x == nil {
			return nil, protocol.Errorf(protocol.Unidentified, "this %s process hosts several conversations, and the request names none of them", hosted[0].Agent.Host).
				Hintf("use the relay tools from inside the conversation")
		}
		c.Agent = true
		return x, nil
	}
	return nil, nil
}

// Needs takes in what the call has seen of the disk, and returns the surveys that it still lacks to name its caller.
func (cs *Callers) Needs(c *Call) Needs {
	worktrees := cs.dir.Worktrees()
	if wanted := worktrees.Update(&c.Look); wanted != nil {
		return Needs{Surveys: wanted}
	}
	if name := cmp.Or(c.As, c.Session); name != "" {
		return Needs{Surveys: worktrees.Unconfirmed(&c.Look, index.Filter(cs.dir.Named(name), (*directory.Session).IsAgent)...)}
	}
	if c.Place.Repo == 0 && c.Place.ID != 0 && cs.dir.DefaultShell(c.Place.ID) == nil {
		return Needs{Surveys: worktrees.Namesakes(&c.Look, c.Place.Folder(), shellSuffix)}
	}
	return Needs{}
}

// AddressNeeds returns the surveys that the call lacks to say what an address means to its caller.
func (cs *Callers) AddressNeeds(c *Call, address string) Needs {
	if address == "" {
		return Needs{}
	}
	x, _ := cs.find(c) // A refusal comes with the decision.
	return Needs{Surveys: cs.dir.Unsurveyed(&c.Look, As(c, x).Place, cs.dir.Parse(address))}
}

// find returns the caller's session without creating one. It is nil for a shell that has none yet.
func (cs *Callers) find(c *Call) (*directory.Session, error) {
	if c.Dead() {
		return nil, ErrAbandoned
	}
	if x, err := cs.AgentOf(c); x != nil || err != nil {
		return x, err
	}
	if c.AgentOnly {
		return nil, protocol.Errorf(protocol.Unidentified, "this does not run under a registered agent")
	}
	name := cmp.Or(c.As, c.Session)
	if name == "" {
		return cs.dir.DefaultShell(c.Place.ID), nil
	}
	if err := identity.CheckName(name); err != nil {
		return nil, err
	}
	named := cs.dir.Named(name)
	shell := index.First(named, func(x *directory.Session) bool {
		return !x.IsAgent() && !x.Unclaimed && (x.Chosen || x.Place.SharesNamesWith(c.Place))
	})
	if agent := index.First(named, (*directory.Session).IsAgent); shell == nil && agent != nil {
		return nil, protocol.Errorf(protocol.Forbidden, "%s is an agent's name, and this is a shell", agent.Name).AdviseFor(advice.AvoidAgentsName, agent.Name)
	}
	return shell, nil
}

// Inspector identifies a caller that only looks, and creates no session. A shell is the
// owner whatever name it carries, so a name that it may not act under does not stop it.
func (cs *Callers) Inspector(c *Call) (Caller, error) {
	x, err := cs.find(c)
	if errors.Is(err, protocol.Forbidden) {
		err = nil
	}
	if x.IsAgent() && cs.dir.Reach(x) == protocol.ReachOff {
		err = cs.dir.OutOfReach(x)
	}
	return As(c, x), err
}

// Own returns the caller's session, which it creates for a shell if need be. It applies no policy.
func (cs *Callers) Own(c *Call) (*directory.Session, error) {
	x, err := cs.find(c)
	switch {
	case err != nil:
		return nil, err
	case x == nil:
		return cs.createShell(c)
	case x.Chosen && !x.IsAgent() && c.Place.ID != 0 && x.Place != c.Place:
		row := x.Row()
		row.Place = c.Place
		cs.dir.Put(row)
		cs.dir.Worktrees().Update(&c.Look) // This may be the first session of its repository.
	}
	return x, nil
}

// Actor identifies a caller that does something, and so always has a session.
func (cs *Callers) Actor(c *Call) (Caller, error) {
	x, err := cs.Own(c)
	if err != nil {
		return Caller{Call: c}, err
	}
	if cs.dir.Reach(x) == protocol.ReachOff {
		return Caller{Call: c}, cs.dir.OutOfReach(x)
	}
	x.MarkActive(cs.step.Nanos())
	return As(c, x), nil
}

// Label returns the name that a command under an agent has given itself, or "".
func (c Caller) Label() string {
	if !c.Session.IsAgent() || identity.Fold(c.Call.As) == identity.Fold(c.Session.Name) {
		return ""
	}
	return c.Call.As
}

// Power says what one of the owner's commands does to a guard.
type Power bool

// A command that Loosens is also refused to a shell that has an agent's marker.
const (
	Keeps   Power = false
	Loosens Power = true
)

// Owner is Inspector for a command that no agent may use.
func (cs *Callers) Owner(c *Call, command string, power Power) (Caller, error) {
	who, err := cs.Inspector(c)
	switch {
	case err != nil:
	case who.Session.IsAgent():
		err = protocol.Errorf(protocol.Forbidden, "%s is for the owner, and this command runs under the agent %s", command, who.Session.Name).
			Hintf("ask your user to run it in a terminal of their own")
	case power == Loosens && c.Marker != "":
		err = protocol.Errorf(protocol.Forbidden, "%s is for the owner, and %s is set, which marks an agent's shell", command, c.Marker).
			Hintf("run it in a terminal of your own")
	}
	return who, err
}

// Target returns the session on this machine that one of the owner's commands is about.
func (cs *Callers) Target(c *Call, command string, power Power, address string) (*directory.Session, error) {
	who, err := cs.Owner(c, command, power)
	if err != nil {
		return nil, err
	}
	return cs.dir.LookupLocal(who.Viewpoint, cs.dir.Parse(address))
}

const shellSuffix = "-shell"

func (cs *Callers) createShell(c *Call) (*directory.Session, error) {
	name := cmp.Or(c.As, c.Session)
	row := record.Session{Kind: envelope.Shell, Place: c.Place, Name: name, Chosen: name != ""}
	if !row.Chosen {
		if c.Place.ID == 0 {
			return nil, protocol.Errorf(protocol.Unidentified, "the request gives neither a working folder that exists nor a name").Advise(advice.GiveName)
		}
		row.Name = cs.dir.FreeName(row, c.Place.Folder(), shellSuffix)
	}
	return cs.dir.Create(&c.Look, row)
}
