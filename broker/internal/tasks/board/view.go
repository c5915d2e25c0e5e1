package board

import (
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// beforeBytes bounds the results that come with a task, of all those that it came after.
const beforeBytes = 128 << 10

// View returns a task as it looks from a place. It may be nil.
func (b *Board) View(from identity.Place, t *record.Task) protocol.Task {
	if t == nil {
		return protocol.Task{}
	}
	name := func(p record.Party) string { return b.dir.NameOf(from, p) }
	return protocol.Task{
		ID: t.ID, Title: t.Title, State: t.State, Owner: name(t.Owner), After: t.After, Result: t.Result, BlockedBy: b.Blockers(t),
		From: name(t.From), FromKind: t.FromKind, Hop: t.Hop, MaxHops: b.guards.MaxHops(), AddedAt: record.Time(t.AddedAt), ChangedAt: record.Time(t.ChangedAt),
		TaskTerms: protocol.TaskTerms{To: name(t.To), Hold: t.Hold, Review: t.Review}, EditedBy: name(t.EditedBy), Note: t.Note, NoteFrom: name(t.NoteFrom),
		Branch: t.Work.Branch, Commit: t.Work.Commit, Uncommitted: t.Work.Uncommitted,
	}
}

// Preview is View with only the start of each text.
func (b *Board) Preview(from identity.Place, t *record.Task) protocol.Task {
	v := b.View(from, t)
	for _, text := range []*string{&v.Title, &v.Result, &v.Note} {
		*text = envelope.Message{Text: *text}.Preview()
	}
	return v
}

// Whole is View with what came of the tasks that t depends on.
func (b *Board) Whole(from identity.Place, t *record.Task) protocol.Task {
	v := b.View(from, t)
	for _, before := range b.rows(v.After) {
		if before != nil {
			earlier := b.Preview(from, before)
			earlier.Result = envelope.Prefix(before.Result, beforeBytes/len(v.After))
			earlier.Cut = len(earlier.Result) < len(before.Result)
			v.Before = append(v.Before, earlier)
		}
	}
	return v
}

// Barred returns why the policy of x, which may be nil, keeps it from using a task list. It is nil if nothing does.
func (b *Board) Barred(x *directory.Session) error {
	switch {
	case !x.IsAgent():
	case b.dir.Reach(x) == protocol.ReachSelf, b.dir.Reach(x) == protocol.ReachOff:
		return b.dir.OutOfReach(x)
	case b.dir.Inbound(x) != protocol.InboundAccept:
		return protocol.Errorf(protocol.Refused, "the inbound policy of %s is %s, which keeps peers' tasks from it too", x.Name, b.dir.Inbound(x)).
			AdviseFor(advice.AcceptInbound, x.Name)
	}
	return nil
}
