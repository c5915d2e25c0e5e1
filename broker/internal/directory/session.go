package directory

import (
	"cmp"

	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// Session is a named mailbox. Its row is replaced on each change, and the Session stays the same.
type Session struct {
	*record.Session

	// readers counts the calls that wait for its mail, and leases the messages that are being read.
	readers, leases int
	activeAt        int64
	// seen is the Serial of the last Look that showed its worktree to exist.
	seen uint64
	// remark is the text that came with an agent's present state. It is not in the row, so it is never stored.
	remark string
	// ringFailed is not stored either, since a new broker rings afresh.
	ringFailed bool
}

// Row returns a copy of the row, to change and Put.
func (x *Session) Row() record.Session { return *x.Session }

// IsAgent reports whether x is an agent. A nil session is a shell that has none yet.
func (x *Session) IsAgent() bool { return x != nil && x.Kind == envelope.Agent }

// LiveAgent reports whether x is an agent whose program runs.
func (x *Session) LiveAgent() bool { return x.IsAgent() && x.Agent.State != protocol.Offline }

// Remote reports whether x stands for an address on another machine. Nobody can call as it.
func (x *Session) Remote() bool { return x.Machine != "" }

// Resident reports whether the name of x's worktree or repository can mean x.
// An isolated session and a one-shot run are meant only by their own names.
func (x *Session) Resident() bool { return x.Listed() && !x.Isolated && !x.Agent.OneShot }

// HasReader reports whether a call is waiting for x's mail.
func (x *Session) HasReader() bool { return x.readers > 0 }

// State returns who is behind the session, and what they are doing.
func (x *Session) State() protocol.SessionState {
	switch {
	case x.Isolated && x.Agent.State == protocol.Offline && x.readers > 0:
		return protocol.Idle // A script, which has no hooks to report a state.
	case x.IsAgent():
		return x.Agent.State
	case x.readers > 0 || x.leases > 0: // A steady reader holds a lease between two waits.
		return protocol.Listening
	}
	return protocol.Away
}

// Live reports whether somebody is behind the session.
func (x *Session) Live() bool { return x.State().Live() }

// ActiveAt returns when the session was last used.
func (x *Session) ActiveAt() int64 { return x.activeAt }

// MarkActive notes a use of the session, unless a later one is known.
func (x *Session) MarkActive(nanos int64) { x.activeAt = max(x.activeAt, nanos) }

// Remark returns what an agent that needs input waits for, or how an idle agent's last reply began. It is for the owner alone.
func (x *Session) Remark() string { return x.remark }

// SetRemark sets the remark, which lasts until the agent's state changes.
func (x *Session) SetRemark(text string) { x.remark = text }

// RingFailed reports whether the last try to ring the agent's present inbox failed.
func (x *Session) RingFailed() bool { return x.ringFailed }

// SetRingFailed records what came of a ring.
func (x *Session) SetRingFailed(failed bool) { x.ringFailed = failed }

// CountReaders adds to the number of calls that wait for x's mail.
func (x *Session) CountReaders(change int) { x.readers += change }

// CountLeases adds to the number of x's messages that are being read.
func (x *Session) CountLeases(change int) { x.leases += change }

// Party returns x as history will remember it.
func (x *Session) Party() record.Party {
	p := record.Party{ID: x.ID, Name: x.Name}
	if !x.Chosen {
		p.Repo = x.Place.RepoName()
	}
	return p
}

// ByID orders sessions from the oldest to the newest.
func ByID(a, b *Session) int { return cmp.Compare(a.ID, b.ID) }
