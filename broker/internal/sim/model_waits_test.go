package sim

import (
	"slices"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

func (c *command) awaits() bool { return c.waiting && c.until != "" && c.text.senderID != 0 }

// parked reports whether c is a send that has been neither accepted nor refused.
func (c *command) parked() bool { return c.waiting && c.text != nil && c.text.senderID == 0 }

func (m *model) askerWaits(question *text) bool {
	return slices.ContainsFunc(m.commands, func(c *command) bool { return c.awaits() && c.until == protocol.UntilAnswered && c.text == question })
}

func (m *model) hasReader(x *session) bool {
	return slices.ContainsFunc(m.commands, func(c *command) bool { return c.by == x && c.waiting && c.blocks })
}

func (m *model) awaitReplied(c *command, code protocol.Code, answer []byte) {
	t := c.text
	switch {
	case code == protocol.Gone:
		m.require(t.to.exits > 0 && (t.remote() || t.to.state == protocol.Offline), "%s was told that %s has gone", c.name, t.to.name)
	case code == protocol.Unanswered:
		m.require(t.to.hooks && t.read && (t.remote() || t.reply == nil && t.to.state == protocol.Idle), "%s was told that %s went idle", c.name, t.to.name)
	case code != "":
		m.deferred = append(m.deferred, func() {
			ended := func(t *text) bool {
				return t != nil && (string(t.ended) == string(code) || t.remote() && m.mayEnd(t, envelope.State(code)))
			}
			refusal := t.remote() && t.readerID == 0 && slices.Contains(remoteRefusals, code)
			m.require(ended(t) || ended(t.reply) || refusal, "%s got %s without cause", c.name, code)
		})
	case c.until == protocol.UntilRead:
		m.saw("await saw it read")
		m.deferred = append(m.deferred, func() { m.require(t.read, "%s was told that %s is read", c.name, t) })
	default:
		m.collected(c, result[envelope.Message](answer))
	}
}

// remoteRefusals are the codes with which another machine may refuse a text that this one has accepted.
var remoteRefusals = []protocol.Code{protocol.Refused, protocol.InFlight, protocol.RateLimited, protocol.TooLarge}

// collected takes the answer that an asker was given.
func (m *model) collected(c *command, shown envelope.Message) {
	t, got := c.text, m.identify(c.by, shown)
	m.require(len(got) == 1 && got[0] == t.reply, "%s asked %s, and got %v in place of %v", c.name, t, got, t.reply)
	m.saw("answer collected")
	m.sawIf(t.remote(), "answer collected across machines")
	m.sawIf(t.mark > 0, "answer to a joined question")
	if len(m.message(c.by, shown.ID)) == 1 { // An answer that has joined other text stays unread with it.
		m.hand(c, got, false)
	}
}

func (m *model) waitReplied(c *command, code protocol.Code, answer []byte) {
	x := c.target
	causes := reasons{protocol.SelfMessage: x == c.by, protocol.Forbidden: !c.waited && !c.by.reaches(x)}
	causes[protocol.UnknownSession] = code != "" && c.by.container && !c.by.reaches(x)
	if !m.judge(c, code, causes) {
		return
	}
	m.expire()
	outcome := result[protocol.Rest](answer).Outcome
	if queued := m.queued(x); outcome == protocol.RestIdle {
		m.deferred = append(m.deferred, func() { // The reply to the request that withdrew a notice may come later.
			m.require(!slices.ContainsFunc(queued, func(t *text) bool { return t.withdrawals == nil && !t.quiet }), "%s was told that %s is idle, with mail unread", c.name, x.name)
		})
	}
	m.require(map[protocol.RestOutcome]bool{
		protocol.RestExited:     x.state == protocol.Offline,
		protocol.RestNeedsInput: x.state == protocol.NeedsInput,
		protocol.RestIdle:       x.state != protocol.Busy,
	}[outcome], "%s was told that %s is %s", c.name, x.name, outcome)
}

// queued returns x's unread texts that are neither held nor quiet.
func (m *model) queued(x *session) []*text {
	return filter(m.pending(), func(t *text) bool { return t.to == x && !t.held && !t.quiet })
}

func (m *model) wentIdle(x *session) {
	x.state, x.readInTurn, x.sentBack = protocol.Idle, false, false
	for _, c := range m.commands {
		if c.awaits() && c.target == x && !c.text.remote() {
			c.neglected = c.text.read
		}
	}
}

// sentBack notes that an agent's idle gate has refused, so that it may yet answer.
func (m *model) sentBack(agent string) {
	for _, x := range m.sessions {
		x.sentBack = x.sentBack || x.name == agent
	}
	for _, c := range m.commands {
		c.neglected = c.neglected && c.target.name != agent
	}
}

func (m *model) exited(x *session) {
	x.state = protocol.Offline
	x.exits++
	m.dropClaims(x)
	m.deferred = append(m.deferred, func() {
		for _, c := range filter(m.commands, (*command).awaits) {
			m.require(c.target != x || c.until != protocol.UntilAnswered || c.text.remote() || c.text.reply != nil || c.resumed, "%s waits for an agent that has exited", c.name)
		}
	})
}

// checkWaits requires that nobody waits for what has happened, or in a circle.
func (m *model) checkWaits() {
	for len(m.deferred) > 0 {
		shift(&m.deferred, "check")()
	}
	m.commands = filter(m.commands, func(c *command) bool { return c.waiting || m.leasedTo(c) != nil })
	for _, c := range slices.Backward(m.commands) {
		if !c.waiting {
			continue
		}
		m.require(!m.due(c), "%s still waits, though what it waits for has happened", c.name)
		m.excuseCircle(c)
		m.require(!m.inCircle(c, m.stuck), "%s waits in a circle", c.name)
	}
}

// excuseCircle lets a wait close a circle in which a session has a reader, since that session may go on to end it.
func (m *model) excuseCircle(c *command) {
	unattended := func(c *command) bool { return m.stuck(c) && !m.hasReader(c.by) }
	c.excused = c.excused || m.inCircle(c, m.stuck) && !m.inCircle(c, unattended)
}

func (m *model) inCircle(c *command, counts func(*command) bool) bool {
	return counts(c) && m.distance(c.target, c.by, counts) > 0
}

// due reports whether a command's wait should be over.
func (m *model) due(c *command) bool {
	x, t := c.target, c.text
	switch {
	case c.timeout > 0 && m.now.Sub(c.began) >= 2*c.timeout+grace: // A send may wait for its slot, and then again for its reader.
		return true
	case c.timeout > 0 && m.now.Sub(c.began) >= c.timeout && c.until == "":
		return true
	case c.blocks:
		return m.owed(c.by) != nil
	case c.claims:
		return m.claimIsDue(c)
	case c.rests:
		atRest := !x.hooks || x.state == protocol.Idle && !x.readInTurn && !x.judged
		return x.state == protocol.Offline || x.state == protocol.NeedsInput || atRest && m.queued(x) == nil
	case c.parked() && t.remote():
		return !slices.ContainsFunc(m.texts, func(old *text) bool { return old.from == t.from && old.to == t.to && old.outstanding })
	case c.parked():
		slot := m.inFlight(t.from, t.to)
		return slot == nil || c.choice != protocol.Wait && !slices.ContainsFunc(slot, (*text).leased)
	case !c.awaits():
		return false
	case c.until == protocol.UntilRead:
		return !t.outstanding
	case t.reply != nil:
		return t.reply.readerID != 0 && (!t.reply.pending() || m.onOffer(t.reply))
	}
	return !t.outstanding && !t.read || c.neglected && !c.resumed && x.state == protocol.Idle && !x.judged
}

// grace is how long a send waits for the acknowledgement of a message that is being read.
const grace = 250 * time.Millisecond

// checkFarWaits requires that, with every packet delivered, no sender waits for a text that has been read or has ended.
func (m *model) checkFarWaits() {
	for _, c := range filter(m.commands, (*command).awaits) {
		t := c.text
		m.require(m.lossy || t.pending() || t.read && c.until == protocol.UntilAnswered, "%s waits for %s, which is not unread", c.name, t)
	}
}

// blocked reports whether a command waits for another session of its machine to act.
func (m *model) blocked(c *command) bool {
	if !c.waiting || c.target == nil || c.target.machine != c.by.machine {
		return false
	}
	return c.rests || c.awaits() && (c.text.reply == nil || c.until == protocol.UntilRead) || c.parked() && c.choice == protocol.Wait
}

// stuck is blocked, except where a reader is at work on the message that the command waits for.
func (m *model) stuck(c *command) bool {
	beingRead := c.parked() && slices.ContainsFunc(m.inFlight(c.by, c.target), (*text).leased)
	return m.blocked(c) && !c.excused && !beingRead
}

// distance returns the fewest waits that lead from one session to another, or 0 if none do.
func (m *model) distance(from, to *session, counts func(*command) bool) int {
	waits, reached := filter(m.commands, counts), []*session{from}
	for n := 1; n <= len(m.sessions); n++ {
		for _, c := range filter(waits, func(c *command) bool { return slices.Contains(reached, c.by) }) {
			reached = append(reached, c.target)
		}
		if slices.Contains(reached, to) {
			return n
		}
	}
	return 0
}

// confirmDeadlock requires that the refused wait would have closed a circle of sessions, none of which has a reader.
func (m *model) confirmDeadlock(c *command) {
	waits := c.rests || c.until != "" || c.choice == protocol.Wait
	n := m.distance(c.target, c.by, func(other *command) bool { return m.blocked(other) && !m.hasReader(other.by) })
	m.require(waits && n > 0 && !m.hasReader(c.by), "%s got deadlock, and closes no circle", c.name)
	m.sawIf(n > 1, "circle of three refused")
}
