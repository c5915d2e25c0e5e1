package spawn

import (
	"slices"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

// Dismissed is a helper to stop.
type Dismissed struct {
	Helper
	// InUse is set if another live session is in its worktree.
	InUse bool
	// Others are the branches of the other helpers in its repository.
	Others []string
	// CallersTemplate is the process with whose variables git judges the worktree. See record.Helper.Template.
	CallersTemplate identity.Process
}

// Dismiss returns the helper that its parent, its lead or the person may stop. A mere request is cancelled.
func (hs *Helpers) Dismiss(c *call.Call, req protocol.NameRequest) (none Dismissed, err error) {
	who, err := hs.deps.Callers.Inspector(c)
	if err != nil {
		return none, err
	}
	x, err := hs.dir.LookupLocal(who.Viewpoint, hs.dir.Parse(req.Name))
	// One that is only requested, or whose worktree was removed, has no address.
	if h := hs.named(who.Place, req.Name); err != nil && h != nil && !hs.dir.Get(h.Session).Listed() {
		x, err = hs.dir.Get(h.Session), nil
	}
	if err != nil {
		return none, err
	}
	switch h := hs.rows[x.ID]; {
	case h == nil:
		return none, protocol.Errorf(protocol.Forbidden, "%s was not started by spawn, so relay does not stop it", x.Name).Hintf("quit it in its own terminal")
	case !who.Person() && (!h.ByAgent || !who.Is(h.Parent) && !who.Is(h.Lead)):
		return none, protocol.Errorf(protocol.Forbidden, "only the parent of %s, or the person, can dismiss it", x.Name)
	case h.Stage == protocol.HelperLaunching:
		return none, protocol.Errorf(protocol.Refused, "%s is being started at this moment", x.Name).Hintf("try again")
	case h.Stage == protocol.HelperRequested:
		hs.deps.Mail.End(hs.deps.Mail.Get(h.Prompt), envelope.Cancelled)
	case hs.starting(x):
		hs.cancelStart(*h)
	}
	d := hs.dismissed(x)
	d.CallersTemplate = hs.template(who)
	return d, nil
}

func (hs *Helpers) dismissed(x *directory.Session) Dismissed {
	h := hs.rows[x.ID]
	d := Dismissed{Helper: hs.withSession(h)}
	d.InUse = slices.ContainsFunc(hs.dir.InWorktree(x.Place.ID), func(other *directory.Session) bool { return other.Live() && (other != x || !active(h)) })
	for _, other := range hs.all(func(other *record.Helper) bool { return other != h && other.Origin.Repo == h.Origin.Repo }) {
		if active(other) || hs.dir.Get(other.Session).Listed() {
			d.Others = append(d.Others, other.Branch)
		}
	}
	return d
}
