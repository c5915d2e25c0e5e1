package remote

import (
	"cmp"
	"slices"
	"strings"

	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/deliver"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// report tells the machine that sent a part of its new state. That it has arrived
// is no news to its sender, and neither is its answer, which travels as mail.
func (ms *Machines) report(c mail.Change) {
	if c.Was == nil && c.Now.State == envelope.Held || c.Was != nil && c.Was.State.Pending() && c.Was.State != c.Now.State {
		ms.queuePartStatus(c.Now, c.Now.State, c.Now.Reason)
	}
}

func (ms *Machines) queuePartStatus(p *record.Part, state envelope.State, reason protocol.Code) {
	for _, o := range p.Origins {
		ms.queueStatus(machineOf(p.From), record.Status{Origin: o, State: state, Reason: reason})
	}
}

func (ms *Machines) queueStatus(machine string, status record.Status) {
	status.At = ms.deps.Step.Nanos()
	ms.outbox.add(record.Item{Machine: machine, Status: &status})
}

// sent returns this machine's message that another machine speaks of, or nil. It has been loaded.
func (ms *Machines) sent(machine string, o record.Origin) *mail.Message {
	m := ms.mail.Get(o.ID)
	if m == nil || m.First().SentAt != o.SentAt || m.First().To.ID == 0 || machineOf(m.First().To) != machine {
		return nil
	}
	return m
}

var outcomes = []envelope.State{envelope.Delivered, envelope.Refused, envelope.Expired, envelope.Cancelled, envelope.Replaced, envelope.Denied, envelope.Failed}

// learn applies what another machine says of a message that was sent to it.
func (ms *Machines) learn(machine string, news record.Status) {
	m := ms.sent(machine, news.Origin)
	if news.State.Read() {
		news.State = envelope.Delivered
	}
	switch {
	case m == nil:
	case news.State == "":
		ms.giveUp(m, news)
	case news.State.Pending():
		ms.mail.Update(m, func(p *record.Part) bool {
			p.HeldThere = news.State == envelope.Held
			return p.State.Pending() && news.Origin.Covers(p)
		})
	case slices.Contains(outcomes, news.State):
		ms.conclude(m, news)
	}
}

// giveUp passes on that an agent has gone idle or exited without answering.
func (ms *Machines) giveUp(m *mail.Message, news record.Status) {
	origin := onQuestion(m, news.Origin)
	meant := func(p *record.Part) bool { return p.Unanswered() && !p.GivenUp && origin.Covers(p) }
	questions := m.Parts.Only(meant)
	if questions == nil || news.Reason != protocol.Gone && news.Reason != protocol.Unanswered {
		return
	}
	ms.mail.Update(m, func(p *record.Part) bool {
		final := meant(p) && p.State.Read() // An unread question may yet be read by the next agent there.
		p.GivenUp = p.GivenUp || final
		return final
	})
	ms.deps.Followers.GiveUp(m, questions, news.Reason)
}

func (ms *Machines) conclude(m *mail.Message, news record.Status) {
	if news.State.Read() {
		ms.correctSeparated(m, news)
	}
	var refused *record.Part
	ms.mail.Update(m, func(p *record.Part) bool {
		mistaken := news.State.Read() && p.MovedTo == 0 && endedHere(p)
		if !news.Origin.Covers(p) || !p.State.Pending() && !mistaken {
			return false
		}
		p.Conclude(news.State, min(max(news.At, p.SentAt), ms.deps.Step.Nanos()))
		if news.State == envelope.Refused {
			p.Reason = cleanReason(news.Reason)
			if !ms.deps.Followers.Followed(m, p) {
				refused = p
			}
		}
		return true
	})
	// A sender that is not waiting for it would never know.
	if from := ms.dir.Get(m.First().From.ID); refused != nil && from != nil {
		ms.mail.Separate(m)
		told := *m.Part(refused.Index)
		told.ID = cmp.Or(told.MovedTo, told.ID)
		ms.mail.Notices.Tell(from, deliver.Refusal(&told).Message+" ("+string(told.Reason)+").")
	}
}

// endedHere reports whether this machine may have ended a part without knowing that it had been read.
func endedHere(p *record.Part) bool {
	return p.State == envelope.Expired || p.State == envelope.Replaced
}

// correctSeparated marks as read those parts of m that were ended here, and given ids of their own, before the news came.
func (ms *Machines) correctSeparated(m *mail.Message, news record.Status) {
	for _, e := range m.Parts.Only(news.Origin.Covers) {
		if separated := ms.mail.Get(e.MovedTo); separated != nil && endedHere(separated.First()) {
			ms.mail.UpdatePart(separated, 0, func(p *record.Part) { p.Conclude(news.State, ms.deps.Step.Nanos()) })
		}
	}
}

// cleanReason returns a code from another machine if it looks like one.
func cleanReason(code protocol.Code) protocol.Code {
	if code == "" || len(code) > 32 || strings.Trim(string(code), "abcdefghijklmnopqrstuvwxyz_") != "" {
		return protocol.Refused
	}
	return code
}

// Refuse ends the mail in an item that the hub cannot take, as if its recipient's machine had refused it.
func (ms *Machines) Refuse(machine string, item *record.Item, code protocol.Code) {
	if item.Mail != nil {
		ms.learn(machine, record.Status{Origin: item.Mail.Origin, State: envelope.Refused, Reason: code, At: ms.deps.Step.Nanos()})
	}
}
