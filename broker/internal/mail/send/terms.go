package send

import (
	"github.com/relay/relay/broker/internal/guard"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/ratelimit"
)

// terms are how the rules apply to a send at the moment that it is decided.
type terms struct {
	ratelimit.Terms
	guard.Position
	// target is the part that the send is a reply to, and first is set if that has had no reply yet.
	target *record.Part
	first  bool
	// asksBack is set if it is a question that counts as a round, and not as a hop.
	asksBack bool
}

// answers reports whether the send is the first reply to a question.
func (t terms) answers() bool { return t.first && t.target.Question }

// asks reports whether p is a question, and still is.
func (p *Send) asks() bool { return p.Request.Ask && p.stopped == nil }

// attended reports whether the person here has written or approved p.
func (p *Send) attended() bool { return p.Approved || p.Session.IsPerson() && !p.Session.Remote() }

func (p *Send) betweenAgents() bool { return p.Session.IsAgent() && p.To.IsAgent() }

func (s *Sender) termsOf(p *Send) terms {
	t := terms{Position: p.Position}
	if p.Parent != nil {
		t.target = p.Parent.ReplyTarget()
		if p.Forwarded != nil {
			t.target = p.Forwarded.ReplyPart
		}
		t.first = t.target.Answer == 0
	}
	if t.first && !p.Request.NewChain {
		t.Position = s.positionAfter(p)
	}
	kind := ratelimit.Message{Asks: p.asks(), Answers: t.answers(), ToPerson: p.To.IsPerson(), Attended: p.attended()}
	switch {
	case p.Forwarded != nil:
		t.Depth, kind.Progress = p.Position.Depth, p.Forwarded.Progress
		if t.asksBack = p.asks() && p.Forwarded.Progress; t.asksBack {
			t.Depth++ // It has taken no step from its sender's depth.
		}
	case p.asks() && p.betweenAgents():
		s.placeQuestion(p, &t)
	case p.To != nil:
		kind.Progress = s.mail.Asking(p.pair().Back())
	}
	kind.AsksBack = t.asksBack
	t.Terms = kind.Terms(t.Depth, s.settings.MaxHops)
	if p.Session.IsPerson() {
		t.Weight = 0 // Like a prompt, it leaves its reader at the start of a chain.
	}
	return t
}

// positionAfter returns where a first reply starts from: the hop of its parent, unless a person has prompted since.
func (s *Sender) positionAfter(p *Send) guard.Position {
	position, prompts := guard.Position{Cause: p.Parent.ID, Chain: p.Parent.First().Root()}, s.guards.Prompts(p.Session)
	for _, e := range p.Parent.Parts.Only((*record.Part).Received) {
		if e.Prompts == prompts {
			position.Depth = max(position.Depth, e.Hop)
		}
	}
	return position
}

// placeQuestion applies the rule for one agent's question to another. It asks back if it is
// an answer too, or if the other's question is what the sender is working on.
func (s *Sender) placeQuestion(p *Send, t *terms) {
	t.asksBack = t.answers() || p.Position.Asker == p.To.ID
	if t.asksBack || t.first && len(t.target.Answers) > 0 {
		t.Depth = p.Position.Depth // Neither a question nor an answer of the other's has moved it on.
	}
	// A later round goes on from the last answer, so that one trace has the whole conversation.
	talk := s.guards.Talk(p.Session, p.To)
	if !t.first && talk.Last != 0 && (t.Chain == 0 || t.Chain == talk.Chain) {
		t.Cause, t.Chain = talk.Last, talk.Chain
	}
}

// noteTalk counts an accepted part toward its two agents' conversation.
func (s *Sender) noteTalk(p *Send, t terms, part *record.Part) {
	if !p.betweenAgents() {
		return
	}
	talk := s.guards.Talk(p.Session, p.To)
	switch {
	case p.Approved:
		talk = record.Talk{Peer: talk.Peer, Prompts: talk.Prompts}
	case t.asksBack:
		talk.Rounds++
	}
	if t.answers() {
		talk.Last, talk.Chain = part.ID, part.Root()
	}
	s.guards.PutTalk(p.Session, p.To, talk)
}

// noteInstead marks the questions that p's sender owes its recipient, whose asker may have to be told of p.
func (s *Sender) noteInstead(p *Send, instead record.Instead) {
	for _, m := range s.mail.Owed(p.Session) {
		if m.Pair() != p.pair().Back() {
			continue
		}
		s.mail.Update(m, func(question *record.Part) bool {
			changes := question.Owed && m.Handed(question) && question.Instead != instead
			question.Instead = instead
			return changes
		})
	}
}
