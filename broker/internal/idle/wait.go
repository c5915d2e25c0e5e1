package idle

import (
	"cmp"
	"slices"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// Wait answers once a session has read its mail and gone idle, needs input, or has exited.
func (t *Turns) Wait(c *call.Call, req protocol.WaitRequest, done func(protocol.Rest, error)) {
	who, x, err := t.target(c, req.Name)
	if err != nil {
		done(protocol.Rest{}, err)
		return
	}
	rest := protocol.Rest{Name: t.deps.Directory.AddressOf(who.Place, x), Outcome: t.outcome(x)}
	if rest.Outcome != protocol.RestLater {
		done(rest, nil)
		return
	}
	if req.Notify {
		done(rest, t.subscribe(who.Session, x))
		return
	}
	if err := cmp.Or(t.deps.Waits.CheckDeadlock(who.Session, x), t.deps.Waits.CheckRoom(who.Session)); err != nil {
		done(rest, err)
		return
	}
	w := t.waiting.Add(x, who, struct{}{}, done)
	w.BlockOn(x)
	w.Limit(req.Timeout, func() error {
		return protocol.Errorf(protocol.Timeout, "the time ran out before %s was done; it is %s, with %d unread", rest.Name, x.State(), len(t.deps.Mail.Offered(x))).
			Advise(advice.ListQueues)
	})
}

func (t *Turns) target(c *call.Call, address string) (who call.Caller, x *directory.Session, err error) {
	dir := t.deps.Directory
	if who, err = t.deps.Callers.Actor(c); err != nil {
		return who, nil, err
	}
	x, err = dir.LookupLocal(who.Viewpoint, dir.Parse(address))
	switch {
	case err != nil:
	case x == who.Session:
		err = protocol.Errorf(protocol.SelfMessage, "%s is your own session, so the wait would never end", x.Name)
	case !dir.Reaches(who.Session, x):
		err = dir.OutOfReach(who.Session)
	}
	return who, x, err
}

// subscribe has a caller told when x is next done, once however often it asks.
func (t *Turns) subscribe(caller, x *directory.Session) error {
	if slices.Contains(t.row(x).Notify, caller.ID) {
		return nil
	}
	if err := t.deps.Guards.CheckAllowance(caller); err != nil {
		return err
	}
	t.deps.Guards.Spend(caller)
	t.edit(x, func(row *record.Turn) { row.Notify = append(slices.Clone(row.Notify), caller.ID) })
	return nil
}

// Working reports whether x's agent is on its way, in a turn, or at the end of one that a gate is judging.
func (t *Turns) Working(x *directory.Session) bool {
	turn := t.turns[x]
	return t.Starting.Ask(x) != "" || x.State() == protocol.Busy || turn != nil && (turn.reading || turn.gate != nil)
}

func (t *Turns) outcome(x *directory.Session) protocol.RestOutcome {
	starting := t.Starting.Ask(x)
	switch state := x.State(); {
	case starting != "":
		return starting
	case state == protocol.Offline:
		return protocol.RestExited
	case state == protocol.NeedsInput:
		return protocol.RestNeedsInput
	case !t.Working(x) && !t.deps.Mail.HasWaking(x):
		return protocol.RestIdle
	}
	return protocol.RestLater
}

// Awaits reports whether a session will be told when x is next done.
func (t *Turns) Awaits(id record.SessionID, x *directory.Session) bool {
	for _, w := range t.waiting.At(x) {
		if w.Is(id) {
			return true
		}
	}
	return slices.Contains(t.row(x).Notify, id)
}

// tellWaiters tells those who wait on x, if it is done.
func (t *Turns) tellWaiters(x *directory.Session) {
	if !t.waiting.Has(x) && len(t.row(x).Notify) == 0 {
		return
	}
	outcome := t.outcome(x)
	if outcome == protocol.RestLater {
		return
	}
	for _, w := range t.waiting.At(x) {
		w.Answer(protocol.Rest{Name: t.deps.Directory.AddressOf(w.Place, x), Outcome: outcome}, nil)
	}
	t.notify(x, outcome)
}

func (t *Turns) notify(x *directory.Session, outcome protocol.RestOutcome) {
	dir := t.deps.Directory
	for _, id := range t.row(x).Notify {
		if to := dir.Get(id); to != nil {
			t.deps.Mail.Notices.Tell(to, protocol.Rest{Name: dir.AddressOf(to.Place, x), Outcome: outcome}.Summary()+".")
		}
	}
	t.edit(x, func(row *record.Turn) { row.Notify = nil })
}
