package state

import (
	"fmt"
	"time"

	"github.com/relay/relay/broker/internal/format1/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/identity"
)

// NoticeKind is a reason to get the person's attention.
type NoticeKind string

// The reasons.
const (
	NoticeHeld           NoticeKind = "held"
	NoticeExpired        NoticeKind = "expired"
	NoticeFailed         NoticeKind = "failed"
	NoticeChainStopped   NoticeKind = "chain_stopped"
	NoticeAllowanceSpent NoticeKind = "allowance_spent"
	NoticeNeedsInput     NoticeKind = "needs_input"
	NoticeGateUnmet      NoticeKind = "gate_unmet"
)

// Notice is what notify_command reads. It has no text that a sender wrote.
type Notice struct {
	Event   NoticeKind  `json:"event"`
	Summary string      `json:"summary"`
	Session string      `json:"session"`
	At      time.Time   `json:"at"`
	ID      envelope.ID `json:"id,omitzero"`
	From    string      `json:"from,omitzero"`
	To      string      `json:"to,omitzero"`
}

// notice tells the person about x, and about m unless that is nil.
func (s *State) notice(kind NoticeKind, x *session, m *record.Message) {
	if s.settings.NotifyCommand == "" || x == nil {
		return
	}
	n := Notice{Event: kind, Session: s.addressOf(identity.Place{}, x), At: s.now.UTC()}
	if m != nil {
		n.ID, n.From, n.To = m.ID, s.nameOf(identity.Place{}, m.From), s.nameOf(identity.Place{}, m.To)
	}
	switch kind {
	case NoticeHeld:
		n.Summary = fmt.Sprintf("%s from %s to %s waits for approval", n.ID, n.From, n.To)
		if s.requestedBy(m) != nil {
			n.Summary = fmt.Sprintf("%s asks to start the helper %s: see relayctl show %s", n.From, n.To, n.ID)
		}
	case NoticeExpired, NoticeFailed:
		n.Summary = fmt.Sprintf("%s from %s to %s %s", n.ID, n.From, n.To, kind)
	case NoticeChainStopped:
		n.Summary = fmt.Sprintf("a chain stopped at %s: see relayctl trace %s", n.Session, n.ID)
	case NoticeAllowanceSpent:
		n.Summary = n.Session + " has spent its allowance"
	case NoticeGateUnmet:
		n.Summary = fmt.Sprintf("%s is idle, though the gate has sent it back to work %d times", n.Session, maxSendbacks)
	case NoticeNeedsInput:
		n.Summary = n.Session + " needs input"
	}
	s.out.Notices = append(s.out.Notices, n)
}
