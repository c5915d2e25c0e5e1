package state

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/broker/internal/format1/record"
	slots "github.com/relay/relay/broker/internal/format1/slot"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

const (
	// The limits on helpers that agents start. A request counts from the moment that it is made.
	maxChildren, maxHelpers = 3, 10
	// approvalLife is how long a request waits before it counts as denied.
	approvalLife = 10 * time.Minute
)

// Spawn records a helper, and answers once it runs or needs approval. The prompt is clean.
// Until its worktree exists, a helper's session is Gone, so it has no address.
func (s *State) Spawn(c *Call, req protocol.SpawnRequest, done func(protocol.Helper, error)) {
	parent, err := s.actor(c)
	if err == nil {
		req.Key, err = retryKey(parent, req.Key)
	}
	var x *session
	s.sessions.Reverse(func(_ record.SessionID, other *session) bool {
		if req.Key != "" && other.Helper != nil && other.Helper.Key == req.Key {
			x = other
		}
		return x == nil
	})
	if err == nil && x == nil {
		x, err = s.requestHelper(c, parent, req)
	}
	switch {
	case err != nil:
		done(protocol.Helper{}, err)
	case x.at(protocol.HelperRequested) && !req.Wait:
		done(helperView(x), nil)
	default:
		s.awaitLaunch(c, parent, x, req.Timeout, func(err error) { done(helperView(x), err) })
	}
}

func helperView(x *session) protocol.Helper {
	h := x.Helper
	v := protocol.Helper{Name: x.Name, Host: h.Host, Stage: h.Stage, Worktree: h.Path, Attach: h.Attach}
	if !h.Blank || h.Stage == protocol.HelperRequested {
		v.ID = h.Prompt
	}
	return v
}

func (s *State) requestHelper(c *Call, parent *session, req protocol.SpawnRequest) (*session, error) {
	from := where(c, parent)
	h := &record.Helper{
		Parent: parent.ID, Stage: protocol.HelperLaunching, Host: req.Host, Origin: from, Fork: req.Fork, Key: req.Key,
		Branch: req.Name, Path: filepath.Join(filepath.Dir(from.Path), req.Name),
		Blank: req.Prompt == "", ByAgent: parent.agent() || c.Marker != "", // A marker is an agent that relay was not told of.
	}
	if parent.agent() {
		h.Lead = s.payer(parent).ID
	}
	// An agent that cannot be told could be charged for nothing, so no policy lets it through unseen.
	if h.ByAgent && (s.settings.SpawnPolicy == protocol.SpawnAsk || !parent.agent()) {
		h.Stage = protocol.HelperRequested
	}
	origin, err := s.originOf(parent, req.NewChain)
	err = cmp.Or(err, s.checkHelperLimits(parent, h), s.checkHelperName(c, h), s.checkHop(parent, origin.depth),
		s.checkAllowance(parent), s.checkRate(parent, s.now), s.checkRoom(req.Prompt, len(req.Prompt)+len(blankPrompt), nil))
	if err != nil {
		return nil, err
	}
	if !c.Checked {
		return nil, &Need{Helper: h}
	}
	if !h.Blank || h.Stage == protocol.HelperRequested {
		h.Prompt = s.marks.Message + 1
	}
	row := record.Session{Name: req.Name, Kind: envelope.Agent, Gone: true, Helper: h, Agent: record.Agent{Host: req.Host, State: protocol.Offline}}
	x, err := s.create(c, row)
	if err != nil {
		return nil, err
	}
	if h.Prompt == 0 {
		parent.bucket.Take(s.rate(parent), s.now)
		s.spend(parent)
	} else {
		p := &sending{req: protocol.SendRequest{Text: cmp.Or(req.Prompt, blankPrompt), Ask: true}, to: x, done: func(protocol.Receipt, error) {}}
		p.call, p.session = c, parent
		s.accept(p, terms{link: origin, hop: origin.depth + 1}, slots.Take, nil)
	}
	if h.Stage == protocol.HelperLaunching {
		s.out.Launches = append(s.out.Launches, x.Session)
	}
	return x, nil
}

const blankPrompt = "(no prompt)"

func (s *State) checkHelperName(c *Call, h *record.Helper) error {
	name := h.Branch
	if err := identity.CheckName(name); err != nil {
		return err
	}
	if h.Origin.Repo == 0 {
		return protocol.Errorf(protocol.Usage, "a helper gets a git worktree, and this is not in a repository").Hintf("run it in one")
	}
	if strings.ContainsAny(name[:1], "-.") || strings.Contains(name, "..") || strings.HasSuffix(name, ".") || strings.HasSuffix(name, ".lock") {
		return protocol.Errorf(protocol.BadName, "%q cannot name a branch", name).Hintf("choose another name")
	}
	if err := s.survey(c, s.groups[h.Origin.Group()]); err != nil {
		return err
	}
	taken := func(x *session) bool {
		return x.Helper.Origin.Repo == h.Origin.Repo && identity.Fold(x.Name) == identity.Fold(name)
	}
	if s.holder(record.Session{Place: h.Origin}, name) != nil || slices.ContainsFunc(s.helpers, taken) {
		return protocol.Errorf(protocol.BadName, "this repository already has a session %s", name).Hintf("choose another name")
	}
	return nil
}

