package spawn

import (
	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/view"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// This file tells a helper's parent how its start went, and when it needs the person.
// A parent whose call still waits hears it from that call, and any other from a message.

// outcome reports whether a helper's start has an outcome. That is nil if it has succeeded.
func (hs *Helpers) outcome(h *record.Helper) (known bool, outcome error) {
	switch {
	case h.Code != "":
		return true, protocol.Errorf(h.Code, "%s was not started: %s", h.Branch, h.Why).About(h.Prompt)
	case h.Stage == protocol.HelperRequested, h.Stage == protocol.HelperLaunching:
		return false, nil
	case !hs.starting(hs.dir.Get(h.Session)):
		return true, nil
	case h.Dialog != "":
		return true, protocol.Errorf(protocol.AtDialog, "%s has not started yet: it waits for %s; %s", h.Branch, h.Dialog, wayThere(h)).
			About(h.Prompt).Hintf("it starts once that is answered, so do not spawn it again")
	}
	return false, nil
}

func wayThere(h *record.Helper) string {
	return "the person can go to its terminal with: relayctl attach " + h.Branch
}

// awaitLaunch calls done once a helper's start has an outcome.
func (hs *Helpers) awaitLaunch(who call.Caller, id record.SessionID, timeout protocol.Millis, done func(error)) {
	if known, outcome := hs.outcome(hs.rows[id]); known {
		done(outcome)
		return
	}
	hs.waiting.Add(id, who, struct{}{}, func(_ protocol.None, err error) { done(err) }).Limit(timeout, func() error {
		h := hs.rows[id]
		if h.Stage == protocol.HelperRequested {
			return protocol.Errorf(protocol.Timeout, "%s has not been started yet", h.Branch).About(h.Prompt).Advise(advice.RequestStands)
		}
		return protocol.Errorf(protocol.Timeout, "%s is still starting", h.Branch).About(h.Prompt).
			Hintf("do not spawn it again: a message will say how that went")
	})
}

// announce passes on the outcome of a helper's start, if it has one. Call it once for each change of that.
func (hs *Helpers) announce(id record.SessionID) {
	h := hs.rows[id]
	known, outcome := hs.outcome(h)
	if !known {
		return
	}
	parentKnows := false
	for _, w := range hs.waiting.At(id) {
		parentKnows = parentKnows || w.Is(h.Parent)
		w.Answer(protocol.None{}, outcome)
	}
	switch parent, started := hs.dir.Get(h.Parent), h.Branch+" has started in "+h.Path; {
	case parentKnows, h.Code == protocol.Cancelled:
	case outcome != nil:
		hs.tellParent(h, outcome.Error())
	case h.Blank && h.Task == 0:
		hs.tellParent(h, started)
	case parent != nil: // The helper has its work, so there is nothing for its parent to do yet.
		hs.deps.Mail.Notices.TellQuietly(parent, started)
	}
}

func (hs *Helpers) tellParent(h *record.Helper, text string) {
	if parent := hs.dir.Get(h.Parent); parent != nil {
		hs.deps.Mail.Notices.Tell(parent, text)
	}
}

// Confirm records that a helper's agent has registered, and waits at no dialog.
// wasLoggedOut says that it could not act on the doorbells that it has had, so that it is rung again.
func (hs *Helpers) Confirm(id record.SessionID, wasLoggedOut bool) {
	h, found := hs.Starting(id)
	if !found || !h.Registered() || h.Code != "" {
		return
	}
	next := *hs.rows[id]
	next.Unconfirmed, next.Dialog, next.DialogAt = false, "", 0
	hs.advance(next, protocol.HelperStarted)
	hs.announce(id)
	if x := hs.dir.Get(id); wasLoggedOut && x.LiveAgent() {
		hs.deps.Agents.Connected.Raise(x)
	}
}

// moved tells a helper's parent each time that it comes to need input. The person's inbox lists any agent that does.
func (hs *Helpers) moved(x *directory.Session) {
	if h := hs.rows[x.ID]; active(h) && x.Agent.State == protocol.NeedsInput && !hs.deps.Turns.Awaits(h.Parent, x) {
		hs.tellParent(h, x.Name+" needs input, and does no work until it has that. It is in the person's inbox, and "+wayThere(h))
	}
}

// Starting returns a helper whose terminal is open and whose start has yet to be confirmed. It reports false for any other.
func (hs *Helpers) Starting(id record.SessionID) (Dismissed, bool) {
	if hs.at(id, protocol.HelperStarted) == nil || !hs.starting(hs.dir.Get(id)) {
		return Dismissed{}, false
	}
	return hs.dismissed(hs.dir.Get(id)), true
}

// AtDialog records that a helper waits for the person before it can start. needs is in relay's own words.
// One dialog that follows another is the same occasion, so only the first is announced.
func (hs *Helpers) AtDialog(id record.SessionID, needs string) {
	h, found := hs.Starting(id)
	if !found || h.Dialog == needs || h.Code != "" {
		return
	}
	next, first := *hs.rows[id], h.Dialog == ""
	next.Dialog = needs
	if first {
		next.DialogAt = hs.deps.Step.Nanos()
	}
	hs.advance(next, protocol.HelperStarted)
	if first {
		hs.deps.Alerts.Raise(alert.NeedsInput, hs.dir.Get(id), nil)
		hs.announce(id)
	}
}

// Died records that a helper's program has ended before its start was confirmed.
func (hs *Helpers) Died(id record.SessionID, why string) {
	h, found := hs.Starting(id)
	if !found || h.Code != "" {
		hs.Ended(id)
		return
	}
	hs.abort(*hs.rows[id], protocol.Failed, why)
	hs.deps.Agents.Exit(hs.dir.Get(id))
}

// cancelStart records that a helper is being dismissed before it has started, so that its end is no failure.
func (hs *Helpers) cancelStart(h record.Helper) {
	h.Code, h.Why = protocol.Cancelled, "it was dismissed"
	hs.advance(h, protocol.HelperStarted)
	hs.announce(h.Session)
}

func (hs *Helpers) dialog(x *directory.Session) view.Dialog {
	if !hs.starting(x) {
		return view.Dialog{}
	}
	return view.Dialog{Needs: hs.rows[x.ID].Dialog, Since: hs.rows[x.ID].DialogAt}
}

// startOutcome returns what a wait finds while x is a helper that is starting, or else "".
func (hs *Helpers) startOutcome(x *directory.Session) protocol.RestOutcome {
	switch {
	case !hs.starting(x):
		return ""
	case hs.rows[x.ID].Dialog != "":
		return protocol.RestNeedsInput
	}
	return protocol.RestLater
}
