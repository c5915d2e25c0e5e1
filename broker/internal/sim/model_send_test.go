package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/envelope"
	"github.com/relay/relay/protocol"
)

// A text is what one accepted send carried. A message is the texts that have one id.
type text struct {
	words string
	// from is nil for a notice from relay.
	from, to *session
	// senderID is its message on the sender's machine, and readerID on the reader's, once it is there.
	senderID, readerID envelope.ID
	// mark is how many texts had joined its message, with this one.
	mark int
	// expires is later than ownExpiry for a remote text that joined one with more time.
	expires, ownExpiry time.Time
	// outstanding is set while the sender's machine lists it as unread.
	outstanding bool

	question bool
	// reply is the first reply to it, and answers the question whose first reply it is.
	reply, answers *text
	// direct is set for an answer that went past an unread message to a waiting asker.
	direct bool
	// noReceipt is set for an answer that was sent though its wait was refused.
	noReceipt bool

	// shown is set once its recipient has seen it, taken once it has been under a lease, and read once that is acknowledged.
	held, shown, taken, read bool
	reader                   *command
	// ended is how it ended unread. withdrawals are the ends that its sender has asked another machine for.
	ended       envelope.State
	withdrawals []envelope.State
	hops

	// These are of a notice. opening is as much of it as fits into a message.
	opening        string
	outlivedBroker bool
	news
}

func (t *text) String() string { return t.words }
func (t *text) remote() bool   { return t.from != nil && t.from.machine != t.to.machine }
func (t *text) pending() bool  { return t.readerID != 0 && !t.read && t.ended == "" }
func (t *text) leased() bool   { return t.reader != nil }
func (t *text) isAnswer() bool { return t.answers != nil }

func (m *model) pending() []*text { return filter(m.texts, (*text).pending) }

// message returns the texts that have an id in a session's inbox.
func (m *model) message(to *session, id envelope.ID) []*text {
	return filter(m.texts, func(t *text) bool { return t.to == to && t.readerID == id })
}

// unread returns those of them that have not been read and have not ended.
func (m *model) unread(to *session, id envelope.ID) []*text {
	return filter(m.message(to, id), (*text).pending)
}

// inFlight returns the unread texts of the message that has a local pair's slot.
func (m *model) inFlight(from, to *session) []*text {
	for _, t := range slices.Backward(m.pending()) {
		if t.from == from && t.to == to && !t.direct && t.reply == nil {
			return m.unread(to, t.readerID)
		}
	}
	return nil
}

// repliedTo returns the text that a reply to a message is about: its oldest open question, or else its last.
func (m *model) repliedTo(c *command) *text {
	received := filter(m.message(c.by, c.id), func(t *text) bool { return t.ended == "" && !t.held })
	if c.id == 0 || received == nil {
		return nil
	}
	if slices.ContainsFunc(received, (*text).leased) {
		received = filter(received, func(t *text) bool { return t.read || t.leased() })
	}
	if open := filter(received, func(t *text) bool { return t.question && t.reply == nil }); open != nil {
		return open[0]
	}
	return received[len(received)-1]
}

func (m *model) sendReplied(c *command, code protocol.Code, answer []byte) {
	t := c.text
	if c.retry {
		m.require(code == "" && result[protocol.Receipt](answer).ID == t.senderID, "the retry of %s got %s", t, answer)
		return
	}
	m.expire()
	parent := m.repliedTo(c)
	if parent != nil && parent.reply != nil {
		parent = nil // Only a first reply is special.
	}
	if parent != nil && parent.question {
		t.answers = parent
	}
	causes := m.priceSend(c, parent, code)
	causes[protocol.SelfMessage] = t.from == t.to
	causes[protocol.Forbidden] = !t.from.reaches(t.to) || t.from.agent && c.newChain
	causes[protocol.Refused] = !t.remote() && (t.to.inbound == protocol.InboundRefuse || t.question && !t.to.reaches(t.from))
	switch code {
	case protocol.InFlight, protocol.TooLarge:
		causes[code] = m.slotRefuses(c, code)
	case protocol.UnknownMessage:
		causes[code] = c.id != 0 && m.repliedTo(c) == nil
	case protocol.UnknownSession: // A container is not told what is beyond its reach.
		causes[code] = t.from.container && !t.from.reaches(t.to)
	}
	if t.noReceipt {
		m.require(t.isAnswer(), "%s got deadlock and was sent, though it is no answer", t)
		m.accepted(c, parent, m.receiptOf(t, decodeJSON[reply](answer).Error))
	} else if m.judge(c, code, causes) {
		m.accepted(c, parent, result[protocol.Receipt](answer))
	} else if m.stopsQuestion(c, parent, code) {
		m.accepted(c, parent, m.receiptOf(t, decodeJSON[reply](answer).Error))
	}
}

// receiptOf returns the receipt for an answer whose sender got a refusal, which names the answer's message.
func (m *model) receiptOf(t *text, refusal *protocol.Error) protocol.Receipt {
	id := refusal.Sent
	r := protocol.Receipt{Appended: slices.ContainsFunc(m.texts, func(old *text) bool { return old.from == t.from && old.senderID == id })}
	r.ID, r.From, r.To = id, t.from.name, t.to.addressFor(t.from)
	return r
}

