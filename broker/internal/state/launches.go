package state

import (
	"slices"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

func launchError(h *record.Helper) error {
	if h.Code == "" {
		return nil
	}
	return protocol.Errorf(h.Code, "%s was not started: %s", h.Branch, h.Why).About(h.Prompt)
}

// awaitLaunch calls done once x runs, or never will.
func (s *State) awaitLaunch(c *Call, caller, x *session, timeout protocol.Millis, done func(error)) {
	if !x.at(protocol.HelperRequested) && !x.at(protocol.HelperLaunching) {
		done(launchError(x.Helper))
		return
	}
	w := &wait{call: c, session: caller, fail: done}
	w.unlink = func() { x.launchWatchers = without(x.launchWatchers, w) }
	s.park(w)
	x.launchWatchers = append(x.launchWatchers, w)
	s.limit(w, timeout, func() error {
		return protocol.Errorf(protocol.Timeout, "%s has not been started yet", x.Name).About(x.Helper.Prompt).
			Hintf("the request stands; relayctl cancel %s withdraws it", x.Helper.Prompt)
	})
}

// putHelper stores a change to x's helper, and tells those who wait if that settles its launch.
func (s *State) putHelper(x *session, change func(*record.Helper)) {
	row, h := *x.Session, *x.Helper
	change(&h)
	row.Helper = &h
	s.putSession(row)
	s.agenda.inboxes = append(s.agenda.inboxes, x)
	if h.Stage == protocol.HelperLaunching {
		return
	}
	told, err := false, launchError(&h)
	for _, w := range slices.Clone(x.launchWatchers) {
		told = told || w.session != nil && w.session.ID == h.Parent
		s.failWait(w, err) // With no error, that is success.
	}
	if parent := s.session(h.Parent); err != nil && !told && parent != nil && h.Code != protocol.Cancelled {
		s.tell(parent, err.Error()+".")
	}
}

// grant starts a helper that the owner has approved.
func (s *State) grant(x *session) {
	s.putHelper(x, func(h *record.Helper) { h.Stage = protocol.HelperLaunching })
	s.out.Launches = append(s.out.Launches, x.Session)
	m := s.message(x.Helper.Prompt)
	if row := *m.Message; x.Helper.Blank {
		s.end(m, envelope.Cancelled)
	} else {
		row.State, row.ExpiresAt = envelope.Queued, s.now.Add(s.settings.MessageTTL).UnixNano()
		s.putMessage(row)
	}
}

// abort ends a helper that never ran.
func (s *State) abort(x *session, code protocol.Code, why string) {
	s.putHelper(x, func(h *record.Helper) { h.Stage, h.Code, h.Why = protocol.HelperEnded, code, why })
	if m := s.message(x.Helper.Prompt); m != nil && m.State.Pending() {
		s.end(m, envelope.Failed)
	}
}

// Placed gives a helper its worktree, and so its address, before its agent can report from there.
func (s *State) Placed(id record.SessionID, c *Call) {
	if x := s.session(id); x.at(protocol.HelperLaunching) {
		row := *x.Session
		row.Agent.Home, x.seen = c.Place.ID, c.Serial
		s.relocate(row, c.Place)
	}
}

// Launched records that a helper's program runs, or why it does not.
func (s *State) Launched(id record.SessionID, pane identity.Process, attach string, failure error) {
	switch x := s.session(id); {
	case !x.at(protocol.HelperLaunching):
	case failure != nil:
		s.abort(x, protocol.Failed, failure.Error())
	default:
		s.putHelper(x, func(h *record.Helper) { h.Stage, h.Pane, h.Attach = protocol.HelperStarted, pane, attach })
	}
}

// HelperEnded records that a helper's program is no more.
func (s *State) HelperEnded(id record.SessionID) {
	x := s.session(id)
	if !x.at(protocol.HelperStarted) {
		return
	}
	s.putHelper(x, func(h *record.Helper) { h.Stage = protocol.HelperEnded })
	s.exit(x)
	// Its prompt is not for whoever opens an agent in that worktree later.
	if m := s.message(x.Helper.Prompt); m != nil && m.State.Pending() && m.lease == nil {
		s.end(m, envelope.Failed)
		if parent := s.session(x.Helper.Parent); parent != nil {
			s.tell(parent, x.Name+" exited before it read its prompt, "+m.ID.String()+".")
		}
	}
}

// Helpers returns the sessions of the helpers that have not ended.
func (s *State) Helpers() (rows []*record.Session) {
	for _, x := range s.helpers {
		rows = append(rows, x.Session)
	}
	return rows
}
