package state

import (
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
)

func moment(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}

// nameOf returns a party's address from a place, or its name of old.
func (s *State) nameOf(from identity.Place, p record.Party) string {
	if x := s.session(p.ID); x != nil {
		return s.addressOf(from, x)
	}
	if p.Repo != "" && p.Repo != from.RepoName() {
		return p.Repo + "/" + p.Name
	}
	return p.Name
}

// view returns a message as it looks from a place.
func (s *State) view(from identity.Place, m *record.Message, text string) envelope.Message {
	v := envelope.Message{
		ID: m.ID, From: s.nameOf(from, m.From), FromKind: m.FromKind, To: s.nameOf(from, m.To),
		Text: text, Hop: m.Hop, State: m.State, SentAt: moment(m.SentAt), ReplyTo: m.ReplyTo, Via: m.Via,
		FromWorktree: m.FromFolder, Question: m.Question, Appends: m.Appends, Bytes: m.Bytes,
		Answers: m.Answers, Cause: m.Cause, Answer: m.Answer, Reason: string(m.Reason), Repeats: m.Repeats, Tries: m.Tries,
		DeliveredAt: moment(m.DeliveredAt), AnsweredAt: moment(m.AnsweredAt), EndedAt: moment(m.EndedAt),
	}
	if len(m.Origins) > 0 {
		v.SentAt = moment(max(1, min(m.SentAt, m.Origins[0].SentAt)))
	}
	if m.FarHeld && m.State.Pending() {
		v.State = envelope.Held
	}
	for _, r := range m.Rings {
		v.Rings = append(v.Rings, envelope.Ring{At: moment(r.At), Outcome: r.Outcome})
	}
	return v
}

// inspected is view with what someone wants who is looking into a message.
func (s *State) inspected(from identity.Place, m *record.Message, text string) envelope.Message {
	v := s.view(from, m, text)
	if live := s.message(m.ID); live != nil && m.State.Pending() && live.State.Pending() {
		v.Waiting, v.ExpiresAt = s.waiting(live), moment(m.ExpiresAt)
	}
	if x := s.session(m.To.ID); x != nil && x.Helper != nil && x.Helper.Prompt == m.ID {
		v.Spawn = string(x.Helper.Host)
	}
	return v
}

func (s *State) shown(c *Call, x *session, m *record.Message, text string) envelope.Message {
	return s.inspected(where(c, x), m, text)
}

// sees reports whether a viewer, which is nil for the owner, may know of x.
func (s *State) sees(viewer, x *session) bool {
	return viewer == nil || !viewer.agent() || s.reaches(viewer, x)
}

// sessionView returns x as it looks to a viewer, which may be nil, at a place.
func (s *State) sessionView(from identity.Place, viewer, x *session) protocol.Session {
	v := protocol.Session{
		Name: x.Name, Kind: x.Kind, State: x.state(), Status: x.Status, Address: s.addressOf(from, x), Self: x == viewer,
		Repo: x.Place.RepoName(), Worktree: x.Place.Path, Branch: x.Place.Branch,
		Host: x.Agent.Host, Hooks: x.Agent.Hooks, Gated: x.Agent.Gated, OneShot: x.Agent.OneShot,
		Depth: s.depth(x), Spent: s.spent(x), Inbound: s.inbound(x), Reach: s.reach(x), ActiveAt: moment(x.activeAt),
	}
	if viewer == nil || !viewer.agent() {
		v.Socket = x.Socket
	}
	if x.serving() {
		v.Attach = x.Helper.Attach
		if parent := s.session(x.Helper.Parent); parent != nil && s.sees(viewer, parent) {
			v.Parent = s.addressOf(from, parent)
		}
	}
	if viewer != nil && viewer.Boxed {
		v.Worktree, v.Attach = x.Place.Folder(), "" // A box is told no path of its host.
	}
	for _, m := range x.inbox {
		if m.State == envelope.Queued {
			v.Unread++
		} else if viewer == nil || !viewer.agent() {
			v.Held++
		}
	}
	for _, w := range x.waits {
		if w.on != nil && s.sees(viewer, w.on) {
			v.WaitingOn = append(v.WaitingOn, s.addressOf(from, w.on))
		}
	}
	slices.Sort(v.WaitingOn)
	v.WaitingOn = slices.Compact(v.WaitingOn)
	return v
}
