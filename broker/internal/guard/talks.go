package guard

import (
	"cmp"

	"github.com/relay/relay/broker/internal/directory"
	"github.com/relay/relay/broker/internal/index"
	"github.com/relay/relay/broker/internal/record"
	"github.com/relay/relay/protocol"
	"github.com/relay/relay/protocol/advice"
)

// maxTalks bounds the conversations that one row remembers. The allowance still ends one that is forgotten.
const maxTalks = 16

// prompts counts what refills x's allowance.
func (g *Guards) prompts(x *directory.Session) int {
	if !x.Agent.Hooks {
		return g.Prompts(x) + x.Agent.Starts
	}
	return g.Prompts(x)
}

// inOrder returns two agents with the one first whose row has their talk.
func inOrder(a, b *directory.Session) (first, second *directory.Session) {
	if a.ID < b.ID {
		return a, b
	}
	return b, a
}

// Talk returns what two agents have traded since either had a prompt.
func (g *Guards) Talk(a, b *directory.Session) record.Talk {
	a, b = inOrder(a, b)
	fresh := record.Talk{Peer: b.ID, Prompts: g.prompts(a) + g.prompts(b)}
	return cmp.Or(index.First(g.row(a).Talks, func(t record.Talk) bool { return t.Peer == fresh.Peer && t.Prompts == fresh.Prompts }), fresh)
}

// PutTalk stores a Talk of two agents that has changed.
func (g *Guards) PutTalk(a, b *directory.Session, talk record.Talk) {
	if talk == g.Talk(a, b) {
		return
	}
	a, _ = inOrder(a, b)
	row := g.row(a)
	others := index.Filter(row.Talks, func(t record.Talk) bool { return t.Peer != talk.Peer })
	row.Talks = append(others[max(0, len(others)+1-maxTalks):], talk)
	g.put(a, row)
}

// CheckRound refuses to let one agent ask another back, once the two have had their rounds.
func (g *Guards) CheckRound(from, to *directory.Session) error {
	if g.Talk(from, to).Rounds < g.settings.MaxRounds {
		return nil
	}
	return protocol.Errorf(protocol.RoundLimit, "%s and %s have asked each other back %d times since their user last spoke", from.Name, to.Name, g.settings.MaxRounds).
		Advise(advice.StopRounds)
}
