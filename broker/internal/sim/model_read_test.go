package sim

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// arrive puts a text into its recipient's inbox.
func (m *model) arrive(t *text, id envelope.ID) {
	joinsHeld := slices.ContainsFunc(m.unread(t.to, id), func(p *text) bool { return p.held })
	t.readerID, t.held, t.prompts = id, joinsHeld || t.from != nil && t.to.inbound == protocol.InboundHold, t.to.prompts
	m.sawIf(t.held, "text held")
}

// identify returns the texts of a message that was shown on its recipient's machine. That
// is how the model learns that a text has come from another machine, or from relay.
func (m *model) identify(to *session, shown envelope.Message) (texts []*text) {
	if shown.FromKind == envelope.Relay {
		if m.message(to, shown.ID) == nil {
			notice := &text{words: "the notice " + shown.ID.String(), opening: shown.Text, to: to, expires: m.now.Add(7 * 24 * time.Hour)}
			m.arrive(notice, shown.ID)
			m.texts, m.newNotices = append(m.texts, notice), append(m.newNotices, notice)
		}
		return m.message(to, shown.ID)
	}
	for words := range strings.SplitSeq(shown.Text, "\n") {
		i := slices.IndexFunc(m.texts, func(t *text) bool { return t.words == words })
		m.require(i >= 0, "%s has %q, which no accepted send had", shown.ID, words)
		t := m.texts[i]
		m.require(t.to == to && t.from.isAt(shown.From, to.machine), "%s is from %s to %s, and is shown to %s as from %s", t, t.from.name, t.to.name, to.name, shown.From)
		if t.readerID == 0 {
			m.checkArrival(t, m.texts[:i], m.texts[i+1:], shown.ID)
			m.arrive(t, shown.ID)
		}
		m.require(t.readerID == shown.ID && !slices.Contains(texts, t), "%s came in %s, and comes again in %s", t, t.readerID, shown.ID)
		m.require(slices.IsSortedFunc(append(texts, t), m.byAcceptance), "%s is out of order in %s", t, shown.ID)
		texts = append(texts, t)
	}
	return texts
}

func (m *model) byAcceptance(a, b *text) int {
	return slices.Index(m.texts, a) - slices.Index(m.texts, b)
}

// checkArrival applies the receiving machine's rules to a text from another.
func (m *model) checkArrival(t *text, earlier, later []*text, id envelope.ID) {
	m.require(t.to.inbound != protocol.InboundRefuse && (!t.question || t.to.reaches(t.from)), "%s arrived against its recipient's policy", t)
	samePair := func(other *text) bool { return other.from == t.from && other.to == t.to && other.readerID != 0 }
	for _, other := range filter(later, samePair) {
		// An answer to a waiting asker passes the pair's message, which later texts still join.
		passed := t.isAnswer() && slices.ContainsFunc(earlier, func(e *text) bool { return samePair(e) && e.readerID == other.readerID })
		m.require(other.readerID > id || other.isAnswer() || passed, "%s arrived after %s", t, other)
	}
	m.deferred = append(m.deferred, func() {
		for _, other := range filter(earlier, samePair) {
			excepted := slices.ContainsFunc(slices.Concat(m.message(t.to, id), m.message(t.to, other.readerID)), func(p *text) bool { return p.taken || p.read || p.isAnswer() })
			m.require(other.readerID == id || !other.pending() || excepted, "%s is in flight beside %s", t, other)
		}
	})
}

// onOffer reports whether an unread text is not held, and in a message that nobody is reading.
func (m *model) onOffer(t *text) bool {
	return t.pending() && !t.held && !slices.ContainsFunc(m.unread(t.to, t.readerID), (*text).leased)
}

// owed returns the texts that a reader must get now. What may just have been withdrawn, or is for a waiting asker, is not among them.
func (m *model) owed(x *session) []*text {
	return filter(m.texts, func(t *text) bool {
		return t.to == x && m.onOffer(t) && t.withdrawals == nil && (!t.isAnswer() || !m.askerWaits(t.answers))
	})
}

func (m *model) mailReplied(c *command, op string, answer []byte) {
	switch op {
	case "recv":
		m.received(c, result[protocol.Delivery](answer))
	case "ack":
		m.acknowledged(c)
	case "release":
		m.release(c)
	case "renew":
		m.require(len(result[protocol.Renewal](answer).Lost) == 0, "%s has lost a lease early", c.name)
		c.lapses, c.cut = m.now.Add(protocol.LeaseLife), false
	}
}

// decided takes the owner's decision on the held texts of a message.
func (m *model) decided(one *text, approved bool) {
	for _, t := range filter(m.unread(one.to, one.readerID), func(t *text) bool { return t.held }) {
		t.held = false
		if !approved {
			t.ended = envelope.Denied
		}
	}
}

func (m *model) received(c *command, d protocol.Delivery) {
	m.expire()
	var got []*text
	for _, shown := range d.Messages {
		texts := m.identify(c.by, shown)
		m.checkHop(shown, texts)
		m.sawIf(len(texts) < len(m.unread(c.by, shown.ID)), "read in part")
		got = append(got, texts...)
	}
	m.require(got != nil || !c.blocks, "%s stopped waiting without mail", c.name)
	m.require(slices.IsSortedFunc(got, func(a, b *text) int { return cmp.Compare(a.readerID, b.readerID) }), "%s got %v out of order", c.name, got)
	for _, t := range m.owed(c.by) {
		last := len(got) - 1
		comesLater := c.oneJob && got != nil && cmp.Or(cmp.Compare(t.readerID, got[last].readerID), m.byAcceptance(t, got[last])) > 0
		skipped := c.oneJob && got != nil && t.readerID != got[last].readerID && slices.ContainsFunc(got, func(g *text) bool { return g.readerID == t.readerID })
		m.require(slices.Contains(got, t) || comesLater || skipped, "%s got %v, and not %s", c.name, got, t)
	}
	m.hand(c, got, d.More > 0)
}

