package state

import (
	"cmp"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// agentOf returns the agent that the caller runs under, or nil for a shell.
func (s *State) agentOf(c *Call) (*session, error) {
	if c.Conn.Box != 0 {
		return s.boxOf(c)
	}
	for _, p := range c.Conn.Ancestry {
		hosted := s.processes[p]
		if len(hosted) == 0 {
			continue
		}
		for _, x := range hosted {
			if !x.Agent.Shared || x.Agent.Conversation == c.Conversation {
				c.Agent = true
				return x, nil
			}
		}
		return nil, protocol.Errorf(protocol.Unidentified, "this %s process hosts several conversations, and the request names none of them", hosted[0].Agent.Host).
			Hintf("use the relay tools from inside the conversation")
	}
	return nil, nil
}

// peek returns the caller's session without creating one. It is nil for a
// shell that has none yet.
func (s *State) peek(c *Call) (*session, error) {
	if c.dead() {
		return nil, errAbandoned
	}
	if err := s.TakeSurveys(c); err != nil {
		return nil, err
	}
	if x, err := s.agentOf(c); x != nil || err != nil {
		return x, err
	}
	if c.AgentOnly {
		return nil, protocol.Errorf(protocol.Unidentified, "this does not run under a registered agent")
	}
	name := cmp.Or(c.As, c.Session)
	if name == "" {
		return s.defaultShell(c.Place.ID), nil
	}
	if err := identity.CheckName(name); err != nil {
		return nil, err
	}
	var agent *session
	for _, x := range s.names[identity.Fold(name)] {
		switch {
		case x.agent():
			agent = x
		case x.Chosen || sameScope(x.Place, c.Place):
			return x, nil
		}
	}
	if agent == nil {
		return nil, nil
	}
	if err := s.vouch(c, agent); err != nil {
		return nil, err
	}
	return nil, protocol.Errorf(protocol.Forbidden, "%s is an agent's name, and this is a shell", agent.Name).
		Hintf("choose another name; to see that agent's mail, run: relayctl queues %s", agent.Name)
}

// inspector is peek for a call that only looks. A shell is the owner, whatever
// name it carries, so a name that it may not act under does not stop it.
func (s *State) inspector(c *Call) (*session, error) {
	x, err := s.peek(c)
	if e, ok := err.(*protocol.Error); ok && e.Code == protocol.Forbidden { //nolint:errorlint // peek wraps nothing.
		return nil, nil
	}
	if x != nil && x.agent() && s.reach(x) == protocol.ReachOff {
		return nil, errReach(x, protocol.ReachOff)
	}
	return x, err
}

// actor returns the caller's session, which it creates for a shell if need be.
func (s *State) actor(c *Call) (*session, error) {
	x, err := s.peek(c)
	switch {
	case err != nil:
		return nil, err
	case x == nil:
		if x, err = s.createShell(c); err != nil {
			return nil, err
		}
	case x.Chosen && !x.agent() && c.Place.ID != 0 && x.Place != c.Place:
		row := *x.Session
		row.Place = c.Place
		s.putSession(row)
	}
	if s.reach(x) == protocol.ReachOff {
		return nil, errReach(x, protocol.ReachOff)
	}
	x.activeAt = s.now.UnixNano()
	return x, nil
}

// reader is actor for a call that acts on the caller's own mailbox, where an
// agent's --as cannot be taken as a label.
func (s *State) reader(c *Call) (*session, error) {
	x, err := s.actor(c)
	if err == nil && x.agent() && c.As != "" && identity.Fold(c.As) != identity.Fold(x.Name) {
		return nil, protocol.Errorf(protocol.Forbidden, "this command runs under the agent %s, which cannot read as %q", x.Name, c.As).
			Hintf("leave out --as")
	}
	return x, err
}

// owner refuses an agent. For a call that loosens a guard it also refuses a
// shell that looks like an agent's, which relay may not have been told about.
func (s *State) owner(c *Call, command string, loosens bool) (*session, error) {
	x, err := s.inspector(c)
	switch {
	case err != nil:
		return nil, err
	case x != nil && x.agent():
		return nil, protocol.Errorf(protocol.Forbidden, "%s is for the owner, and this command runs under the agent %s", command, x.Name).
			Hintf("ask your user to run it in a terminal of their own")
	case loosens && c.Marker != "":
		return nil, protocol.Errorf(protocol.Forbidden, "%s is for the owner, and %s is set, which marks an agent's shell", command, c.Marker).
			Hintf("run it in a terminal of your own")
	}
	return x, nil
}

// person reports whether a caller, whose session may be nil, is a shell with no agent's marker.
// A command that an agent leaves running in the background can lose its ancestors, but keeps that.
func person(c *Call, x *session) bool { return (x == nil || !x.agent()) && c.Marker == "" }

// Owner refuses any caller but the owner.
func (s *State) Owner(c *Call, command string, loosens bool) error {
	_, err := s.owner(c, command, loosens)
	return err
}

func (s *State) defaultShell(worktree uint64) *session {
	for _, x := range s.worktrees[worktree] {
		if !x.agent() && !x.Chosen && !x.Gone {
			return x
		}
	}
	return nil
}

func (s *State) createShell(c *Call) (*session, error) {
	row := record.Session{Kind: envelope.Shell, Place: c.Place, Name: cmp.Or(c.As, c.Session)}
	if row.Chosen = row.Name != ""; !row.Chosen {
		if c.Place.ID == 0 {
			return nil, protocol.Errorf(protocol.Unidentified, "the request gives neither a working folder that exists nor a name").
				Hintf("change to a folder that exists, or give a name with --as")
		}
		var err error
		if row.Name, err = s.freeName(c, row, c.Place.Folder(), "-shell"); err != nil {
			return nil, err
		}
	}
	return s.create(c, row)
}

func (s *State) create(c *Call, row record.Session) (*session, error) {
	if s.sessions.Len() >= s.settings.MaxSessions {
		return nil, protocol.Errorf(protocol.Limit, "the broker already has %d sessions (max_sessions)", s.sessions.Len()).
			Hintf("remove some with relayctl forget NAME, or raise the setting")
	}
	row.ID = s.marks.Session + 1
	x := s.putSession(row)
	x.seen, x.activeAt = c.Serial, s.now.UnixNano()
	s.putGuard(x.guard)
	return x, nil
}

// freeName returns the first name made from base that row could take.
func (s *State) freeName(c *Call, row record.Session, base, suffix string) (string, error) {
	for n := 1; ; n++ {
		name := identity.Derive(base, suffix, n)
		holder := s.holder(row, name)
		if holder == nil && !identity.Reserved(name) {
			return name, nil
		}
		if holder != nil && c != nil {
			if err := s.vouch(c, holder); err != nil {
				return "", err
			}
		}
	}
}

// holder returns the session that keeps row from having the name.
func (s *State) holder(row record.Session, name string) *session {
	for _, x := range s.names[identity.Fold(name)] {
		if x.ID != row.ID && (x.Chosen && row.Chosen || sameScope(x.Place, row.Place)) {
			return x
		}
	}
	return nil
}

// sameScope reports whether derived names in the two places can clash. All
// folders outside git share one scope.
func sameScope(a, b identity.Place) bool { return a.Repo == b.Repo }

// where returns the place from which the caller's addresses are read.
func where(c *Call, x *session) identity.Place {
	if x != nil && (x.agent() || c.Place.ID == 0) {
		return x.Place
	}
	return c.Place
}

func (s *State) inbound(x *session) protocol.Inbound { return cmp.Or(x.Inbound, s.settings.Inbound) }

func (s *State) reach(x *session) protocol.Reach {
	if x.Reach == "" && x.serving() {
		parent := s.session(x.Helper.Parent)
		if parent == nil || parent.at(protocol.HelperEnded) {
			parent = cmp.Or(s.session(x.Helper.Lead), parent)
		}
		if parent != nil {
			return s.reach(parent)
		}
	}
	return cmp.Or(x.Reach, s.settings.Reach)
}

// reaches reports whether from's policy lets it list and message to.
func (s *State) reaches(from, to *session) bool {
	switch s.reach(from) {
	case protocol.ReachAll:
		return true
	case protocol.ReachRepo:
		return from.Place.Group() == to.Place.Group()
	default:
		return from == to
	}
}

func errReach(x *session, reach protocol.Reach) *protocol.Error {
	return protocol.Errorf(protocol.Forbidden, "the reach of %s is set to %s, which does not allow this", x.Name, reach).
		Hintf("the owner can change it: relayctl policy %s --reach all", x.Name)
}