func (m *model) slotRefuses(c *command, code protocol.Code) bool {
	t := c.text
	slot := m.inFlight(t.from, t.to)
	if t.remote() {
		slot = filter(m.texts, func(old *text) bool { return old.from == t.from && old.to == t.to && old.outstanding })
	}
	switch {
	case slot == nil || t.isAnswer():
		return false
	case code == protocol.TooLarge:
		return len(joinWords(append(slot, t))) > maxBytes
	}
	return c.choice == protocol.Fail || c.choice == protocol.Replace && slices.ContainsFunc(slot, (*text).leased)
}

func (m *model) accepted(c *command, parent *text, r protocol.Receipt) {
	t, machine := c.text, c.by.machine
	m.require(t.from.isAt(r.From, machine) && t.to.isAt(r.To, machine), "the receipt of %s is from %s to %s", t, r.From, r.To)
	m.require(r.Appended || r.ID > m.lastID[machine], "the id %s is used again", r.ID)
	m.lastID[machine] = max(m.lastID[machine], r.ID)
	t.senderID, t.mark, t.expires, t.outstanding = r.ID, r.Appends, m.now.Add(c.ttl), true
	t.ownExpiry = t.expires
	c.excused = t.isAnswer() && m.askerWaits(t.answers)
	m.chargeSend(c, r)
	m.sawIf(r.Appended, "text appended")
	m.sawIf(r.Replaces != 0, "text replaced")
	m.sawIf(c.waited && c.choice == protocol.Wait, "send waited for its slot")
	if t.remote() {
		m.sentRemote(c)
	} else {
		m.checkSlot(c, r)
		m.arrive(t, r.ID)
	}
	m.require((r.State == envelope.Held) == t.held && r.State.Pending() || r.Appended || t.stopped != "" || t.noReceipt, "the receipt says that %s is %s", t, r.State)
	m.texts, c.waiting = append(m.texts, t), c.until != ""
	m.excuseCircle(c)
	if parent == nil {
		return
	}
	parent.reply = t
	whole := m.message(parent.to, parent.readerID)
	if parent.pending() && m.onOffer(parent) && (parent.question || len(whole) == 1) {
		m.saw("read by a reply")
		parent.read = true
	}
}

// sentRemote notes what a text does to the earlier ones of its pair. The other machine
// may know of one in flight that this one does not, since it was sent to another spelling.
func (m *model) sentRemote(c *command) {
	t := c.text
	for _, old := range filter(m.texts, func(old *text) bool { return old.from == t.from && old.to == t.to }) {
		if old.senderID == t.senderID && old.expires.After(t.expires) {
			t.expires = old.expires
		}
		if old.senderID != t.senderID && c.choice == protocol.Replace {
			old.withdrawals = append(old.withdrawals, envelope.Replaced)
		}
	}
}

// checkSlot checks the rule of one message in flight, for a local send that was accepted.
func (m *model) checkSlot(c *command, r protocol.Receipt) {
	t := c.text
	slot := m.inFlight(t.from, t.to)
	if slot == nil {
		m.require(!r.Appended && r.Replaces == 0, "%s met a message that is not in flight", t)
		return
	}
	id, leased, hasAnswer := slot[0].readerID, slices.ContainsFunc(slot, (*text).leased), slices.ContainsFunc(slot, (*text).isAnswer)
	joins := t.isAnswer() || c.choice == protocol.Append || hasAnswer && (c.choice == protocol.Replace || c.choice == protocol.Fail && t.question && t.from.agent && t.to.agent)
	partlyRead := slices.ContainsFunc(m.message(t.to, id), func(old *text) bool { return old.read })
	fits := len(joinWords(append(slices.Clone(slot), t))) <= maxBytes
	switch {
	case r.Appended:
		m.require(r.ID == id && joins && fits && !leased, "%s should not have joined %s", t, r.ID)
	case r.Replaces != 0:
		m.require(r.Replaces == id && c.choice == protocol.Replace && !joins && !leased, "%s should not have replaced %s", t, r.Replaces)
		end(slot, envelope.Replaced)
	case t.isAnswer() && m.askerWaits(t.answers):
		t.direct = true
	default:
		m.require(joins && (leased || partlyRead) || t.isAnswer() && !fits, "%s is in flight beside %s", t, id)
		m.sawIf(leased, "send passed a reader")
	}
}

func (m *model) cancelReplied(c *command, code protocol.Code) {
	if c.by.machine != c.target.machine {
		m.judge(c, code, nil)
		for _, t := range filter(m.texts, func(t *text) bool { return t.from == c.by && t.senderID == c.id }) {
			t.withdrawals = append(t.withdrawals, envelope.Cancelled)
		}
		return
	}
	unread := m.unread(c.target, c.id)
	if m.judge(c, code, reasons{protocol.InFlight: slices.ContainsFunc(unread, (*text).leased)}) {
		end(unread, envelope.Cancelled)
	}
}

func end(texts []*text, as envelope.State) {
	for _, t := range texts {
		t.ended = as
	}
}

func joinWords(texts []*text) string {
	var words []string
	for _, t := range texts {
		words = append(words, t.words)
	}
	return strings.Join(words, "\n")
}
