package spawn

import (
	"cmp"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// TakeLaunches returns the helpers that the broker is to start. Report to Placed, then to Launched,
// then perhaps to AtDialog, and last to Confirm or Died.
func (hs *Helpers) TakeLaunches() []Helper { return step.Take(&hs.launches) }

// advance stores a helper's next stage.
func (hs *Helpers) advance(h record.Helper, stage protocol.HelperStage) {
	h.Stage = stage
	hs.deps.Step.Emit(record.Event{Helper: &h})
	hs.deps.Mail.Recheck(hs.dir.Get(h.Session))
	hs.deps.Dispatcher.Recheck(h.Origin.Group()) // Its tasks wait until it has started, or has failed to.
	switch stage {
	case protocol.HelperLaunching:
		hs.launches = append(hs.launches, hs.withSession(&h))
	case protocol.HelperEnded:
		hs.detach(&h)
	default:
	}
}

// detach gives an ended helper's session its own allowance and reach. Its own helpers have their lead's reach from now on.
func (hs *Helpers) detach(h *record.Helper) {
	row := hs.dir.Get(h.Session).Row()
	row.ReachOf, row.Payer = 0, 0
	hs.dir.Put(row)
	for _, child := range hs.all(func(other *record.Helper) bool { return active(other) && other.Parent == h.Session }) {
		row := hs.dir.Get(child.Session).Row()
		row.ReachOf = cmp.Or(child.Lead, row.ReachOf)
		hs.dir.Put(row)
	}
}

// Grant starts the helper that m asks for, now that the owner has approved. It implements inspect.Granter.
func (hs *Helpers) Grant(who call.Caller, m *mail.Message, done func(error)) bool {
	h := hs.rows[m.First().To.ID]
	if !active(h) || h.Prompt != m.ID || m.Held() && h.Stage != protocol.HelperRequested {
		return false
	}
	if h.Stage == protocol.HelperRequested { // Otherwise the approval is being repeated, as it is after a restart.
		hs.approve(*h, m, who)
	}
	hs.awaitLaunch(call.Caller{Call: who.Call}, h.Session, 0, done)
	return true
}

func (hs *Helpers) approve(h record.Helper, m *mail.Message, approver call.Caller) {
	ml := hs.deps.Mail
	h.Template = hs.template(approver)
	hs.advance(h, protocol.HelperLaunching)
	if h.Blank {
		ml.End(m, envelope.Cancelled)
	} else {
		ml.UpdatePart(m, m.First().Index, func(p *record.Part) {
			p.State, p.ExpiresAt = envelope.Queued, hs.deps.Step.Now().Add(hs.deps.Settings.MessageTTL).UnixNano()
		})
	}
}

// promptChanged ends a helper whose request has ended without approval.
func (hs *Helpers) promptChanged(c mail.Change) {
	h := hs.requestedBy(c.Message)
	if h == nil || c.Now.State.Pending() {
		return
	}
	how := "was " + string(c.Now.State)
	if c.Now.ExpiresAt <= hs.deps.Step.Nanos() {
		how = "had no approval within 10 minutes"
	}
	hs.abort(*h, protocol.Code(c.Now.State), "the request "+c.Message.ID.String()+" "+how)
}

// abort ends a helper that never ran.
func (hs *Helpers) abort(h record.Helper, code protocol.Code, why string) {
	h.Code, h.Why = code, why
	hs.advance(h, protocol.HelperEnded)
	hs.announce(h.Session)
	if m := hs.deps.Mail.Get(h.Prompt); m != nil {
		hs.deps.Mail.End(m, envelope.Failed)
	}
}

// Placed gives a helper its worktree, and so its address, before its agent can report from there.
func (hs *Helpers) Placed(id record.SessionID, look *directory.Look) {
	if hs.at(id, protocol.HelperLaunching) != nil {
		row := hs.dir.Get(id).Row()
		row.Agent.Home = look.Place.ID
		hs.dir.Move(look, row)
	}
}

// Launched records that a helper's program runs, or why it does not.
func (hs *Helpers) Launched(id record.SessionID, pane identity.Process, attach string, failure error) {
	switch h := hs.at(id, protocol.HelperLaunching); {
	case h == nil:
	case failure != nil:
		hs.abort(*h, protocol.Failed, failure.Error())
	default:
		next := *h
		next.Pane, next.Attach, next.Unconfirmed = pane, attach, true
		hs.advance(next, protocol.HelperStarted)
	}
}

// Ended records that a helper's program is no more, after it had started or been dismissed.
func (hs *Helpers) Ended(id record.SessionID) {
	h, ml := hs.at(id, protocol.HelperStarted), hs.deps.Mail
	if h == nil {
		return
	}
	x := hs.dir.Get(id)
	hs.advance(*h, protocol.HelperEnded)
	hs.deps.Agents.Exit(x)
	// Its prompt is not for whoever opens an agent in that worktree later.
	if m := ml.Get(h.Prompt); m != nil && m.Pending() && !m.Leased() {
		ml.End(m, envelope.Failed)
		if parent := hs.dir.Get(h.Parent); parent != nil {
			ml.Notices.Tell(parent, x.Name+" exited before it read its prompt, "+m.ID.String()+".")
		}
	}
}
