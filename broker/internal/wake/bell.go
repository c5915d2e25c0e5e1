package wake

import "time"

const (
	// MaxRings is how many rings may go unanswered before relay waits for new mail.
	MaxRings = 3
	// ringBatch is how long a ring to an idle agent also stands for mail that follows it.
	ringBatch = 5 * time.Second
)

// phase is where a doorbell stands.
//
//	quiet ──mail──▶ rung ──idle again, MaxRings in all──▶ givenUp
//	  │              │ the ring failed
//	  └──no inbox──▶ awaitingHook ──a hook carries it──▶ rung
//
// Reading, or the end of the mail that was rung for, leads back to quiet. New mail starts the count again.
type phase int

const (
	quiet phase = iota
	rung
	awaitingHook
	givenUp
)

// bell is an agent's doorbell since it last read its mail. The zero bell is quiet.
type bell struct {
	// news is set by new mail, and wentIdle by the end of a turn, until decide has seen them.
	news, wentIdle bool
	// unanswered counts the rings since the last new mail. The latest was at rungAt.
	unanswered int
	rungAt     time.Time
	// forHook is set while a ring waits for a hook to carry it.
	forHook bool
	// mention is set while a hook is to tell of quiet mail, which starts no turn.
	mention bool
	// unfinished counts the rings for mail that was begun and given back.
	unfinished int
}

// situation is what the bell has to know of its agent.
type situation struct {
	now time.Time
	// hasMail is set if any is on offer that is not quiet, and reachable if the agent runs and may use relay.
	hasMail, reachable, idle bool
	// hasAnyMail counts quiet mail too.
	hasAnyMail bool
	// hasInbox is set if it can be rung directly, and holdsRings if its host keeps each ring for approval.
	hasInbox, holdsRings bool
}

func (b *bell) phase() phase {
	switch {
	case b.unanswered >= MaxRings:
		return givenUp
	case b.forHook:
		return awaitingHook
	case b.unanswered > 0:
		return rung
	}
	return quiet
}

// decide reports whether to ring now: once for a batch of mail, and again each time the agent goes idle without reading it.
func (b *bell) decide(s situation) bool {
	news, wentIdle := b.news, b.wentIdle
	b.news, b.wentIdle = false, false
	b.mention = b.mention && s.hasAnyMail && !s.idle
	if !s.hasMail {
		b.unanswered = 0 // The messages behind the last ring are gone, so new mail needs a new ring.
		return false
	}
	if !news && !wentIdle || !s.reachable {
		return false
	}
	if news && !wentIdle && b.standsForMore(s) {
		b.unanswered = 1
		return false
	}
	if news {
		b.unanswered = 0
	}
	if b.phase() == givenUp || b.unanswered > 0 && s.holdsRings { // A held ring is not lost, and each one asks the user again.
		return false
	}
	b.forHook = b.forHook || !s.hasInbox
	return s.hasInbox
}

// standsForMore reports whether the last ring will lead the agent to new mail too.
func (b *bell) standsForMore(s situation) bool {
	return b.unanswered > 0 && b.unanswered < MaxRings && (!s.idle || s.now.Sub(b.rungAt) < ringBatch)
}

// hookRings reports whether a hook that can speak to the model is to carry a ring. Taking an
// answer silences the bell, so where only hooks ring, mail may be left that no ring stands for.
// A hook is no way round a host that holds rings.
func (b *bell) hookRings(s situation) bool {
	neverRung := !s.hasInbox && b.unanswered == 0 && s.reachable
	mentions := b.mention && s.hasAnyMail && s.reachable
	return !s.holdsRings && ((b.forHook || neverRung) && s.hasMail || mentions && !s.hasMail)
}

func (b *bell) rang(now time.Time) {
	b.unanswered++
	b.rungAt, b.forHook, b.mention = now, false, false
}

// took notes that the agent has taken mail, which answers every ring so far.
func (b *bell) took() { *b = bell{unfinished: b.unfinished} }

// gaveBack notes that an idle agent has left a long message half read. It is rung again, but not for ever.
func (b *bell) gaveBack() {
	if b.unfinished < MaxRings-1 {
		b.unfinished++
		b.wentIdle = true
	}
}
