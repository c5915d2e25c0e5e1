package sim

import (
	"slices"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// This file has all that the model knows of hops and of the allowance.

const depthReset = 10 * time.Minute

// guards are a session's.
type guards struct {
	// depth is the one that the owner was last shown.
	depth int
	// possible has each depth that the rules allow, where the model cannot tell which applies. None means 0.
	possible       []standing
	spent, prompts int
	// cutShort is set if its last delivery left more.
	cutShort bool
}

// A standing is a depth, and when a delivery set it.
type standing struct {
	depth int
	since time.Time
}

// hops are a text's.
type hops struct {
	// ways are those in which it may have passed. Its hop is between hop and mostHop, which are nearly always equal.
	ways         []way
	hop, mostHop int
	// stopped is the limit that stopped the question which this answer also asked.
	stopped protocol.Code
	// Reading it may set the reader's depth, or leave that alone. Where both are set, either is right.
	sets, leaves bool
	// prompts is how many its recipient had had when it arrived.
	prompts int
}

func (g *guards) prompted() { *g = guards{prompts: g.prompts + 1} }

func (x *session) startedAfresh() {
	if !x.hooks {
		x.spent = 0
	}
}

func (x *session) outOfAllowance() bool { return x.agent && x.spent >= allowance }

func (x *session) spend() {
	if x.agent {
		x.spent++
	}
}

// free reports whether a text is an answer that no guard applies to.
func (t *text) free() bool { return t.isAnswer() && !t.question }

func (t *text) costs() bool { return !t.free() && (!t.question || t.to.agent || t.remote()) }

// A way is one way in which the rules may count a send.
type way struct {
	hop int
	// asksBack is set if it counts as a round, and stopped if the hop limit applies.
	asksBack, stopped bool
}

// ways returns each way in which a send may count. There are several where the model cannot tell which question
// its sender is working on, or whether a remote session is known to be an agent. parent is set for a first reply.
func (m *model) ways(c *command, parent *text) (ways []way) {
	t, depths := c.text, []int{c.depth}
	if parent != nil {
		least, most := 0, 0
		for _, p := range m.message(c.by, c.id) {
			if p.ended == "" && !p.held && p.prompts == c.by.prompts {
				least, most = max(least, p.hop), max(most, p.mostHop)
			}
		}
		for depths = nil; least <= most; least++ {
			depths = append(depths, least)
		}
	}
	if t.question && t.from.agent && t.to.agent {
		asked := slices.ContainsFunc(m.texts, func(q *text) bool { return q.from == t.to && q.to == t.from && q.question && q.shown })
		if asked || t.isAnswer() {
			ways = append(ways, way{hop: max(c.depth, 1), asksBack: true})
		}
		if t.isAnswer() {
			return ways
		}
		if parent != nil && parent.isAnswer() {
			depths = []int{c.depth}
		}
	}
	if c.newChain {
		depths = []int{0}
	}
	for _, depth := range depths {
		ways = append(ways, way{hop: min(depth+1, maxHops), stopped: !t.free() && depth >= maxHops})
	}
	return ways
}

// priceSend returns the guards' causes to refuse a send that got a code.
func (m *model) priceSend(c *command, parent *text, code protocol.Code) reasons {
	t, ways := c.text, m.ways(c, parent)
	t.ways = filter(ways, func(w way) bool { return !w.stopped })
	return reasons{
		protocol.HopLimit:       t.ways == nil || code == protocol.HopLimit && len(t.ways) < len(ways),
		protocol.AllowanceSpent: t.costs() && c.by.outOfAllowance(),
		protocol.RateLimited:    !t.isAnswer() && c.by.outOfTokens(m.now, code),
	}
}

// stopsQuestion reports whether a refusal is only of the question that an answer also asks. The answer then goes alone.
func (m *model) stopsQuestion(c *command, parent *text, code protocol.Code) bool {
	t := c.text
	if !t.isAnswer() || code != protocol.HopLimit && code != protocol.AllowanceSpent {
		return false
	}
	m.saw("answer went without its question")
	t.question, t.stopped, c.until = false, code, ""
	t.ways = m.ways(c, parent)
	return true
}

// chargeSend takes what an accepted send costs. The receipt of a stopped question has no hop.
func (m *model) chargeSend(c *command, r protocol.Receipt) {
	t := c.text
	ways := filter(t.ways, func(w way) bool {
		return r.Hop == w.hop || r.Appended && r.Hop > w.hop || t.stopped != "" || t.noReceipt
	})
	m.require(ways != nil && r.Hop <= maxHops, "%s has hop %d, and should count as one of %v", t, r.Hop, t.ways)
	t.hop = maxHops
	for _, w := range ways {
		t.hop, t.mostHop = min(t.hop, w.hop), max(t.mostHop, w.hop)
	}
	if t.costs() {
		c.by.spend()
	}
	if !t.isAnswer() {
		c.by.takeToken(m.now)
	}
	if t.question {
		t.sets = slices.ContainsFunc(ways, func(w way) bool { return !w.asksBack })
		t.leaves = slices.ContainsFunc(ways, func(w way) bool { return w.asksBack })
		m.sawIf(!t.sets, "asked back")
		return
	}
	// A statement to somebody with an open question is progress. A question that was given up, or followed by other mail, may count as closed.
	back := filter(m.texts, func(q *text) bool { return q.from == t.to && q.to == t.from })
	open := filter(back, func(q *text) bool { return q.question && q.ended == "" && (q.reply == nil || q.remote()) })
	certain := open != nil && open[len(open)-1] == back[len(back)-1] && !t.remote() && m.askerWaits(back[len(back)-1])
	t.sets, t.leaves = !t.isAnswer() && !certain, t.isAnswer() || open != nil
}

// priceWork returns the guards' causes to refuse a new task or a helper.
func (m *model) priceWork(x *session, code protocol.Code) reasons {
	return reasons{protocol.HopLimit: x.depth >= maxHops, protocol.AllowanceSpent: x.outOfAllowance(), protocol.RateLimited: x.outOfTokens(m.now, code)}
}

// chargeWork returns the hop of a new task, or of a helper's prompt.
func (m *model) chargeWork(x *session) int {
	x.spend()
	x.takeToken(m.now)
	return x.depth + 1
}

// checkHop requires a message to have the highest hop of its texts.
func (m *model) checkHop(shown envelope.Message, texts []*text) {
	least, most := 1, 1
	for _, t := range texts {
		least, most = max(least, t.hop), max(most, t.mostHop)
	}
	m.require(least <= shown.Hop && shown.Hop <= most, "%s has hop %d, and should have %d", shown.ID, shown.Hop, least)
}

// delivered sets x's depth to the highest hop that it was handed. Mail from before a prompt counts as hop 0.
func (m *model) delivered(x *session, texts []*text, more bool) {
	if texts == nil {
		return
	}
	const unchanged = -1
	highest := []int{unchanged}
	for _, t := range filter(texts, func(t *text) bool { return t.sets }) {
		least, most, before := t.hop, t.mostHop, highest
		if t.prompts != x.prompts {
			least, most = 0, 0
		}
		if highest = nil; t.leaves {
			highest = before
		}
		for _, other := range before {
			for hop := least; hop <= most; hop++ {
				highest = append(highest, max(other, hop))
			}
		}
		highest = slices.Compact(slices.Sorted(slices.Values(highest)))
	}
	var possible []standing
	for _, depth := range highest {
		if depth == unchanged {
			possible = append(possible, x.standings()...)
			continue
		}
		possible = append(possible, standing{depth, m.now})
		for _, old := range x.standings() {
			if x.cutShort { // The rest of a delivery belongs to it.
				possible = append(possible, standing{max(depth, old.depth), m.now})
			}
		}
	}
	x.possible, x.cutShort = possible, more || x.cutShort && highest[0] == unchanged
}

// claimed is a delivery at the task's hop, unless the task is x's own.
func (m *model) claimed(x *session, t *task) {
	if t.author != x {
		x.possible = []standing{{t.hop, m.now}}
	}
}

func (g *guards) standings() []standing {
	if g.possible == nil {
		return []standing{{}}
	}
	return g.possible
}

// checkGuards compares each session's depth and allowance with what the owner is shown.
func (m *model) checkGuards(machine string, list []protocol.Session) {
	for _, x := range filter(m.sessions, func(x *session) bool { return x.machine == machine }) {
		rows := filter(list, func(row protocol.Session) bool { return row.Name == x.name })
		m.require(len(rows) == 1, "%s is listed %d times", x.name, len(rows))
		shown := rows[0]
		fitting := filter(x.standings(), func(s standing) bool {
			if !x.hooks && m.now.Sub(s.since) >= depthReset {
				return shown.Depth == 0
			}
			return shown.Depth == s.depth
		})
		m.require(fitting != nil, "%s has depth %d, and should have one of %v", x.name, shown.Depth, x.standings())
		m.require(shown.Spent == x.spent, "%s has spent %d, and should have spent %d", x.name, shown.Spent, x.spent)
		x.depth, x.possible = shown.Depth, slices.Compact(fitting)
	}
}