func (s *State) checkHelperLimits(parent *session, h *record.Helper) error {
	all := keep(s.helpers, func(x *session) bool { return x.Helper.ByAgent })
	own := keep(all, func(x *session) bool { return x.Helper.Parent == parent.ID || !parent.agent() && x.Helper.Lead == 0 })
	switch {
	case !h.ByAgent:
	case parent.Boxed:
		return protocol.Errorf(protocol.Forbidden, "%s is in a box, and a helper would run outside it", parent.Name).Hintf("ask your user to start one")
	case s.settings.SpawnPolicy == protocol.SpawnOff:
		return protocol.Errorf(protocol.Forbidden, "agents may not start helpers (spawn_policy is off)").Hintf("ask your user to start one")
	case s.reach(parent) == protocol.ReachSelf:
		return errReach(parent, protocol.ReachSelf)
	case len(own) >= maxChildren:
		return protocol.Errorf(protocol.Limit, "%s already has %d helpers, running or requested", parent.Name, len(own)).Hintf("dismiss one first")
	case len(all) >= maxHelpers:
		return protocol.Errorf(protocol.Limit, "agents already have %d helpers, running or requested", len(all)).Hintf("one has to be dismissed first")
	}
	return nil
}

func (x *session) at(stage protocol.HelperStage) bool {
	return x != nil && x.Helper != nil && x.Helper.Stage == stage
}

// serving reports whether x is a helper that has not ended.
func (x *session) serving() bool { return x.Helper != nil && !x.at(protocol.HelperEnded) }

// starting reports whether x is a helper whose agent has not reported yet.
func (x *session) starting() bool { return x.serving() && x.Agent.Starts == 0 }

// requestedBy returns the helper that m asks for, or nil.
func (s *State) requestedBy(m *record.Message) *session {
	if x := s.session(m.To.ID); x.at(protocol.HelperRequested) && x.Helper.Prompt == m.ID {
		return x
	}
	return nil
}

// payer returns the session whose allowance x spends.
func (s *State) payer(x *session) *session {
	if x.serving() {
		return cmp.Or(s.session(x.Helper.Lead), x)
	}
	return x
}

// Dismissed is a helper to stop. InUse is set if another live session is in its worktree.
type Dismissed struct {
	*record.Session
	InUse bool
	// Others are the branches of the other helpers in its repository.
	Others []string
}

// Dismisser is a caller of dismiss. Session is zero for a shell that has none.
type Dismisser struct {
	Session record.SessionID
	Person  bool
	Place   identity.Place
}

// Dismisser returns who is calling. An undo goes by that, since the helper's session may be forgotten by then.
func (s *State) Dismisser(c *Call, _ protocol.None) (Dismisser, error) {
	caller, err := s.inspector(c)
	d := Dismisser{Person: person(c, caller), Place: where(c, caller)}
	if caller != nil {
		d.Session = caller.ID
	}
	return d, err
}

// Dismiss returns the helper that its parent, or the owner, may stop.
func (s *State) Dismiss(c *Call, req protocol.NameRequest) (none Dismissed, err error) {
	caller, err := s.inspector(c)
	if err != nil {
		return none, err
	}
	x, err := s.local(c, caller, req.Name)
	for _, h := range s.helpers {
		// One that is only requested, or whose worktree was removed, has no address.
		if err != nil && h.Gone && h.Helper.Origin.Repo == where(c, caller).Repo && identity.Fold(h.Name) == identity.Fold(req.Name) {
			x, err = h, nil
		}
	}
	switch {
	case err != nil:
		return none, err
	case x.Helper == nil:
		return none, protocol.Errorf(protocol.Forbidden, "%s was not started by spawn, so relay does not stop it", x.Name).Hintf("quit it in its own terminal")
	case !person(c, caller) && (caller == nil || x.Helper.Parent != caller.ID && x.Helper.Lead != caller.ID),
		!person(c, caller) && !x.Helper.ByAgent:
		return none, protocol.Errorf(protocol.Forbidden, "only the parent of %s, or the person, can dismiss it", x.Name)
	case x.at(protocol.HelperLaunching):
		return none, protocol.Errorf(protocol.Refused, "%s is being started at this moment", x.Name).Hintf("try again")
	case x.at(protocol.HelperRequested):
		s.end(s.message(x.Helper.Prompt), envelope.Cancelled)
	}
	busy := func(other *session) bool { return other.state().Live() && (other != x || !x.serving()) }
	d := Dismissed{Session: x.Session, InUse: slices.ContainsFunc(s.worktrees[x.Place.ID], busy)}
	s.sessions.Scan(func(_ record.SessionID, other *session) bool {
		if other != x && other.Helper != nil && other.Helper.Origin.Repo == x.Helper.Origin.Repo && (other.serving() || !other.Gone) {
			d.Others = append(d.Others, other.Helper.Branch)
		}
		return true
	})
	return d, nil
}
