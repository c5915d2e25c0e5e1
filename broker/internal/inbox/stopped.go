package inbox

import (
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
)

// Approve delivers a stopped message's text as the start of a chain, once
// however often it is asked, and passes on the id of that. It implements inspect.Keeper.
func (in *Inbox) Approve(m *mail.Message, done func(envelope.ID, error)) {
	if id := m.First().ApprovedAs; id != 0 {
		done(id, nil)
		return
	}
	in.deps.Mail.Pin(m)
	in.deps.Sender.Approve(m.Parts[0], func(id envelope.ID, err error) {
		if err == nil {
			in.deps.Mail.UpdatePart(m, m.First().Index, func(p *record.Part) { p.Kept, p.ApprovedAs = false, id })
		}
		in.deps.Mail.Unpin(m)
		done(id, err)
	})
}

// Drop takes a stopped message out of the inbox. The history keeps its text. It implements inspect.Keeper.
func (in *Inbox) Drop(m *mail.Message) {
	if !m.First().Kept {
		return
	}
	in.deps.Mail.UpdatePart(m, m.First().Index, func(p *record.Part) { p.Kept = false })
	if m.First().Question {
		in.tellSender(m, "Your question %s, which a limit had stopped, was not approved. No answer will come.")
	}
}

// dropResent drops a stopped message whose sender has got the same through since, as it may after a prompt.
func (in *Inbox) dropResent(c mail.Change) {
	if c.Was != nil || !c.Now.State.Pending() {
		return
	}
	for _, kept := range in.deps.Mail.Kept(c.Now.From.ID) {
		same := kept.Pair() == c.Message.Pair() && kept.First().Question == c.Now.Question
		if same && kept.Parts[0].Text == c.Message.Parts[len(c.Message.Parts)-1].Text {
			in.deps.Mail.UpdatePart(kept, kept.First().Index, func(p *record.Part) { p.Kept, p.ApprovedAs = false, c.Now.ID })
		}
	}
}
