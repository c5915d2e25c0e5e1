package agents

import (
	"cmp"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

// Needs returns the surveys that it takes to name the agent, should it be new.
func (a *Agents) Needs(c *call.Call, r Report) call.Needs {
	if c.Place.Repo != 0 || c.Place.ID == 0 || a.hosted(c, r) != nil {
		return call.Needs{}
	}
	return call.Needs{Surveys: a.dir.Worktrees().Namesakes(&c.Look, cmp.Or(c.Session, c.Place.Folder()), "")}
}

// Report registers an agent if need be, and applies what it reports. It returns its session, or nil if it has none.
func (a *Agents) Report(c *call.Call, r Report) (x *directory.Session, err error) {
	if r.Alone {
		if under, _ := a.callers.AgentOf(c); under != nil {
			return nil, nil
		}
	}
	if r.Shared && c.Conversation == "" {
		return nil, protocol.Errorf(protocol.Unidentified, "%s did not say which of its conversations is calling", r.Host)
	}
	x = a.hosted(c, r)
	if x == nil {
		x = a.adopt(c, r)
	}
	if r.Event == hostevent.End {
		if x != nil {
			a.Exit(x)
		}
		return nil, nil
	}
	if x == nil || r.Event == hostevent.Start {
		if x, err = a.start(c, r, x); err != nil {
			return nil, err
		}
	}
	a.Update(c, x, r)
	return x, nil
}

func (a *Agents) hosted(c *call.Call, r Report) *directory.Session {
	return index.First(a.dir.HostedBy(r.Process), func(x *directory.Session) bool { return !r.Shared || x.Agent.Conversation == c.Conversation })
}

// adopt gives an agent the session of its own MCP server, if that registered alone before any hook had told of the agent.
func (a *Agents) adopt(c *call.Call, r Report) *directory.Session {
	x := index.First(a.dir.InWorktree(c.Place.ID), func(x *directory.Session) bool {
		return x.LiveAgent() && x.Agent.Launcher == r.Process && x.Agent.Host == r.Host && (!r.Shared || x.Agent.Conversation == c.Conversation)
	})
	if x == nil {
		return nil
	}
	row := x.Row()
	row.Agent.Process, row.Agent.Launcher = r.Process, identity.Process{}
	return a.dir.Put(row)
}

// start returns the session for a conversation that begins in a process which has current, or nil.
// If the conversation had another session before, the process changes to that.
func (a *Agents) start(c *call.Call, r Report, current *directory.Session) (*directory.Session, error) {
	resumed := a.resumable(c, r)
	if current != nil && resumed == nil {
		return current, nil
	}
	if current != nil {
		a.Exit(current)
	}
	return a.register(c, r, resumed)
}

// resumable returns the offline session that last had the caller's conversation, or nil.
func (a *Agents) resumable(c *call.Call, r Report) (latest *directory.Session) {
	if c.Conversation == "" || r.OneShot {
		return nil
	}
	for x := range a.dir.After(0) {
		had := x.Agent.Conversation == c.Conversation && x.Agent.Host == r.Host && !x.Agent.OneShot
		if had && (latest == nil || x.LiveAgent() || !latest.LiveAgent() && x.ActiveAt() >= latest.ActiveAt()) {
			latest = x
		}
	}
	if latest == nil || latest.LiveAgent() || !latest.Listed() {
		return nil
	}
	return latest
}

// register gives a new agent its session: the one that it had, the one that it inherits, or a new one.
func (a *Agents) register(c *call.Call, r Report, resumed *directory.Session) (x *directory.Session, err error) {
	if c.Place.ID == 0 {
		return nil, protocol.Errorf(protocol.Usage, "an agent needs a working folder that exists")
	}
	chosen := c.Session
	if r.Shared {
		chosen = "" // The process has the environment of whichever terminal came first.
	}
	if err := identity.CheckName(chosen); chosen != "" && err != nil {
		return nil, err
	}
	agent := record.Agent{
		Host: r.Host, State: protocol.Idle, Process: r.Process, Launcher: r.Launcher,
		Shared: r.Shared, Conversation: c.Conversation, Home: c.Place.ID, OneShot: r.OneShot,
	}
	x = cmp.Or(resumed, a.inheritance(c, r, chosen))
	if x == nil {
		row := record.Session{Kind: envelope.Agent, Chosen: chosen != "", Place: c.Place, Agent: agent}
		row.Name = a.dir.FreeName(row, cmp.Or(chosen, c.Place.Folder()), "")
		return a.dir.Create(&c.Look, row)
	}
	row := x.Row()
	agent.Home, agent.Starts = row.Agent.Home, row.Agent.Starts
	if x != resumed {
		agent.Starts++
		row.Status = ""
	}
	if agent.Conversation == "" && row.Agent.Host == r.Host {
		agent.Conversation = row.Agent.Conversation // Until a hook says which this is.
	}
	row.Agent = agent
	a.Connected.Raise(a.dir.Move(&c.Look, row))
	return x, nil
}

// inheritance returns the offline session that a new agent takes over, if any.
func (a *Agents) inheritance(c *call.Call, r Report, chosen string) *directory.Session {
	candidates := index.Filter(a.dir.InGroup(c.Place.Group()), func(x *directory.Session) bool { return !x.Chosen && x.Agent.Home == c.Place.ID })
	if chosen != "" {
		candidates = index.Filter(a.dir.Named(chosen), func(x *directory.Session) bool { return x.Chosen || x.Place.SharesNamesWith(c.Place) })
	}
	candidates = index.Filter(candidates, func(x *directory.Session) bool { return x.IsAgent() && !x.LiveAgent() && x.Listed() && !x.Isolated })
	if r.OneShot { // It only reuses an earlier run's session, so that runs do not pile up.
		return index.First(candidates, func(x *directory.Session) bool { return x.Agent.OneShot && (x.Chosen || len(a.mail.Inbox(x)) == 0) })
	}
	// The worktree's mail is with a person's session, if there has been one.
	return cmp.Or(index.First(candidates, (*directory.Session).Resident), index.First(candidates, (*directory.Session).Listed))
}
