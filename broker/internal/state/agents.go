package state

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Report is an event in an agent whose process the host's evidence has settled.
type Report struct {
	protocol.AgentRequest
	Process identity.Process
	// Shared is set when the process hosts several conversations, and Headless
	// when no person sits at it.
	Shared, Headless bool
	// Hook is set when a hook reports, as opposed to an MCP server or the host itself.
	Hook bool
	// Alone is set for an MCP server that found no evidence of its host. Process
	// is then the server itself, and Launcher what started it.
	Alone    bool
	Launcher identity.Process
}

// Reported has a ring for an agent's hook to carry, if any.
type Reported struct {
	Ring        *Ring
	NeedsRinger bool
	// Guest is set for a one-shot run in a box whose session is another agent's.
	Guest bool
}

// Agent registers an agent if need be, and applies what it reports.
func (s *State) Agent(c *Call, r Report) (Reported, error) {
	if err := s.TakeSurveys(c); err != nil {
		return Reported{}, err
	}
	if c.Conn.Box != 0 {
		if x, err := s.boxOf(c); err == nil && r.Headless && x.box.ringer != nil {
			return Reported{Guest: true}, nil
		}
		x, err := s.boxReport(c, r)
		if err != nil {
			return Reported{}, err
		}
		return s.reported(x, r), nil
	}
	if r.Alone {
		if x, _ := s.agentOf(c); x != nil {
			return Reported{}, nil
		}
	}
	if r.Shared && c.Conversation == "" {
		return Reported{}, protocol.Errorf(protocol.Unidentified, "%s did not say which of its conversations is calling", r.Host)
	}
	x := s.hosted(r.Process, r.Shared, c.Conversation)
	if x == nil {
		x = s.adopt(c, r)
	}
	if r.Event == protocol.AgentEnd {
		if x != nil {
			s.exit(x)
		}
		return Reported{}, nil
	}
	resumed := s.conversations[conversation{r.Host, c.Conversation}]
	if resumed != nil && (resumed.liveAgent() || resumed.Gone || r.Headless) {
		resumed = nil
	}
	if x != nil && resumed != nil && r.Event == protocol.AgentStart {
		s.exit(x)
		x = nil
	}
	if x == nil {
		var err error
		if x, err = s.register(c, r, resumed); err != nil {
			return Reported{}, err
		}
	}
	s.update(c, x, r)
	return s.reported(x, r), nil
}

func (s *State) reported(x *session, r Report) Reported {
	out := Reported{NeedsRinger: x.Boxed && x.liveAgent() && x.box.ringer == nil && !r.Headless}
	if s.settle(); r.CanRing && s.owesHookRing(x) {
		out.Ring = s.ring(x)
		s.noteRing(out.Ring, "rung through a hook")
	}
	return out
}

func (s *State) hosted(p identity.Process, shared bool, conversation string) *session {
	for _, x := range s.processes[p] {
		if !shared || x.Agent.Conversation == conversation {
			return x
		}
	}
	return nil
}

// adopt gives an agent the session of its own MCP server, if that registered
// alone before any hook had told of the agent.
func (s *State) adopt(c *Call, r Report) *session {
	for _, x := range s.worktrees[c.Place.ID] {
		if x.liveAgent() && x.Agent.Launcher == r.Process && x.Agent.Host == r.Host && (!r.Shared || x.Agent.Conversation == c.Conversation) {
			row := *x.Session
			row.Agent.Process, row.Agent.Launcher = r.Process, identity.Process{}
			return s.putSession(row)
		}
	}
	return nil
}

// register gives a new agent its session: the one that it had, the one that it
// inherits, or a new one.
func (s *State) register(c *Call, r Report, resumed *session) (*session, error) {
	if c.Place.ID == 0 {
		return nil, protocol.Errorf(protocol.Usage, "an agent needs a working folder that exists")
	}
	chosen := c.Session
	if r.Shared {
		chosen = "" // The process has the environment of whichever terminal came first.
	} else if chosen != "" {
		if err := identity.CheckName(chosen); err != nil {
			return nil, err
		}
	}
	agent := record.Agent{
		Host: r.Host, State: protocol.Idle, Process: r.Process, Launcher: r.Launcher,
		Shared: r.Shared, Conversation: c.Conversation, Home: c.Place.ID, OneShot: r.Headless,
	}
	if x := cmp.Or(resumed, s.inheritance(c, r, chosen)); x != nil {
		row := *x.Session
		agent.Home, agent.Starts = row.Agent.Home, row.Agent.Starts
		if x != resumed {
			agent.Starts++
			row.Status = ""
		}
		if agent.Conversation == "" && row.Agent.Host == r.Host {
			agent.Conversation = row.Agent.Conversation // Until a hook says which this is.
		}
		row.Agent = agent
		x.seen, x.bell = c.Serial, bell{news: true}
		return s.relocate(row, c.Place), nil
	}
	row := record.Session{Kind: envelope.Agent, Chosen: chosen != "", Place: c.Place, Agent: agent}
	var err error
	if row.Name, err = s.freeName(c, row, cmp.Or(chosen, c.Place.Folder()), ""); err != nil {
		return nil, err
	}
	return s.create(c, row)
}

