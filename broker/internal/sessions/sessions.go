// Package sessions serves the calls about sessions themselves: joining, listing,
// status lines, policies and forgetting.
//
// It changes sessions through the directory, and stores no rows of its own.
package sessions

import (
	"cmp"
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/inspect"
	"github.com/relay/relay/broker/internal/mail/send"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/broker/internal/view"
	"github.com/relay/relay/broker/internal/wait"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

const (
	// life is how long a session with no mail and no activity is kept.
	life = 30 * 24 * time.Hour
	// reservedLife is the same for one that never got its worktree. Only a retry can ask about that.
	reservedLife = send.KeyLife
)

// Sessions serves those calls.
type Sessions struct {
	// Needed reports whether a feature depends on a session, which then cannot be forgotten.
	Needed step.Query[*directory.Session, bool]

	step    *step.Runner
	dir     *directory.Directory
	callers *call.Callers
	guards  *guard.Guards
	waits   *wait.Table
	mail    *mail.Mail
	views   *view.Views
}

// New returns the calls about a directory's sessions.
func New(s *step.Runner, dir *directory.Directory, callers *call.Callers, guards *guard.Guards, waits *wait.Table, ml *mail.Mail, views *view.Views) *Sessions {
	dir.Forgetting.On(func(x *directory.Session) {
		for _, m := range slices.Clone(ml.Inbox(x)) {
			ml.End(m, envelope.Cancelled)
		}
	})
	return &Sessions{step: s, dir: dir, callers: callers, guards: guards, waits: waits, mail: ml, views: views}
}

// Join creates the caller's session if need be.
func (s *Sessions) Join(c *call.Call, _ protocol.None) (protocol.Session, error) {
	who, err := s.callers.Actor(c)
	if err != nil {
		return protocol.Session{}, err
	}
	return s.views.Session(who.Viewpoint, who.Session), nil
}

// Status sets the caller's status line. The text is clean.
func (s *Sessions) Status(c *call.Call, req protocol.StatusRequest) (protocol.Session, error) {
	who, err := s.callers.Actor(c)
	if err != nil {
		return protocol.Session{}, err
	}
	if row := who.Session.Row(); row.Status != req.Text {
		row.Status = req.Text
		s.dir.Put(row)
	}
	return s.views.Session(who.Viewpoint, who.Session), nil
}

// List lists a page of the sessions that the caller may see.
func (s *Sessions) List(c *call.Call, req protocol.SessionsRequest) (list protocol.SessionList, err error) {
	who, err := s.callers.Inspector(c)
	if err != nil {
		return list, err
	}
	list.Linked = s.dir.Machine() != "" && !req.Peers
	var listed []*directory.Session
	for x := range s.dir.After(record.SessionID(req.After)) {
		peer := x != who.Session && x.Place.Group() == who.Place.Group() && x.Live() && !x.Agent.OneShot
		if !x.Listed() || x.Remote() || !s.dir.Sees(who.Session, x) || req.Peers && !peer {
			continue
		}
		listed = append(listed, x)
		if len(listed) == inspect.PageSize && req.Nearest <= 0 {
			list.Next = uint64(x.ID)
			break
		}
	}
	if req.Nearest > 0 {
		kept := s.nearest(who, listed, min(req.Nearest, inspect.PageSize))
		listed, list.More = kept, len(listed)-len(kept)
	}
	for _, x := range listed {
		list.Sessions = append(list.Sessions, s.views.Listed(who, x))
	}
	return list, nil
}

// nearest returns the n sessions that the caller is likeliest to want, in that order.
func (s *Sessions) nearest(who call.Caller, sessions []*directory.Session, n int) []*directory.Session {
	// Each rank has those of the caller's repository, and then the rest.
	const self, live, withMail, gone, ranks = 0, 2, 4, 6, 8
	var byRank [ranks][]*directory.Session
	for _, x := range sessions {
		rank := gone
		switch {
		case x == who.Session:
			rank = self
		case x.Live():
			rank = live
		case len(s.mail.Inbox(x)) > 0:
			rank = withMail
		}
		if x.Place.Group() != who.Place.Group() {
			rank++
		}
		byRank[rank] = append(byRank[rank], x)
	}
	return slices.Concat(byRank[:]...)[:min(n, len(sessions))]
}

// forOwner returns x as the owner sees it from where the call was made.
func (s *Sessions) forOwner(c *call.Call, x *directory.Session) protocol.Session {
	return s.views.Session(directory.Viewpoint{Place: c.Place}, x)
}

// Resume lets a stopped session go on, as a person's prompt would.
func (s *Sessions) Resume(c *call.Call, req protocol.NameRequest) (protocol.Session, error) {
	x, err := s.callers.Target(c, "resume", call.Loosens, req.Name)
	if err != nil {
		return protocol.Session{}, err
	}
	s.guards.Refresh(x)
	return s.forOwner(c, x), nil
}

// Policy sets what a session takes in and whom it may reach.
func (s *Sessions) Policy(c *call.Call, req protocol.PolicyRequest) (protocol.Session, error) {
	x, err := s.policyTarget(c, req)
	if err != nil {
		return protocol.Session{}, err
	}
	row := x.Row()
	row.Inbound, row.Reach = setting(row.Inbound, req.Inbound), setting(row.Reach, req.Reach)
	if row.Inbound != x.Inbound || row.Reach != x.Reach {
		s.dir.PolicyChanged.Raise(s.dir.Put(row))
	}
	if s.dir.Reach(x) == protocol.ReachOff {
		s.waits.FailOwn(x, s.dir.OutOfReach(x))
	}
	return s.forOwner(c, x), nil
}

func (s *Sessions) policyTarget(c *call.Call, req protocol.PolicyRequest) (*directory.Session, error) {
	switch {
	case req.Inbound != "" && req.Inbound != protocol.PolicyDefault && !req.Inbound.Valid():
		return nil, protocol.Errorf(protocol.Usage, "%q is not an inbound policy", req.Inbound).Hintf("use accept, hold, refuse or default")
	case req.Reach != "" && req.Reach != protocol.PolicyDefault && !req.Reach.Valid():
		return nil, protocol.Errorf(protocol.Usage, "%q is not a reach", req.Reach).Hintf("use off, self, repo, all or default")
	case req.Name != "":
		return s.callers.Target(c, "policy", call.Loosens, req.Name)
	}
	if _, err := s.callers.Owner(c, "policy", call.Loosens); err != nil {
		return nil, err
	}
	return s.callers.Own(c)
}

func setting[T ~string](old, wanted T) T {
	if wanted == protocol.PolicyDefault {
		return ""
	}
	return cmp.Or(wanted, old)
}

// Forget removes a session that nobody is behind. Its unread mail is cancelled, and stays in the history.
func (s *Sessions) Forget(c *call.Call, req protocol.NameRequest) (none protocol.Session, err error) {
	who, err := s.callers.Owner(c, "forget", call.Keeps)
	if err != nil {
		return none, err
	}
	x, err := s.dir.Lookup(who.Viewpoint, s.dir.Parse(req.Name))
	if err != nil {
		return none, err
	}
	if x == s.dir.KnownPerson() {
		return none, directory.ErrPerson
	}
	if s.inUse(x) {
		return none, protocol.Errorf(protocol.Refused, "%s is in use, so it cannot be forgotten", x.Name).Hintf("stop it first, or remove its socket")
	}
	view := s.forOwner(c, x)
	s.dir.Forget(x)
	return view, nil
}

func (s *Sessions) inUse(x *directory.Session) bool {
	return x.Live() || s.waits.Waiting(x) || s.Needed.Ask(x)
}

// Sweep forgets the sessions that have long been quiet, and stores when the others were last used.
func (s *Sessions) Sweep() {
	for _, x := range s.dir.All() {
		if s.inUse(x) {
			x.MarkActive(s.step.Nanos())
		}
		if s.outlived(x) {
			s.dir.Forget(x)
		} else {
			s.guards.SaveActivity(x)
		}
	}
}

func (s *Sessions) outlived(x *directory.Session) bool {
	limit := life
	if x.Reserved {
		limit = reservedLife
	}
	// Forgetting a session would lift its policy, since the name could come back without one.
	restricted := (x.Inbound != "" || x.Reach != "") && x.Listed() && !x.Remote()
	return s.step.Since(x.ActiveAt()) > limit && len(s.mail.Inbox(x)) == 0 && !restricted
}
