package deliver

import (
	"fmt"

	"github.com/relay/relay/broker/internal/mail"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/broker/internal/step"
	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// recheck has m's followers looked at, once the current decision is complete.
func (fs *Followers) recheck(m *mail.Message) {
	if fs.stale[m] || !fs.waiting.Has(m) {
		return
	}
	fs.stale[m] = true
	fs.step.Later(step.Askers, func() {
		delete(fs.stale, m)
		for _, w := range fs.waiting.At(m) {
			fs.advance(w)
		}
	})
}

// advance answers a follower, if what it follows allows.
func (fs *Followers) advance(w *follower) {
	f, m := w.Request, w.Key
	part := m.Part(f.Part)
	switch {
	case f.Until == protocol.UntilAnswered && f.question == nil && part.Answer != 0:
		fs.moveToAnswer(w, part)
	case part.State == envelope.Refused:
		w.Fail(Refusal(part))
	case !part.State.Pending() && !part.State.Read():
		// The codes are spelled as the states are.
		w.Fail(protocol.Errorf(protocol.Code(part.State), "%s ended unread", m.ID).About(m.ID))
	case f.question != nil && part.State != envelope.Held:
		w.Answer(fs.handAnswer(w, part), nil)
	case f.Until == protocol.UntilRead && part.State.Read():
		w.Answer(fs.views.Header(w.Place, m.Parts, m.Parts.Only(func(p *record.Part) bool { return p.State.Read() })), nil)
	}
}

func (fs *Followers) moveToAnswer(w *follower, question *record.Part) {
	answer := fs.mail.Get(question.Answer)
	if answer == nil || answer.Part(question.AnswerPart) == nil {
		w.Fail(protocol.Errorf(protocol.UnknownMessage, "the answer %s has left the history", question.Answer))
		return
	}
	fs.mail.Unpin(w.Key)
	fs.mail.Pin(answer)
	fs.waiting.Move(w, answer)
	w.Request.question, w.Request.Part = question, question.AnswerPart
	w.BlockOn(nil)
	fs.advance(w)
}

// handAnswer returns a follower's answer, under a lease if that is a message of its own.
func (fs *Followers) handAnswer(w *follower, part *record.Part) envelope.Message {
	m := w.Key
	at, _ := m.Parts.Find(part.Index)
	answer, shared := w.Request.question.AnswerIn(m.Parts[at])
	own := record.Message{answer}
	if shared || len(m.Parts) > 1 {
		// The asker gets only its answer, with a mark that acknowledges nothing: the rest is still unread.
		v := fs.views.Inspected(w.Place, m.Parts, own)
		v.Answers, v.Appends = nil, 0
		return v
	}
	if m.Free() {
		fs.readers.lease(w.Caller, w.Request.Renew, own)
	}
	return fs.views.Inspected(w.Place, m.Parts, own)
}

// Refusal returns the error for a part that was accepted here, and then refused by its recipient's machine.
func Refusal(p *record.Part) *protocol.Error {
	_, machine := protocol.SplitAddress(p.To.Name)
	return protocol.Errorf(p.Reason, "%s to %s was refused by %s", p.ID, p.To.Name, machine).About(p.ID).Advise(advice.CheckRemoteLog)
}

// GiveUp tells the asker of some questions in m not to count on an answer.
// The code is Unanswered if the agent went idle, and Gone if it exited.
func (fs *Followers) GiveUp(m *mail.Message, questions record.Message, code protocol.Code) {
	first := m.First()
	fs.mail.Update(m, func(p *record.Part) bool {
		_, meant := questions.Find(p.Index)
		settled := meant && p.Owed && p.State.Read() // An unread one is owed by the next agent there.
		p.Owed = p.Owed && !settled
		return settled
	})
	asker := fs.dir.Get(first.From.ID)
	if asker == nil {
		return
	}
	name := fs.dir.NameOf(asker.Place, first.To)
	e := fs.noAnswer(code, name, questions.Last())

	untold := false
	for _, q := range questions {
		fs.GivenUp.Raise(Unanswered{q.Part, code})
		untold = untold || q.State.Read() && !fs.AskerWaits(m, q.Part)
		for _, w := range fs.waiting.At(m) {
			if asks(w, q.Part) {
				w.Fail(e)
			}
		}
	}
	// One reply may well cover all the questions of a message, so after one there is no notice.
	answered := m.Parts.Any(func(p *record.Part) bool { return p.Question && p.Answer != 0 })
	if untold && !answered && !asker.Remote() {
		fs.mail.Notices.Tell(asker, e.Message+".")
	}
}

// noAnswer says why the session called name has not answered a question.
func (fs *Followers) noAnswer(code protocol.Code, name string, question *record.Part) *protocol.Error {
	e := protocol.Errorf(code, "%s read %s and went idle without answering", name, question.ID)
	if code == protocol.Gone {
		e = protocol.Errorf(code, "%s exited without answering %s", name, question.ID)
	}
	e.ID, e.Hint = question.ID, "if it answers later, the answer arrives as an ordinary message"
	switch instead := question.Instead; {
	case instead.Stopped != "":
		e.Message += fmt.Sprintf("; it did write to you, but a limit stopped that (%s, %s)", instead.ID, instead.Stopped)
		if fs.mail.IsKept(instead.ID) {
			e.Message += ", and it waits for the user's approval"
			e.Logged, e.Advice = instead.ID, advice.AwaitApproval
		}
	case instead.ID != 0:
		e.Message += fmt.Sprintf("; it wrote you %s without marking that as the answer, and the question stays open", instead.ID)
		e.Advice = advice.ReadInstead
	}
	return e
}
