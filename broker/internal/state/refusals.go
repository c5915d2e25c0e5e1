package state

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/ratelimit"
)

const (
	// refusalRun is the longest pause within which a refusal counts as a repeat.
	refusalRun = 10 * time.Minute
	// A sender has at most this many rows within a run, and fewer for addresses that meant no session.
	refusalRows, refusedAddresses = 200, 16
)

type refusalKey struct {
	to   record.SessionID
	code protocol.Code
	// chain keeps the last words of each stopped chain.
	chain envelope.ID
	// content is a digest of the text, and of the address if that meant no session. It is zero for
	// the one row that counts the refusals for which there is no room.
	content [sha256.Size]byte
}

// logRefusal puts a refused send into history, with its text. A repeat of the
// same text only raises a count, so that a runaway cannot push history out.
func (s *State) logRefusal(p *sending, e *protocol.Error) {
	if e.Code.Class() != protocol.ClassRule && !slices.Contains([]protocol.Code{protocol.UnknownSession, protocol.Ambiguous, protocol.TooLarge, protocol.Timeout}, e.Code) {
		return
	}
	t := terms{link: p.origin}
	t.hop, _ = ratelimit.Next(t.depth, s.settings.MaxHops)
	if p.to != nil {
		t, _ = s.termsOf(p) // It has just been through this without an error.
	}
	from, row := p.session, s.draft(p, t)
	key := refusalKey{to: row.To.ID, code: e.Code}
	if e.Code == protocol.HopLimit {
		key.chain = row.Chain
	}
	own, room, content := key, refusalRows, p.req.Text
	if p.to == nil {
		room, content = refusedAddresses, p.req.To+"\x00"+content
	}
	own.content = sha256.Sum256([]byte(content))
	if from.refusals[own] != nil || len(from.refusals) < room {
		key = own
	}
	if last := from.refusals[key]; last != nil && s.recurs(last) {
		row = *last
		row.Repeats, row.EndedAt = row.Repeats+1, s.now.UnixNano()
		from.refusals[key] = s.putMessage(row)
		if key == own {
			e.Logged = row.ID
		}
		return
	}
	if p.to == nil {
		row.To.Name = p.req.To
	}
	row.State, row.Reason, row.Bytes = envelope.Refused, e.Code, len(p.req.Text)
	row.Open, row.Owed, row.ExpiresAt, row.EndedAt = false, false, 0, row.SentAt
	if from.refusals == nil {
		from.refusals = map[refusalKey]*record.Message{}
	}
	from.refusals[key] = s.putMessage(row)
	s.putText(row.ID, p.req.Text)
	e.Logged = row.ID
	// The person hears once of each stopped chain or spent allowance, however the text changes.
	for other, last := range from.refusals {
		if other != key && other.to == key.to && other.code == key.code && other.chain == key.chain && s.recurs(last) {
			return
		}
	}
	switch e.Code {
	case protocol.HopLimit:
		s.notice(NoticeChainStopped, from, &row)
	case protocol.AllowanceSpent:
		s.notice(NoticeAllowanceSpent, from, &row)
	default:
	}
}

func (s *State) recurs(last *record.Message) bool {
	return s.now.UnixNano()-last.EndedAt < int64(refusalRun)
}
