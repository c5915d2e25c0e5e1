package mail

import (
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
)

// Notices sends and withdraws what relay itself has to say.
type Notices struct{ mail *Mail }

// Notice names a text that relay itself has sent.
type Notice struct {
	ID    envelope.ID
	Index int
}

// Tell sends x a notice from relay itself. It leaves x's depth alone, and joins any that is unread.
func (ns Notices) Tell(x *directory.Session, text string) Notice { return ns.tell(x, text, false) }

// TellQuietly is Tell for news that can wait until x next reads.
func (ns Notices) TellQuietly(x *directory.Session, text string) Notice {
	return ns.tell(x, text, true)
}

func (ns Notices) tell(x *directory.Session, text string, quiet bool) Notice {
	ml := ns.mail
	text = envelope.Prefix(text, ml.settings.MaxMessageBytes)
	row := record.Part{
		From: record.Party{Name: string(envelope.Relay)}, FromKind: envelope.Relay, To: x.Party(), State: envelope.Queued, Quiet: quiet,
		Hop: 1, Prompts: ml.guards.Prompts(x), SentAt: ml.step.Nanos(), ExpiresAt: ml.step.Now().Add(ml.settings.MessageTTL).UnixNano(),
	}
	m := ml.Slot(Pair{To: x.ID})
	if m != nil && m.Free() && !m.PartlyRead() && ml.Fits(m, text) {
		ml.Join(m, row, text)
	} else {
		m = ml.Add(row, text)
	}
	return Notice{m.ID, m.Parts.Last().Index}
}

// Unseen reports whether a notice still waits, and no reader has been given it.
func (ns Notices) Unseen(n Notice) bool {
	m := ns.mail.Get(n.ID)
	return m != nil && m.Part(n.Index) != nil && m.Part(n.Index).State.Pending() && !m.Handed(m.Part(n.Index))
}

// Withdraw cancels a notice that is no longer true, if it is Unseen.
func (ns Notices) Withdraw(n Notice) {
	if ns.Unseen(n) {
		ns.mail.Conclude(ns.mail.Get(n.ID), envelope.Cancelled, func(p *record.Part) bool { return p.Index == n.Index })
	}
}
