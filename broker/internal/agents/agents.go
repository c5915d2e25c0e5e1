// Package agents gives each agent's program its session, and follows what it reports until it exits.
//
// It changes the Agent in a session's row, through the directory. It knows no
// host: whoever makes a Report has put the host's event into general terms.
package agents

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/wait"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/hostevent"
)

// Report is an event in an agent whose process the host's evidence has settled.
type Report struct {
	hostevent.Request
	Process identity.Process
	// Shared is set when the process hosts several conversations, and OneShot when no person sits at it.
	Shared, OneShot bool
	// Hook is set when a hook reports, as opposed to an MCP server or the host itself.
	Hook bool
	// MayBeLate is set if the report can come after the end of its turn, and so does not begin one.
	MayBeLate bool
	// RingsBetweenTurns is as in [record.Agent].
	RingsBetweenTurns bool
	// Alone is set for an MCP server that found no evidence of its host. Process
	// is then the server itself, and Launcher what started it.
	Alone    bool
	Launcher identity.Process
}

// TurnEnd is an agent's report that it has stopped working.
type TurnEnd struct {
	Session *directory.Session
	// Finished is set if the model ended the turn itself, and Reply then has its last words.
	Finished bool
	Reply    string
}

// Relocation is an agent's move from one worktree to another.
type Relocation struct {
	Session *directory.Session
	From    identity.Place
}

// Agents follows the agents of a directory.
type Agents struct {
	// Connected is raised when an agent has started, or can be rung in a new way.
	Connected step.Signal[*directory.Session]
	// Moved is raised after a live agent's state has changed.
	Moved     step.Signal[*directory.Session]
	TurnEnded step.Signal[TurnEnd]
	Relocated step.Signal[Relocation]
	// Prompted is raised for a prompt that a person typed.
	Prompted step.Signal[*directory.Session]
	Exited   step.Signal[*directory.Session]

	step    *step.Runner
	dir     *directory.Directory
	callers *call.Callers
	guards  *guard.Guards
	waits   *wait.Table
	mail    *mail.Mail
	alerts  *alert.Alerts

	// justFinished holds the agents that are rung between turns, and whose last hook told of a finished turn.
	justFinished map[*directory.Session]bool
}

// New returns the agents of a directory.
func New(s *step.Runner, dir *directory.Directory, callers *call.Callers, guards *guard.Guards, waits *wait.Table, ml *mail.Mail, alerts *alert.Alerts) *Agents {
	return &Agents{step: s, dir: dir, callers: callers, guards: guards, waits: waits, mail: ml, alerts: alerts, justFinished: map[*directory.Session]bool{}}
}

// Update applies a report to the session that it is about.
func (a *Agents) Update(c *call.Call, x *directory.Session, r Report) {
	x.MarkActive(a.step.Nanos())
	if a.repeatsTurnEnd(x, r) {
		return
	}
	was, row := x.Agent, x.Row()
	row.Agent = reported(was, r, c.Conversation)
	if r.Event == hostevent.Start && was.Conversation != "" && row.Agent.Conversation != was.Conversation {
		row.Status = "" // It told of the work of the conversation that has been cleared.
		if r.RingsBetweenTurns {
			row.Agent.State = protocol.Idle // A ring that was to begin a turn may have gone with it.
		}
	}
	switch {
	case r.Hook && c.Place.Repo != 0 && c.Place.ID != row.Place.ID: // A command may wander anywhere, so only another worktree is a move.
		a.Relocated.Raise(Relocation{a.dir.Move(&c.Look, row), row.Place})
	case !reflect.DeepEqual(row.Agent, was):
		a.dir.Put(row)
	}
	if text := remark(r); text != "" {
		x.SetRemark(text)
		a.step.Touch()
	}
	if x.Agent.Inbox != was.Inbox {
		a.Connected.Raise(x)
	}
	if x.Agent.State != was.State {
		a.moved(x)
	}
	if r.Event == hostevent.Idle {
		a.TurnEnded.Raise(TurnEnd{x, r.Finished, r.Reply})
	}
	if r.Event == hostevent.Prompt && !slices.Contains(x.Agent.Timers, r.Prompt) {
		a.guards.Refresh(x)
		a.Prompted.Raise(x)
	}
	a.mail.Recheck(x)
}

// repeatsTurnEnd reports whether r only says again that a turn has ended. By then a ring
// may have begun the next turn, which on such a host no other report would put right.
func (a *Agents) repeatsTurnEnd(x *directory.Session, r Report) bool {
	if !r.Hook || !r.RingsBetweenTurns {
		return false
	}
	repeats := a.justFinished[x] && r.Event == hostevent.Idle && !r.Finished
	delete(a.justFinished, x)
	if r.Finished {
		a.justFinished[x] = true
	}
	return repeats
}

// remark returns the start of the text that explains a report's state, as one line. A host may
// report one state twice and give the text only once, so an empty remark replaces none.
func remark(r Report) string {
	switch r.Event {
	case hostevent.NeedsInput:
		return strings.Clone(envelope.Message{Text: r.Needs}.Preview())
	case hostevent.Idle:
		return strings.Clone(envelope.Message{Text: r.Reply}.Preview())
	default:
		return ""
	}
}

// reported returns an agent as it is after a report.
func reported(agent record.Agent, r Report, conversation string) record.Agent {
	if r.Inbox != "" && !agent.OneShot {
		agent.Inbox, agent.RingsBetweenTurns = r.Inbox, r.RingsBetweenTurns
	}
	if r.Gated != nil {
		agent.HoldsRings = *r.Gated
	}
	if r.Hook {
		agent.Hooks, agent.Conversation = true, cmp.Or(conversation, agent.Conversation)
	}
	switch r.Event {
	case hostevent.Prompt:
		agent.State = protocol.Busy
	case hostevent.Busy:
		if !r.MayBeLate || agent.State != protocol.Idle {
			agent.State = protocol.Busy
		}
	case hostevent.NeedsInput:
		agent.State = protocol.NeedsInput
	case hostevent.Idle:
		agent.State = protocol.Idle
		if r.Timers != nil {
			agent.Timers = append([]uint64(nil), r.Timers...)
		}
	default:
	}
	return agent
}

func (a *Agents) moved(x *directory.Session) {
	if x.Agent.State == protocol.NeedsInput {
		a.alerts.Raise(alert.NeedsInput, x, nil)
	}
	a.Moved.Raise(x)
	a.mail.Recheck(x)
}

// Observe sets an agent's state from what was seen of it from outside, unless the session has changed since it was row.
func (a *Agents) Observe(row *record.Session, seen protocol.SessionState) {
	switch x := a.dir.Get(row.ID); {
	case !x.LiveAgent() || x.Agent.Process != row.Agent.Process:
	case seen == protocol.Offline:
		a.Exit(x)
	case x.Session == row && seen != x.Agent.State:
		next := x.Row()
		next.Agent.State = seen
		a.moved(a.dir.Put(next))
	}
}

// Exit takes x offline, and ends its waits and its status line.
func (a *Agents) Exit(x *directory.Session) {
	row := x.Row()
	row.Agent.State, row.Agent.Inbox, row.Agent.HoldsRings = protocol.Offline, "", false
	row.Status = ""
	delete(a.justFinished, x)
	x.MarkActive(a.step.Nanos())
	a.dir.Put(row)
	a.waits.FailOwn(x, protocol.Errorf(protocol.Gone, "%s exited", x.Name))
	a.Exited.Raise(x)
	a.mail.Recheck(x)
}
