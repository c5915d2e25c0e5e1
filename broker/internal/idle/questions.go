package idle

import (
	"slices"

	"github.com/relay/relay/broker/internal/call"
	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/mail/send"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// question names a part of a message.
type question struct {
	id    envelope.ID
	index int
}

// markNeglected notes the questions that x has had and not answered.
func (t *Turns) markNeglected(x *directory.Session) {
	turn := t.turn(x)
	turn.neglected = nil
	for _, m := range t.deps.Mail.Owed(x) {
		for _, e := range m.Parts.Only(m.Handed) {
			if e.Owed {
				turn.neglected = append(turn.neglected, question{m.ID, e.Index})
			}
		}
	}
}

// endUnanswered deals with the questions that an idle agent has read and not answered.
func (t *Turns) endUnanswered(x *directory.Session) {
	turn := t.turns[x]
	if turn == nil || len(turn.neglected) == 0 || x.Agent.State != protocol.Idle || turn.gate != nil {
		return
	}
	for _, m := range t.deps.Mail.Owed(x) {
		var left record.Message
		for _, e := range m.Parts {
			q := question{m.ID, e.Index}
			if !e.Owed || !e.State.Read() || !slices.Contains(turn.neglected, q) {
				continue
			}
			turn.neglected = index.Without(turn.neglected, q)
			askedBack := t.deps.Mail.Asking(m.Pair().Back()) && !t.deps.Followers.AskerWaits(m, e.Part)
			if !askedBack {
				left = append(left, e)
			}
		}
		switch {
		case left == nil:
		case turn.reply != "" && t.Parent.Ask(x) == m.Pair().From:
			for i := range left { // A reply answers one question.
				t.answerFor(x, m, left[i:i+1], turn.reply)
			}
		default:
			t.deps.Followers.GiveUp(m, left, protocol.Unanswered)
		}
	}
}

// answerFor sends an agent's last words as the answer to a question from its parent.
func (t *Turns) answerFor(x *directory.Session, m *mail.Message, questions record.Message, reply string) {
	asker := t.deps.Directory.Get(m.First().From.ID)
	if asker == nil {
		t.deps.Followers.GiveUp(m, questions, protocol.Unanswered)
		return
	}
	answer := &send.Send{
		Caller: call.As(call.Internal(), x), To: asker, Parent: m,
		Request: protocol.SendRequest{ReplyTo: m.ID, Text: reply, IfPending: protocol.Append},
	}
	t.deps.Sender.Submit(answer, nil, func(err error) {
		if err != nil {
			t.deps.Followers.GiveUp(m, questions, protocol.Unanswered)
		}
	})
}

// exited releases those who wait for an answer from x.
func (t *Turns) exited(x *directory.Session) {
	t.reset(x)
	for _, m := range t.deps.Mail.Owed(x) {
		t.deps.Followers.GiveUp(m, m.Parts.Only(func(p *record.Part) bool { return p.Owed }), protocol.Gone)
	}
}
