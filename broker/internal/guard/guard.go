// Package guard keeps each session's depth, allowance and rate, which stop
// agents from talking for ever. The arithmetic is in package ratelimit.
//
// It stores Guard rows.
package guard

import (
	"cmp"
	"time"

	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
	"github.com/relay/relay/ratelimit"
)

// Guards holds the guard of every session.
type Guards struct {
	// Refreshed is raised after a person's prompt, or the owner's resume.
	Refreshed step.Signal[*directory.Session]

	step     *step.Runner
	settings *config.Settings
	dir      *directory.Directory
	rows     map[record.SessionID]*record.Guard
	// buckets are not stored, so a restart refills them.
	buckets map[record.SessionID]*ratelimit.Bucket
}

// Position is a point in a chain, from which a message takes the next hop.
type Position struct {
	Depth int
	// Cause is the message that led here, and Chain the first of its chain.
	Cause, Chain envelope.ID
	// Asker is the agent that sent Cause, if that was a question.
	Asker record.SessionID
}

// New returns the guards of a directory's sessions.
func New(s *step.Runner, settings *config.Settings, dir *directory.Directory) *Guards {
	g := &Guards{step: s, settings: settings, dir: dir, rows: map[record.SessionID]*record.Guard{}, buckets: map[record.SessionID]*ratelimit.Bucket{}}
	s.Applied.On(g.apply)
	return g
}

func (g *Guards) apply(e record.Event) {
	switch {
	case e.Guard != nil:
		if x := g.dir.Get(e.Guard.Session); x != nil {
			g.rows[x.ID] = e.Guard
			x.MarkActive(e.Guard.ActiveAt)
			g.step.Touch()
		}
	case e.Forget != 0:
		delete(g.rows, e.Forget)
		delete(g.buckets, e.Forget)
	}
}

func (g *Guards) row(x *directory.Session) record.Guard {
	if row := g.rows[x.ID]; row != nil {
		return *row
	}
	return record.Guard{Session: x.ID}
}

func (g *Guards) put(x *directory.Session, row record.Guard) {
	row.ActiveAt = x.ActiveAt()
	g.step.Emit(record.Event{Guard: &row})
}

// SaveActivity stores when x was last used, if what is stored lags by more than an hour.
// A request that changes nothing else writes nothing.
func (g *Guards) SaveActivity(x *directory.Session) {
	if row := g.row(x); time.Duration(x.ActiveAt()-row.ActiveAt) > time.Hour {
		g.put(x, row)
	}
}

// Prompts counts the prompts that a person has given x. Mail from before the latest counts as hop 0.
func (g *Guards) Prompts(x *directory.Session) int { return g.row(x).Prompts }

// Depth returns how far along its chain x stands now.
func (g *Guards) Depth(x *directory.Session) int {
	var reset time.Duration
	if !x.Agent.Hooks { // Nothing tells of its prompts, so time has to do.
		reset = g.settings.DepthReset
	}
	row := g.row(x)
	return ratelimit.Depth{Hops: row.Depth, Since: time.Unix(0, row.DepthAt)}.At(g.step.Now(), reset)
}

// Position returns where x stands, or the start of a chain if it asks for a new one and may.
func (g *Guards) Position(x *directory.Session, newChain bool) (Position, error) {
	if x.IsAgent() && newChain {
		return Position{}, protocol.Errorf(protocol.Forbidden, "%s is an agent, and only a shell may start a new chain", x.Name).Advise(advice.KeepChain)
	}
	depth := g.Depth(x)
	if depth == 0 || newChain {
		return Position{}, nil
	}
	row := g.row(x)
	return Position{depth, row.Cause, row.Chain, row.Asker}, nil
}

// MoveTo records that x has been handed a peer's text at a position.
func (g *Guards) MoveTo(x *directory.Session, p Position) {
	row := g.row(x)
	row.Depth, row.DepthAt, row.Cause, row.Chain, row.Asker = p.Depth, g.step.Nanos(), p.Cause, p.Chain, p.Asker
	g.put(x, row)
}

// MaxHops returns the length of the longest chain.
func (g *Guards) MaxHops() int { return g.settings.MaxHops }

// CheckHop refuses a message from a depth at which the chain has to stop.
func (g *Guards) CheckHop(x *directory.Session, depth int) error {
	hop, ok := ratelimit.Next(depth, g.settings.MaxHops)
	if ok {
		return nil
	}
	e := protocol.Errorf(protocol.HopLimit, "this would be hop %d of a chain, and the limit is %d", hop, g.settings.MaxHops)
	if x.IsAgent() {
		return e.Advise(advice.StopChain)
	}
	return e.Advise(advice.StartChain)
}

// Refresh does what a person's prompt does: the chain and the allowance start again.
func (g *Guards) Refresh(x *directory.Session) {
	row := g.row(x)
	row.Depth, row.Cause, row.Chain, row.Asker, row.Spent, row.Talks = 0, 0, 0, 0, 0, nil
	row.Prompts++
	g.put(x, row)
	if shared := g.row(g.payer(x)); shared.Spent > 0 {
		shared.Spent = 0
		g.put(g.payer(x), shared)
	}
	g.Refreshed.Raise(x)
}

func (g *Guards) rate(x *directory.Session) ratelimit.Rate {
	if x.IsAgent() {
		return ratelimit.Rate{PerSecond: g.settings.AgentRate, Burst: g.settings.AgentBurst}
	}
	return ratelimit.Rate{PerSecond: g.settings.ShellRate, Burst: g.settings.ShellBurst}
}

func (g *Guards) bucket(x *directory.Session) *ratelimit.Bucket {
	if g.buckets[x.ID] == nil {
		g.buckets[x.ID] = &ratelimit.Bucket{}
	}
	return g.buckets[x.ID]
}

// CheckRate refuses a sender that had no token at a time.
func (g *Guards) CheckRate(x *directory.Session, at time.Time) error {
	delay := g.bucket(x).Delay(g.rate(x), at)
	if delay <= 0 {
		return nil
	}
	e := protocol.Errorf(protocol.RateLimited, "%s is sending too fast", x.Name)
	e.RetryAfter = protocol.ToMillis(delay)
	return e.Hintf("wait %s, or put more into each message", e.RetryAfter.Duration().Round(time.Millisecond))
}

// TakeToken counts a send at a time against x's rate.
func (g *Guards) TakeToken(x *directory.Session, at time.Time) { g.bucket(x).Take(g.rate(x), at) }

// Check applies all three guards to something that x is about to do from a depth.
func (g *Guards) Check(x *directory.Session, depth int) error {
	return cmp.Or(g.CheckHop(x, depth), g.CheckAllowance(x), g.CheckRate(x, g.step.Now()))
}

// Charge takes what Check has found to be there.
func (g *Guards) Charge(x *directory.Session) {
	g.TakeToken(x, g.step.Now())
	g.Spend(x)
}
