package sim

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// This file has what the model knows of relay's notices about tasks.

// A topic is the words by which a notice is recognised. They come early, since a notice is cut to maxBytes.
type topic string

const (
	isReady, isAssigned      topic = " is ready", ", which "
	isInReview, isSentBack   topic = " is in_", " is sent"
	isCompleted              topic = " is compl"
	hasFinished, hasReleased topic = " has finished", " has released"
	hasTaken, hasEdited      topic = " has taken", " has edited"
	hasRemoved, hasGone      topic = " has removed", " has gone, an"
)

var (
	topics = []topic{isReady, isAssigned, isInReview, isSentBack, isCompleted, hasFinished, hasReleased, hasTaken, hasEdited, hasRemoved}
	taskID = regexp.MustCompile(`^Task (t\d+)`)
)

// news is what a notice says.
type news struct {
	topic topic
	about *task
	// quiet is set if it wakes nobody, and so holds up no wait.
	quiet bool
}

// A telling is news that the rules owe a session in this step.
type telling struct {
	to *session
	news
}

// tell notes that x is to hear of what another has done. A policy that keeps peers' text out keeps this out too.
func (m *model) tell(x, by *session, n news) {
	if x != nil && x != by && !x.holdsOrRefuses() {
		m.tellings = append(m.tellings, telling{x, n})
	}
}

// tellOfEnd tells the author that a task is no longer open. Only the end of its last one wakes it.
func (m *model) tellOfEnd(t *task, by *session, topic topic) {
	othersOpen := m.findTask(t.author, func(other *task) bool { return other.author == t.author && other.open() }) != nil
	m.tell(t.author, by, news{topic, t, othersOpen})
}

// checkNotices requires this step's notices about tasks to be exactly those that are owed, and offers that the rules allow.
func (m *model) checkNotices() {
	for _, c := range m.commands {
		c.by.maySeek = c.by.maySeek || c.claims && c.waiting
	}
	for _, n := range m.newNotices {
		says := func(topic topic) bool { return strings.Contains(n.opening, string(topic)) }
		i := slices.IndexFunc(m.tellings, func(owed telling) bool { return owed.to == n.to && says(owed.topic) })
		switch {
		case i >= 0:
			n.news = m.tellings[i].news
			m.tellings = slices.Delete(m.tellings, i, i+1)
			m.sawIf(n.quiet, "quiet notice")
		case says(isReady), says(isAssigned):
			m.checkOffer(n)
		default:
			m.require(!slices.ContainsFunc(topics, says), "%s is told %q without cause", n.to.name, n.opening)
		}
	}
	for _, owed := range m.tellings {
		m.require(false, "%s is not told %q of %s", owed.to.name, owed.topic, owed.about.id)
	}
	m.newNotices = nil
	m.checkNobodyIsForgotten()
}

// An agent has a task to itself for offerLife, and is left alone once it has ignored maxIgnored.
const offerLife, maxIgnored = time.Minute, 3

// seeker is what decides whether a session is woken for a task.
type seeker struct {
	// seeks is set if its last claim found nothing, and maySeek also if one has waited since.
	seeks, maySeek bool
	// offers counts those since it last got a task, and offeredAt is when the latest was.
	offers    int
	offeredAt time.Time
}

// checkNobodyIsForgotten requires that no agent is left idle beside a task of which it should have been told.
func (m *model) checkNobodyIsForgotten() {
	for _, x := range m.sessions {
		idle := x.hooks && x.state == protocol.Idle && !x.readInTurn && !x.judged && !x.sentBack && !x.barred()
		if !idle || x.offers >= maxIgnored || m.now.Sub(x.offeredAt) < offerLife {
			continue
		}
		for _, t := range filter(m.taskList(x), func(t *task) bool { return t.readyFor(x) && !slices.Contains(t.woken, x) }) {
			m.require(t.assignee == nil && (!x.seeks || m.now.Sub(t.offeredAt) < offerLife), "%s is idle, and is not told of %s", x.name, t.id)
		}
	}
}

// checkOffer requires that a session which is woken for a task can claim it, wants it, and has not been woken for it before.
func (m *model) checkOffer(n *text) {
	x, t := n.to, m.task(n.to, must(protocol.ParseTaskID(taskID.FindStringSubmatch(n.opening)[1])))
	m.require(t != nil && t.readyFor(x), "%s is told %q, and cannot claim that", x.name, n.opening)
	m.require(t.assignee == x || x.agent && x.maySeek, "%s is woken for %s, and has not looked for work", x.name, t.id)
	m.require(!slices.Contains(t.woken, x), "%s is woken for %s again", x.name, t.id)
	m.sawIf(t.assignee == x, "assignee woken")
	m.sawIf(t.assignee == nil, "task offered")
	m.sawIf(t.assignee == nil && t.woken != nil, "task offered to the next")
	x.offers, x.offeredAt, t.offeredAt = x.offers+1, m.now, m.now
	t.woken, n.news = append(t.woken, x), news{topic: isReady, about: t}
}

// asksForWork reports whether a notice asks for something to be done about a task.
func (n news) asksForWork() bool {
	return n.topic == isReady || n.topic == isInReview || n.topic == isSentBack
}

// outdateNotices notes that t has left a state. The notices that asked for that are withdrawn.
func (m *model) outdateNotices(t *task) {
	for _, n := range filter(m.pending(), func(n *text) bool { return n.about == t && n.asksForWork() && n.withdrawals == nil }) {
		m.withdraw(n, true)
	}
}

// withdraw lets a notice end unread. If that is due it has to, unless a reader has it, or the broker that sent it has restarted.
func (m *model) withdraw(n *text, due bool) {
	n.withdrawals = []envelope.State{envelope.Cancelled}
	if due && !n.leased() && !n.outlivedBroker {
		m.saw("notice withdrawn")
		m.deferred = append(m.deferred, func() { m.require(!n.pending(), "%s is out of date, and is still there", n) })
	}
}

// outdateOffers withdraws the offers of tasks that their recipients cannot claim. Those to an agent that is gone may end too.
func (m *model) outdateOffers(gone *session) {
	for _, n := range filter(m.pending(), func(n *text) bool { return n.topic == isReady && (n.to == gone || !n.about.readyFor(n.to)) }) {
		m.withdraw(n, n.withdrawals == nil && !n.about.readyFor(n.to))
	}
}