// hand gives texts to a reader, under a lease unless it only peeks.
func (m *model) hand(c *command, texts []*text, more bool) {
	for _, t := range texts {
		m.require(m.onOffer(t), "%s got %s, which is read, ended, held or another reader's", c.name, t)
	}
	for _, t := range texts {
		m.sawIf(t.taken, "read again after a lease")
		t.shown, c.by.readInTurn = true, true
		if !c.peek {
			t.reader, t.taken = c, true
		}
	}
	if c.renew {
		c.lapses = m.now.Add(protocol.LeaseLife)
	}
	if !c.peek || c.by.agent {
		m.delivered(c.by, texts, more)
	}
}

func (m *model) acknowledged(c *command) {
	for _, t := range m.leasedTo(c) {
		t.read, t.reader = true, nil
		m.sawIf(c.cut, "lease outlived its broker")
		m.sawIf(t.remote(), "read across machines")
		m.sawIf(t.to.container, "read by the container")
		m.sawIf(t.from == nil, "read from relay")
		m.sawIf(t.from != nil && t.from.container, "read from the container")
		m.sawIf(t.from != nil && t.from.repo != t.to.repo, "read across repositories")
	}
}

func (m *model) leasedTo(c *command) []*text {
	return filter(m.texts, func(t *text) bool { return t.reader == c })
}

func (m *model) release(c *command) {
	for _, t := range m.leasedTo(c) {
		t.reader = nil
	}
}

// asksForMail ends a container's leases from before a restart, unless they are renewed, since all its commands look alike.
func (m *model) asksForMail(x *session) {
	for _, c := range filter(m.commands, func(c *command) bool { return c.by == x && x.container && c.cut && !c.renew }) {
		m.release(c)
	}
}

func (m *model) lapseLeases() {
	for _, c := range m.commands {
		if !c.lapses.IsZero() && !m.now.Before(c.lapses) && m.leasedTo(c) != nil {
			m.saw("lease lapsed")
			m.release(c)
		}
	}
}

// expire ends each message that nobody is reading, once the time of all its texts is up.
func (m *model) expire() {
	for _, t := range filter(m.texts, func(t *text) bool { return t.pending() && !m.now.Before(t.expires) }) {
		unread := m.unread(t.to, t.readerID)
		if unread != nil && !slices.ContainsFunc(unread, func(p *text) bool { return p.leased() || m.now.Before(p.expires) }) {
			m.saw("text expired")
			end(unread, envelope.Expired)
		}
	}
}

// checkQueues requires a machine's unread mail to be exactly the model's.
func (m *model) checkQueues(machine string, queues []envelope.Message) {
	m.lapseLeases()
	var listed []*text
	var outgoing []string
	for _, shown := range queues {
		outgoing = append(outgoing, strings.Split(shown.Text, "\n")...)
		if i := slices.IndexFunc(m.sessions, func(x *session) bool { return x.machine == machine && x.isAt(shown.To, machine) }); i >= 0 {
			texts := m.identify(m.sessions[i], shown)
			held := slices.ContainsFunc(texts, func(t *text) bool { return t.held })
			m.require(held == (shown.State == envelope.Held), "%s is %s", shown.ID, shown.State)
			listed = append(listed, texts...)
		}
	}
	m.expire()
	for _, t := range filter(m.pending(), func(t *text) bool { return t.to.machine == machine && t.withdrawals != nil }) {
		if !slices.Contains(listed, t) && !t.leased() {
			t.ended = t.withdrawals[0]
		}
	}
	m.expire() // A text that was withdrawn may have kept others of its message from expiring.
	for _, t := range m.texts {
		if t.from != nil && t.from.machine == machine {
			t.outstanding = slices.Contains(outgoing, t.words)
		}
		if t.to.machine != machine {
			continue
		}
		isListed := slices.Contains(listed, t)
		m.require(isListed || !t.pending(), "%s is lost", t)
		m.require(t.pending() || !isListed, "%s is unread again", t)
	}
}

// checkHistory requires the sender's log to say what became of each text, once all mail has been read and all packets delivered.
func (m *model) checkHistory(machine string, log []envelope.Message) {
	for _, t := range filter(m.texts, func(t *text) bool { return t.from != nil && t.from.machine == machine }) {
		rows := filter(log, func(row envelope.Message) bool {
			stoppedQuestion := t.stopped != "" && row.Reason == string(t.stopped)
			return slices.Contains(strings.Split(row.Text, "\n"), t.words) && !stoppedQuestion
		})
		m.require(len(rows) == 1, "%s is in the log %d times", t, len(rows))
		m.require(!rows[0].State.Pending(), "%s is still %s", t, rows[0].State)
		switch state := rows[0].State; {
		case state.Read():
			m.require(t.read, "the log says that %s was read", t)
		case !t.remote():
			m.require(state == t.ended, "%s is %s in the log, and should be %s", t, state, cmp.Or(t.ended, envelope.Delivered))
		case !m.lossy:
			m.require(!t.read && m.mayEnd(t, state), "%s is %s in the log, and was read: %t", t, state, t.read)
		}
	}
}

// mayEnd reports whether there is cause for a remote text to end in a state.
func (m *model) mayEnd(t *text, state envelope.State) bool {
	return state == t.ended || slices.Contains(t.withdrawals, state) ||
		state == envelope.Expired && !m.now.Before(t.ownExpiry) || state == envelope.Refused && t.readerID == 0
}
