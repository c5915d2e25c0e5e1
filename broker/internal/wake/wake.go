// Package wake decides when an agent's doorbell is rung.
//
// It stores nothing but a note of each ring with the messages that it was for.
// After a restart, every agent that has unread mail is rung afresh.
package wake

import (
	"slices"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/deliver"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// ringsKept bounds the rings that a message lists.
const ringsKept = 8

// Doorbells holds the doorbell of every agent.
type Doorbells struct {
	// Diverted may take a ring that the broker cannot ring itself. Whoever does reports to Rang.
	Diverted step.Query[*Ring, bool]

	step        *step.Runner
	dir         *directory.Directory
	callers     *call.Callers
	mail        *mail.Mail
	agents      *agents.Agents
	gateSetting func(protocol.Host) string

	bells  map[*directory.Session]*bell
	serial uint64
	rings  []*Ring
}

// Ring asks for an agent's doorbell to be rung. Report the outcome to Rang.
type Ring struct {
	Session record.SessionID
	Agent   record.Agent
	Unread  int
	Serial  uint64

	// messages are pinned until the outcome is known.
	messages []*mail.Message
	done     func(protocol.RingResult, error)
}

// New returns the doorbells. gateSetting names the setting with which a host's user lets rings in.
func New(s *step.Runner, dir *directory.Directory, callers *call.Callers, ml *mail.Mail, gateSetting func(protocol.Host) string) *Doorbells {
	d := &Doorbells{step: s, dir: dir, callers: callers, mail: ml, gateSetting: gateSetting, bells: map[*directory.Session]*bell{}}
	s.Started.On(func(struct{}) {
		d.serial = uint64(s.Now().UnixMilli()) % 1_000_000_000 // A host drops a ring that is the same as an earlier one.
		for _, x := range dir.All() {
			d.bell(x).news = true
			ml.Recheck(x)
		}
	})
	ml.Arrived.On(func(x *directory.Session) { d.bell(x).news = true })
	ml.Rechecked.On(d.consider)
	dir.Forgetting.On(func(x *directory.Session) { delete(d.bells, x) })
	return d
}

// Follow has the doorbells go by what agents and readers do.
func (d *Doorbells) Follow(as *agents.Agents, readers *deliver.Readers, leases *deliver.Leases) {
	d.agents = as
	as.Connected.On(func(x *directory.Session) {
		*d.bell(x) = bell{news: true}
		x.SetRingFailed(false)
	})
	as.Moved.On(func(x *directory.Session) { d.bell(x).wentIdle = d.bell(x).wentIdle || x.Agent.State == protocol.Idle })
	as.Prompted.On(func(x *directory.Session) {
		d.bell(x).forHook = d.bell(x).forHook || !takesRing(x.Agent)
		d.Mention(x)
	})
	readers.Took.On(func(x *directory.Session) { d.bell(x).took() })
	readers.Acknowledged.On(func(x *directory.Session) { d.bell(x).unfinished = 0 })
	leases.Released.On(func(x *directory.Session) {
		if x.Agent.State == protocol.Idle {
			d.bell(x).gaveBack()
		}
	})
}

func (d *Doorbells) bell(x *directory.Session) *bell {
	if d.bells[x] == nil {
		d.bells[x] = &bell{}
	}
	return d.bells[x]
}

func (d *Doorbells) situation(x *directory.Session) situation {
	return situation{
		now: d.step.Now(), hasMail: slices.ContainsFunc(d.mail.Inbox(x), func(m *mail.Message) bool { return m.Wakes() && d.mail.OnOffer(m) }),
		hasAnyMail: slices.ContainsFunc(d.mail.Inbox(x), d.mail.OnOffer),
		reachable:  x.LiveAgent() && d.dir.Reach(x) != protocol.ReachOff, idle: x.Agent.State == protocol.Idle,
		hasInbox: takesRing(x.Agent), holdsRings: x.Agent.HoldsRings,
	}
}

// takesRing reports whether a ring at the agent's inbox would reach it sooner than one that a hook carries.
func takesRing(agent record.Agent) bool {
	return agent.Inbox != "" && (!agent.RingsBetweenTurns || agent.State == protocol.Idle)
}

func (d *Doorbells) consider(x *directory.Session) {
	if x.IsAgent() && d.bell(x).decide(d.situation(x)) {
		d.dispatch(d.ring(x))
	}
}

func (d *Doorbells) ring(x *directory.Session) *Ring {
	d.serial++
	d.bell(x).rang(d.step.Now())
	messages := d.mail.Offered(x)
	for _, m := range messages {
		d.mail.Pin(m)
	}
	return &Ring{Session: x.ID, Agent: x.Agent, Unread: len(messages), Serial: d.serial, messages: messages}
}

func (d *Doorbells) dispatch(r *Ring) {
	if !d.Diverted.Ask(r) {
		d.rings = append(d.rings, r)
	}
}

// Spare notes that x has learned of its new mail in another way, which stands for a ring.
func (d *Doorbells) Spare(x *directory.Session) {
	*d.bell(x) = bell{}
	d.bell(x).rang(d.step.Now())
}

// Mention has x told of its quiet mail by the next hook of the turn that it is in. Unlike a ring, that cannot start another turn.
func (d *Doorbells) Mention(x *directory.Session) {
	d.bell(x).mention = true
	d.mail.Recheck(x)
}

// TakeRings returns the rings that the broker is to ring.
func (d *Doorbells) TakeRings() []*Ring { return step.Take(&d.rings) }

// HookRing returns the ring that a hook of x's is to carry to its model, or nil.
func (d *Doorbells) HookRing(x *directory.Session) *Ring {
	if x.Agent.OneShot || !d.bell(x).hookRings(d.situation(x)) {
		return nil
	}
	r := d.ring(x)
	d.note(r, "rung through a hook")
	return r
}

// Rang records what came of a ring. After a failure, the agent's next hook carries the doorbell instead.
func (d *Doorbells) Rang(r *Ring, failure error) {
	x, outcome := d.dir.Get(r.Session), "rung"
	if failure != nil {
		outcome = "failed: " + failure.Error()
	} else if r.Agent.HoldsRings {
		outcome = "rung, but the host holds it until " + d.gateSetting(r.Agent.Host) + " is accept"
	}
	if x != nil {
		d.bell(x).forHook = d.bell(x).forHook || failure != nil
		x.SetRingFailed(failure != nil)
	}
	if x != nil && failure == nil && x.Agent.RingsBetweenTurns && !x.Agent.HoldsRings && x.Agent.State == protocol.Idle {
		d.agents.Observe(x.Session, protocol.Busy)
	}
	d.conclude(r, outcome, failure == nil)
}

// Handed records that the agent was woken with the mail itself, and so needed no ring.
func (d *Doorbells) Handed(r *Ring) { d.conclude(r, "woken with the message itself", true) }

func (d *Doorbells) conclude(r *Ring, outcome string, woken bool) {
	d.note(r, outcome)
	switch x := d.dir.Get(r.Session); {
	case r.done == nil:
	case x == nil:
		r.done(protocol.RingResult{}, protocol.Errorf(protocol.Gone, "the session was forgotten"))
	default:
		r.done(protocol.RingResult{Name: x.Name, Unread: r.Unread, Rung: woken, Outcome: outcome}, nil)
	}
}

func (d *Doorbells) note(r *Ring, outcome string) {
	for _, m := range r.messages {
		d.mail.UpdatePart(m, m.First().Index, func(p *record.Part) {
			kept := p.Rings[max(0, len(p.Rings)+1-ringsKept):]
			p.Rings = append(slices.Clone(kept), record.Ring{At: d.step.Nanos(), Outcome: outcome})
		})
		d.mail.Unpin(m)
	}
}

// RingByHand rings an agent again, however often it has been rung.
func (d *Doorbells) RingByHand(c *call.Call, req protocol.NameRequest, done func(protocol.RingResult, error)) {
	x, err := d.callers.Target(c, "ring", call.Keeps, req.Name)
	if err != nil {
		done(protocol.RingResult{}, err)
		return
	}
	result := protocol.RingResult{Name: x.Name, Unread: len(d.mail.Offered(x))}
	switch {
	case !x.IsAgent():
		err = protocol.Errorf(protocol.Usage, "%s is a shell, and only agents have doorbells", x.Name).Advise(advice.ReadAsShell)
	case !x.LiveAgent():
		err = protocol.Errorf(protocol.Gone, "%s is offline", x.Name).Hintf("it is rung when it starts again")
	case x.Agent.OneShot:
		result.Outcome = "not rung: it is a one-shot run"
	case result.Unread == 0:
		result.Outcome = "not rung: it has no unread mail"
	case x.Agent.Inbox == "":
		*d.bell(x) = bell{forHook: true}
		result.Outcome = "it cannot be woken, and will be told on its next turn"
	default:
		*d.bell(x) = bell{}
		r := d.ring(x)
		r.done = done
		d.dispatch(r)
		return
	}
	done(result, err)
}

// Waiting says why a pending message for a session on this machine has not been read.
func (d *Doorbells) Waiting(m *mail.Message) string {
	switch x := d.dir.Get(m.First().To.ID); {
	case m.Held():
		return "held for approval"
	case m.Leased():
		return "being read"
	case x == nil:
		return "its session was lost with a damaged store"
	case x.Gone:
		return "its worktree was removed"
	case x.Unclaimed:
		return "no session there yet"
	case !d.mail.OnOffer(m):
		return "its reader failed; will be tried again"
	case !x.LiveAgent():
		return string(x.State())
	case !m.Wakes() && !d.mail.HasWaking(x):
		return "quiet"
	default:
		return d.waitingFor(x)
	}
}

func (d *Doorbells) waitingFor(x *directory.Session) string {
	switch phase := d.bell(x).phase(); {
	case x.Agent.OneShot:
		return "a one-shot run, which is not rung"
	case x.Agent.State == protocol.NeedsInput:
		return "needs input"
	case x.Agent.State == protocol.Busy:
		return "busy"
	case phase == givenUp:
		return "ringing given up"
	case x.Agent.HoldsRings:
		return "doorbell held by its host"
	case phase == rung:
		return "rung, not yet read"
	}
	return "waits for its next turn"
}
