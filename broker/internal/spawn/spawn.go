// Package spawn follows helpers from the request for one, through the owner's
// approval and its launch, to its end. The broker does the work with git and tmux.
//
// It stores Helper rows. A helper's session is Reserved until its worktree exists.
package spawn

import (
	"cmp"
	"maps"
	"slices"

	"github.com/relay/relay/broker/internal/agents"
	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/idle"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/send"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/sessions"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/tasks"
	"github.com/relay/relay/broker/internal/tasks/dispatch"
	"github.com/relay/relay/broker/internal/view"
	"github.com/relay/relay/broker/internal/wait"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/internal/config"
	"github.com/relay/relay/protocol"
)

// Deps are what Helpers works with.
type Deps struct {
	Step       *step.Runner
	Settings   *config.Settings
	Directory  *directory.Directory
	Callers    *call.Callers
	Guards     *guard.Guards
	Waits      *wait.Table
	Mail       *mail.Mail
	Sender     *send.Sender
	Agents     *agents.Agents
	Turns      *idle.Turns
	Sessions   *sessions.Sessions
	Views      *view.Views
	Alerts     *alert.Alerts
	Plans      *tasks.Plans
	Dispatcher *dispatch.Dispatcher
}

// Helpers holds every helper whose session is not forgotten.
type Helpers struct {
	deps Deps
	dir  *directory.Directory

	rows     map[record.SessionID]*record.Helper
	launches []Helper
	// waiting are the calls that stay until a helper has registered, waits at a dialog, or has failed.
	waiting *wait.Queue[record.SessionID, struct{}, protocol.None]
}

// Helper is a helper with its session, as both were at one moment.
type Helper struct {
	*record.Helper
	Row *record.Session
}

// Registered reports whether the helper's agent has ever reported.
func (h Helper) Registered() bool { return h.Row.Agent.Starts > 0 }

// Starting reports whether the helper's start has yet to be confirmed.
func (h Helper) Starting() bool { return h.Unconfirmed || !h.Registered() }

// New returns an empty list of helpers.
func New(d Deps) *Helpers {
	hs := &Helpers{
		deps: d, dir: d.Directory, rows: map[record.SessionID]*record.Helper{},
		waiting: wait.NewQueue[record.SessionID, struct{}, protocol.None](d.Waits),
	}
	d.Step.Applied.On(func(e record.Event) {
		if e.Helper != nil && hs.dir.Get(e.Helper.Session) != nil {
			hs.rows[e.Helper.Session] = e.Helper
			d.Step.Touch()
		}
		delete(hs.rows, e.Forget)
	})
	d.Mail.Changed.On(hs.promptChanged)
	d.Mail.Expiring.On(func(m *mail.Message) envelope.State {
		if hs.requestedBy(m) != nil {
			return envelope.Denied
		}
		return ""
	})
	d.Turns.Parent.On(func(x *directory.Session) (parent record.SessionID) {
		if h := hs.rows[x.ID]; active(h) {
			parent = h.Parent
		}
		return parent
	})
	d.Turns.Starting.On(hs.startOutcome)
	d.Plans.Expected.On(func(n tasks.Name) *directory.Session {
		if h := hs.named(n.Place, n.Name); h != nil && hs.dir.Get(h.Session).Reserved {
			return hs.dir.Get(h.Session)
		}
		return nil
	})
	d.Agents.Moved.On(hs.moved)
	d.Views.Dialog.On(hs.dialog)
	d.Sessions.Needed.On(func(x *directory.Session) bool { return active(hs.rows[x.ID]) })
	d.Views.Waiting.On(hs.describeWait)
	d.Views.MessageShown.On(func(s view.ShownMessage) {
		if h := hs.rows[s.Parts.First().To.ID]; h != nil && h.Prompt == s.View.ID {
			s.View.Spawn = string(h.Host)
		}
	})
	d.Views.SessionShown.On(hs.describeSession)
	d.Views.Terminal.On(func(x *directory.Session) (pane identity.Process) {
		if h := hs.rows[x.ID]; active(h) {
			pane = h.Pane
		}
		return pane
	})
	return hs
}

// active reports whether h, which may be nil, has not ended.
func active(h *record.Helper) bool { return h != nil && h.Stage != protocol.HelperEnded }

// starting reports whether x is a helper whose start has yet to be confirmed.
func (hs *Helpers) starting(x *directory.Session) bool {
	h := hs.rows[x.ID]
	return active(h) && hs.withSession(h).Starting()
}

// at returns the helper of a session if it is at a stage, or nil.
func (hs *Helpers) at(id record.SessionID, stage protocol.HelperStage) *record.Helper {
	if h := hs.rows[id]; h != nil && h.Stage == stage {
		return h
	}
	return nil
}

// requestedBy returns the helper that m asks for, or nil.
func (hs *Helpers) requestedBy(m *mail.Message) *record.Helper {
	if h := hs.at(m.First().To.ID, protocol.HelperRequested); h != nil && h.Prompt == m.ID {
		return h
	}
	return nil
}

// all returns the helpers that are wanted, oldest first.
func (hs *Helpers) all(wanted func(*record.Helper) bool) []*record.Helper {
	rows := index.Filter(slices.Collect(maps.Values(hs.rows)), wanted)
	slices.SortFunc(rows, func(a, b *record.Helper) int { return cmp.Compare(a.Session, b.Session) })
	return rows
}

func (hs *Helpers) withSession(h *record.Helper) Helper {
	return Helper{h, hs.dir.Get(h.Session).Session}
}

// Active returns the helpers that have not ended.
func (hs *Helpers) Active() (helpers []Helper) {
	for _, h := range hs.all(active) {
		helpers = append(helpers, hs.withSession(h))
	}
	return helpers
}

func (hs *Helpers) view(id record.SessionID) protocol.Helper {
	h := hs.rows[id]
	v := protocol.Helper{Name: hs.dir.Get(id).Name, Host: h.Host, Stage: h.Stage, Task: h.Task, Worktree: h.Path, Attach: h.Attach}
	if !h.Blank || h.Stage == protocol.HelperRequested {
		v.ID = h.Prompt
	}
	return v
}

func (hs *Helpers) describeWait(m *mail.Message) string {
	h, to := hs.requestedBy(m), hs.dir.Get(m.First().To.ID)
	switch {
	case h != nil:
		return "held: " + describeRequest(h)
	case to == nil || !hs.starting(to) || m.Held():
		return ""
	case hs.dialog(to).Needs != "":
		return "its helper waits for the person before it can start"
	}
	return "its helper is starting"
}

// describeRequest says all that approving a request would grant.
func describeRequest(h *record.Helper) string {
	text := "asks to start a " + string(h.Host) + " helper"
	if h.Model != "" {
		text += ", on the model " + h.Model
	}
	if h.Task != 0 {
		text += ", on task " + h.Task.String()
	}
	if h.Fork {
		text += ", with its uncommitted changes"
	}
	if h.Profile.Name != "" {
		text += ", with the profile " + h.Profile.Name + ": " + h.Profile.Grants
	}
	return text
}

func (hs *Helpers) describeSession(s view.ShownSession) {
	h := hs.rows[s.Session.ID]
	if !active(h) {
		return
	}
	s.View.Attach = h.Attach
	if parent := hs.dir.Get(h.Parent); parent != nil && hs.dir.Sees(s.From.Session, parent) {
		s.View.Parent = hs.dir.AddressOf(s.From.Place, parent)
	}
}
