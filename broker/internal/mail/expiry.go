package mail

import (
	"cmp"

	"github.com/relay/relay/broker/internal/alert"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
)

// schedule sets m's timer. A message cannot expire under its reader, so a leased one has none.
func (ml *Mail) schedule(m *Message) {
	m.expiry.Stop()
	if !m.Pending() || m.Leased() {
		return
	}
	at := m.ExpiresAt()
	if retry := m.First().RetryAt; retry > ml.step.Nanos() {
		at = min(at, retry)
	}
	if at != record.Never {
		m.expiry = ml.step.At(at, func() { ml.Reoffer(m) })
	}
}

// Reoffer puts a message that nobody is reading on offer again, unless its time is up.
func (ml *Mail) Reoffer(m *Message) {
	if !m.Pending() {
		return
	}
	to := ml.dir.Get(m.First().To.ID)
	if m.ExpiresAt() > ml.step.Nanos() {
		ml.schedule(m)
		ml.Recheck(to)
		return
	}
	if !m.Wakes() && !m.Held() { // What was not worth waking an agent for is not worth calling the person for.
		ml.End(m, envelope.Expired)
		return
	}
	ml.EndAndAlert(m, cmp.Or(ml.Expiring.Ask(m), envelope.Expired), alert.Expired, func(*record.Part) bool { return true })
}

// EndAndAlert is Conclude, and tells the person under which id the history has the text.
func (ml *Mail) EndAndAlert(m *Message, state envelope.State, kind alert.Kind, wanted func(*record.Part) bool) {
	first := m.Parts.Pending().Only(wanted).First().Index
	ml.Conclude(m, state, wanted)
	ml.Separate(m)
	ended := *m.Part(first)
	ended.ID = cmp.Or(ended.MovedTo, ended.ID)
	ml.alerts.Raise(kind, ml.dir.Get(ended.To.ID), &ended)
}

// Sweep closes the questions that were read, and the messages that were stopped, longer than message_ttl ago, so that they can leave memory.
func (ml *Mail) Sweep() {
	for _, m := range ml.messages.Values() {
		if m.Pending() {
			continue
		}
		ml.Update(m, func(p *record.Part) bool {
			stale := p.Live() && ml.step.Since(max(p.DeliveredAt, p.EndedAt)) > ml.settings.MessageTTL
			if stale {
				p.Open, p.Owed, p.Kept = false, false, false
			}
			return stale
		})
	}
}
