package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/relay/relay/protocol"
)

func (s *simulation) send() {
	from, to := s.someone(), s.someone()
	if from == to && !s.oneIn(8) {
		to = s.cast[(slices.Index(s.cast, from)+1)%len(s.cast)]
	}
	s.post(&command{by: from, target: to}, "to="+to.addressFor(from))
}

// reply answers one of the latest messages that a session has seen.
func (s *simulation) reply() {
	seen := filter(s.texts, func(t *text) bool { return t.shown && t.from != nil && (t.reply == nil || s.oneIn(4)) })
	if t := pick(s, seen[max(0, len(seen)-4):]...); t != nil {
		s.post(&command{by: t.to, target: t.from, id: t.readerID}, "reply_to="+t.readerID.String())
	}
}

// post sends a text that no other message has, so that the model can follow it wherever it goes.
func (s *simulation) post(c *command, address string) {
	t := &text{words: fmt.Sprint("x", s.serial), from: c.by, to: c.target, question: s.oneIn(3) && (c.id == 0 || s.oneIn(2))}
	c.text, c.newChain, c.ttl = t, s.oneIn(12), pick(s, 24*time.Hour, 24*time.Hour, time.Minute)
	c.choice = pick(s, protocol.Fail, protocol.Append, protocol.Append, protocol.Append, protocol.Replace, protocol.Wait)
	if c.choice == protocol.Wait && c.id != 0 && t.remote() && s.unread(c.by, c.id) != nil {
		c.choice = protocol.Append // One packet could free the slot and add to that message, and the model cannot see in which order.
	}
	if t.question && !s.oneIn(3) {
		c.until = protocol.UntilAnswered
	} else if s.oneIn(6) {
		c.until = protocol.UntilRead
	}
	if c.until != "" || c.choice == protocol.Wait {
		c.timeout = s.someTimeout()
	}
	line := fmt.Sprintf("send %s text=%s key=%[2]s if_pending=%s ttl_ms=%s", address, t.words, c.choice, c.ttl) + flagIf(t.question, "ask") + flagIf(c.newChain, "new_chain")
	s.run(c, "%s%s", line, flagIf(c.until != "", "until="+string(c.until)))
	if t.senderID != 0 && t.stopped == "" {
		s.retry = func() { s.run(&command{by: c.by, text: t, retry: true}, "%s", line) }
	}
}

func (s *simulation) repeat() {
	if s.retry != nil {
		s.retry()
	}
}

func (s *simulation) read() {
	c := &command{by: s.someone(), peek: s.oneIn(8), blocks: s.oneIn(6)}
	if c.blocks {
		c.timeout = s.someTimeout()
	}
	verb := "recv"
	if !c.peek {
		verb, c.oneJob = pick(s, "read", "read", "recv"), s.oneIn(4)
		c.renew = verb == "recv" && s.oneIn(2)
	}
	s.asksForMail(c.by)
	s.run(c, "%s call=%d", verb+flagIf(c.peek, "peek")+flagIf(c.blocks, "wait")+flagIf(c.oneJob, "one_job")+flagIf(c.renew, "renew"), s.serial+1)
}

// endLease has a reader that holds messages go on with them.
func (s *simulation) endLease() {
	c := pick(s, filter(s.commands, func(c *command) bool { return s.leasedTo(c) != nil })...)
	if c == nil || s.oneIn(2) {
		return
	}
	var ids []string
	for _, t := range s.leasedTo(c) {
		ids = append(ids, t.readerID.String())
	}
	ids = slices.Compact(ids)
	switch {
	case c.renew && s.oneIn(2):
		s.step("%s renew %s", c.name, strings.Join(ids, " "))
	case s.oneIn(4) && !c.outOfSight():
		s.step("%s release ids=[%s]", c.name, strings.Join(ids, ","))
	default:
		s.step("%s ack %s", c.name, strings.Join(ids, " "))
	}
}

func (s *simulation) cancel() {
	if t := pick(s, filter(s.texts, func(t *text) bool { return t.outstanding })...); t != nil {
		s.run(&command{by: t.from, target: t.to, id: t.senderID}, "cancel id=%s", t.senderID)
	}
}

func (s *simulation) decideHeld() {
	if t := pick(s, filter(s.pending(), func(t *text) bool { return t.held })...); t != nil {
		s.decide(pick(s, "approve", "approve", "deny"), t)
	}
}

func (s *simulation) decide(verb string, t *text) {
	s.decided(t, verb == "approve")
	s.run(&command{by: s.owners[t.to.machine]}, "%s id=%s", verb, t.readerID)
}

func (s *simulation) wait() {
	if by, target := s.someone(), s.someone(); by.machine == target.machine {
		s.run(&command{by: by, target: target, rests: true, timeout: s.someTimeout()}, "wait name=%s", target.addressFor(by))
	}
}

// resume takes up a sender's wait that a restart has cut.
func (s *simulation) resume() {
	old := pick(s, s.resumable...)
	s.resumable = filter(s.resumable, func(c *command) bool { return c != old })
	if old == nil || old.text.reply != nil || old.text.ended != "" || old.text.remote() {
		return
	}
	s.saw("await resumed")
	s.asksForMail(old.by)
	t := old.text
	s.run(&command{by: old.by, target: old.target, text: t, resumed: true, until: old.until, timeout: old.timeout}, "await id=%s appends=%d until=%s", t.senderID, t.mark, old.until)
}
