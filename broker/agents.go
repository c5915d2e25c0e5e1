package broker

import (
	"iter"
	"time"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/broker/internal/hostwatch"
	"github.com/relay/relay/broker/internal/state"
	"github.com/relay/relay/internal/hosts"
	"github.com/relay/relay/protocol"
)

// agent applies an event from a hook or an MCP server.
func (r request) agent(req protocol.AgentRequest) (result protocol.AgentResult, err error) {
	req.Reply = lastWords(req.Reply, r.Settings.MaxMessageBytes)
	report, err := r.hostwatch.Identify(r.hostCaller(), req)
	if err != nil {
		return result, err
	}
	reported, err := atOnce(func(s *state.State, c *state.Call, report state.Report) (state.Reported, error) {
		// Checked again on the loop, where the conversation's end cannot overtake the report.
		if err := r.hostwatch.RefuseAbandoned(c.Conn.Ancestry, c.Conversation); err != nil {
			return state.Reported{}, err
		}
		return s.Agent(c, report)
	})(r, stateReport(report))
	result = protocol.AgentResult{
		Boxed: r.box != nil, NeedsRinger: reported.NeedsRinger, OneShot: report.Headless, Guest: reported.Guest, Subagent: report.InSubagent,
	}
	if reported.Ring != nil {
		result.Doorbell = hosts.Doorbell(reported.Ring.Unread, reported.Ring.Serial)
	}
	return result, err
}

func (r request) hostCaller() hostwatch.Caller {
	return hostwatch.Caller{Ancestry: r.conn.Ancestry, Container: uint64(r.conn.Box)}
}

// fromSubagent reports whether a subagent makes the request.
func (r request) fromSubagent() bool {
	return r.call.Subagent || r.hostwatch.InSubagent(r.hostCaller())
}

func (r request) bell(req protocol.BellRequest) (protocol.Bell, error) {
	if err := hostwatch.CheckHost(req.Host); err != nil {
		return protocol.Bell{}, err
	}
	return inTime((*state.State).Bell)(r, req)
}

func (e *engine) ring(r *state.Ring) {
	err := hostwatch.Ring(e.running, watchedAgent(r.Agent), r.Unread, r.Serial)
	e.loop.post(func(s *state.State) { s.Rang(r, err) })
}

func (e *engine) interrupt(agent record.Agent) {
	if err := hostwatch.Interrupt(e.running, watchedAgent(agent)); err != nil {
		e.Log.Warn().Err(err).Msg("a helper's turn could not be interrupted")
	}
}

// lookEvery is how often the broker polls for what nothing announces.
const lookEvery = hostwatch.PollInterval

func (e *engine) watchAgents() {
	for tick := time.Tick(lookEvery); ; {
		select {
		case <-e.running.Done():
			return
		case <-tick:
			e.hostwatch.Poll()
			e.lookAtAwaited()
			e.lookAtReaders()
			e.lookAtHelpers()
		}
	}
}

// lookAtAwaited releases those who wait on a session whose worktree was removed.
func (e *engine) lookAtAwaited() {
	c := &state.Call{Serial: e.calls.Add(1)}
	if e.loop.blocked.Load() && e.survey(c, (*state.State).WaitedOn) == nil {
		e.loop.post(func(s *state.State) { _ = s.TakeSurveys(c) }) // Thorough surveys need nothing more.
	}
}

// watchedDirectory is the state as a [hostwatch.Directory].
type watchedDirectory struct{ engine *engine }

func (d watchedDirectory) LiveAgents() iter.Seq[hostwatch.Session] {
	return func(yield func(hostwatch.Session) bool) {
		rows := d.engine.loop.agents.Load()
		if rows == nil {
			return
		}
		for _, row := range *rows {
			if !yield(watchedSession{d.engine.loop, row}) {
				return
			}
		}
	}
}

func (d watchedDirectory) Report(dir, conversation string, report hostwatch.Report) error {
	c := &state.Call{Conn: &state.Conn{}, Caller: protocol.Caller{Dir: dir, Conversation: conversation}}
	d.engine.place(c)
	_, err := decide(d.engine, c, func(s *state.State, done func(state.Reported, error)) { done(s.Agent(c, stateReport(report))) })
	return err
}

// watchedSession is a row as a [hostwatch.Session].
type watchedSession struct {
	loop *loop
	row  *record.Session
}

func (w watchedSession) Agent() hostwatch.Agent { return watchedAgent(w.row.Agent) }

func (w watchedSession) Observe(seen protocol.SessionState) {
	w.loop.post(func(s *state.State) { s.Observe(w.row, seen) })
}

func watchedAgent(a record.Agent) hostwatch.Agent {
	return hostwatch.Agent{Host: a.Host, State: a.State, Target: hosts.Target{Process: a.Process, Inbox: a.Inbox, Conversation: a.Conversation}}
}

func stateReport(r hostwatch.Report) state.Report {
	return state.Report{AgentRequest: r.AgentRequest, Process: r.Process, Shared: r.Shared, Headless: r.Headless, Hook: r.Hook, Alone: r.Alone, Launcher: r.Launcher}
}