// inheritance returns the offline session that a new agent takes over, if any.
func (s *State) inheritance(c *Call, r Report, chosen string) *session {
	var candidates []*session
	if chosen != "" {
		candidates = keep(s.names[identity.Fold(chosen)], func(x *session) bool { return x.Chosen || sameScope(x.Place, c.Place) })
	} else if g := s.groups[c.Place.Group()]; g != nil {
		candidates = keep(g.sessions, func(x *session) bool { return !x.Chosen && x.Agent.Home == c.Place.ID })
	}
	// The worktree's mail is with a person's session, if there has been one.
	candidates = append(keep(candidates, (*session).occupies), candidates...)
	for _, x := range candidates {
		// A one-shot run only reuses an earlier run's empty session, so that runs do not pile up.
		if r.Headless && (!x.Agent.OneShot || len(x.inbox) > 0 && !x.Chosen) {
			continue
		}
		if x.agent() && !x.liveAgent() && !x.Gone && !x.Boxed {
			return x
		}
	}
	return nil
}

func (s *State) update(c *Call, x *session, r Report) {
	x.activeAt = s.now.UnixNano()
	row := *x.Session
	a := &row.Agent
	if x.Boxed {
		a.OneShot = r.Headless // A box keeps its session, whatever runs in it.
	}
	if r.Inbox != "" && r.Inbox != a.Inbox && !a.OneShot {
		a.Inbox, x.bell = r.Inbox, bell{news: true}
	}
	if r.Gated != nil {
		a.Gated = *r.Gated
	}
	if r.Hook {
		a.Hooks, a.Conversation = true, cmp.Or(c.Conversation, a.Conversation)
	}
	switch r.Event {
	case protocol.AgentPrompt:
		a.State = protocol.Busy
	case protocol.AgentBusy:
		// A call in Codex can outlive its turn, and no Stop follows its hook.
		if !r.Hook || r.Host != protocol.Codex || a.State != protocol.Idle {
			a.State = protocol.Busy
		}
	case protocol.AgentNeedsInput:
		a.State = protocol.NeedsInput
	case protocol.AgentIdle:
		a.State = protocol.Idle
		if r.Timers != nil {
			a.Timers = append([]uint64(nil), r.Timers...)
		}
	default:
	}
	s.changeState(x, a.State)
	if r.Event == protocol.AgentIdle {
		if s.endTurn(x); r.Finished {
			s.finishTurn(x, r.Reply)
		}
	}
	// A shell command may wander anywhere. Only another worktree is a move.
	if r.Hook && c.Place.Repo != 0 && c.Place.ID != row.Place.ID {
		x.seen = c.Serial
		s.relocate(row, c.Place)
	} else if !reflect.DeepEqual(row.Agent, x.Agent) {
		s.putSession(row)
	}
	if r.Event == protocol.AgentPrompt && !slices.Contains(a.Timers, r.Prompt) {
		s.refresh(x)
		x.bell.due = x.bell.due || a.Inbox == ""
	}
	s.agenda.inboxes = append(s.agenda.inboxes, x)
}

// changeState does what follows when x, not yet stored as such, enters a state.
func (s *State) changeState(x *session, to protocol.SessionState) {
	if to == x.Agent.State {
		return
	}
	s.agenda.inboxes = append(s.agenda.inboxes, x)
	switch to {
	case protocol.Idle:
		x.bell.rested = true
		s.endTurn(x)
	case protocol.NeedsInput:
		s.notice(NoticeNeedsInput, x, nil)
	default:
		x.turn = turn{}
		s.noteJudging(x)
	}
}

// LiveAgents returns the sessions of the agents that are not offline.
func (s *State) LiveAgents() []*record.Session {
	rows := make([]*record.Session, 0, len(s.processes))
	for _, hosted := range s.processes {
		for _, x := range hosted {
			rows = append(rows, x.Session)
		}
	}
	return rows
}

// Observe sets an agent's state from what was seen of it from outside, unless
// the session has changed since it was row.
func (s *State) Observe(row *record.Session, seen protocol.SessionState) {
	x := s.session(row.ID)
	switch {
	case x == nil || !x.liveAgent() || x.Agent.Process != row.Agent.Process:
	case seen == protocol.Offline:
		s.exit(x)
	case x.Session == row && seen != x.Agent.State:
		next := *row
		next.Agent.State = seen
		s.changeState(x, seen)
		s.putSession(next)
	}
}

// exit takes x offline, frees its tasks, and releases those who wait for its answer.
func (s *State) exit(x *session) {
	row := *x.Session
	row.Agent.State, row.Agent.Inbox, row.Agent.Gated = protocol.Offline, "", false
	x.bell, x.turn, x.activeAt = bell{}, turn{}, s.now.UnixNano()
	s.putSession(row)
	gone := protocol.Errorf(protocol.Gone, "%s exited", x.Name)
	for _, w := range slices.Clone(x.waits) {
		s.failWait(w, gone)
	}
	for _, m := range slices.Clone(x.owed) {
		s.writeOff(*m.Message, protocol.Gone)
	}
	s.dropClaims(x)
	s.noteJudging(x)
	s.timers.stop(x.box.grace)
	s.agenda.inboxes = append(s.agenda.inboxes, x)
}
