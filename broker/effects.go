package broker

import (
	"time"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/core"
	"github.com/relay/relay/broker/internal/hostwatch"
	"github.com/relay/relay/broker/internal/loop"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/protocol"
)

// perform starts the effects of a stored batch. None of them runs on the loop.
func (e *engine) perform(out core.Output) {
	for _, r := range out.Rings {
		e.workers.Go(func() {
			if e.courier.Try(e.running, r.Agent) {
				e.loop.Post(func(c *core.Core) { c.Doorbells.Handed(r) })
				return
			}
			err := hostwatch.Ring(e.running, watchedAgent(r.Agent), r.Unread, r.Serial)
			e.loop.Post(func(c *core.Core) { c.Doorbells.Rang(r, err) })
		})
	}
	for _, g := range out.Gates {
		e.workers.Go(func() {
			if verdict, err := e.runGate(g.Gate); err == nil {
				e.loop.Post(func(c *core.Core) { c.Turns.Judged(g, verdict) })
			}
		})
	}
	for _, h := range out.Launches {
		go e.starter.Start(h, false) // A broker that stops does not wait for git.
	}
	for _, check := range out.Checks {
		e.workers.Go(func() { e.trials.Run(check) })
	}
	for _, a := range out.Alerts {
		e.notifier.Raised(a)
	}
	e.link.Wake(out.Machines)
}

func (e *engine) runGate(g *call.Gate) (call.Verdict, error) {
	verdict := e.gates.Run(e.running, g)
	if e.running.Err() != nil {
		return verdict, loop.ErrHalted
	}
	return verdict, nil
}

// interrupt ends an agent's turn, where closing its terminal would not.
func (e *engine) interrupt(agent record.Agent) {
	if err := hostwatch.Interrupt(e.running, watchedAgent(agent)); err != nil {
		e.log.Warn().Err(err).Msg("a helper's turn could not be interrupted")
	}
}

// poll looks for what nothing announces: the end of a process, and the removal of a worktree.
func (e *engine) poll() {
	for tick := time.Tick(hostwatch.PollInterval); ; {
		select {
		case <-e.running.Done():
			return
		case <-tick:
			e.spool.Drain()
			e.hosts.Poll()
			e.facts.RecheckBlocking()
			e.endDeadReaders()
			e.endDeadHelpers()
		}
	}
}

// endDeadReaders ends the leases of readers that have died since a restart
// without coming back. For any other, the end of its connection tells.
func (e *engine) endDeadReaders() {
	for _, reader := range e.loop.Processes().Readers {
		if !reader.Alive() {
			e.loop.Post(func(c *core.Core) { c.Leases.ReaderDied(reader) })
		}
	}
}

// endDeadHelpers notices a helper whose program has ended. Until it has started, the starter watches it instead.
func (e *engine) endDeadHelpers() {
	for _, h := range e.loop.Processes().Helpers {
		if h.Stage == protocol.HelperStarted && !h.Starting() && !h.Pane.Alive() {
			e.loop.Post(func(c *core.Core) { c.Helpers.Ended(h.Session) })
		}
	}
}
