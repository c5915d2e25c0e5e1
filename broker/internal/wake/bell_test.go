package wake

import (
	"strings"
	"testing"
	"time"
)

// events are what can happen to a bell. "hook" is not among them, since it asks the bell and changes nothing.
var events = map[string]func(*bell, *situation){
	"mail":     func(b *bell, s *situation) { b.news, s.hasMail = true, true },
	"busy":     func(_ *bell, s *situation) { s.idle = false },
	"idle":     func(b *bell, s *situation) { b.wentIdle, s.idle = true, true },
	"later":    func(_ *bell, s *situation) { s.now = s.now.Add(ringBatch) },
	"read":     func(b *bell, s *situation) { b.took(); s.hasMail = false },
	"readSome": func(b *bell, _ *situation) { b.took() },
	"giveBack": func(b *bell, s *situation) { b.gaveBack(); s.hasMail = true },
	"cancel":   func(_ *bell, s *situation) { s.hasMail = false },
	"failed":   func(b *bell, _ *situation) { b.forHook = true },
	"noInbox":  func(_ *bell, s *situation) { s.hasInbox = false },
	"holds":    func(_ *bell, s *situation) { s.holdsRings = true },
	"offline":  func(_ *bell, s *situation) { s.reachable = false },
}

func TestWhenABellRings(t *testing.T) {
	// An event that rings is marked with "!". The agent begins idle, with an inbox.
	for name, c := range map[string]struct {
		script string
		end    phase
	}{
		"once for a batch":                  {"mail! mail mail hook", rung},
		"again for mail after the batch":    {"mail! later mail!", rung},
		"once while busy":                   {"busy mail! later mail", rung},
		"three times, and then no more":     {"mail! idle! idle! idle later", givenUp},
		"new mail starts the count again":   {"mail! idle! idle! mail! idle! idle! idle", givenUp},
		"so does mail within a batch":       {"mail! idle! mail idle! idle! idle", givenUp},
		"reading answers the ring":          {"mail! read idle mail! read", quiet},
		"withdrawn mail leaves no ring":     {"mail! cancel mail! cancel", quiet},
		"not for ever for half-read mail":   {"mail! read giveBack! read giveBack! read giveBack", quiet},
		"a held ring is not repeated":       {"holds mail! idle", rung},
		"a hook carries a failed ring":      {"mail! failed hook! hook", rung},
		"a hook does not go round a hold":   {"holds mail! failed hook", awaitingHook},
		"with no inbox, only a hook rings":  {"noInbox hook mail hook! hook idle", awaitingHook},
		"a hook rings for what was left":    {"noInbox mail hook! readSome hook!", rung},
		"with an inbox, it leaves that":     {"mail! readSome hook", quiet},
		"never an agent that is not there":  {"offline mail idle", quiet},
		"nor through its hook, if it's off": {"offline noInbox mail hook", quiet},
	} {
		var b bell
		s := situation{now: time.Unix(1e9, 0), reachable: true, idle: true, hasInbox: true}
		for i, word := range strings.Fields(c.script) {
			event, want := strings.CutSuffix(word, "!")
			rings := b.hookRings(s)
			if event != "hook" {
				events[event](&b, &s)
				rings = b.decide(s)
			}
			if rings {
				b.rang(s.now)
			}
			if rings != want {
				t.Errorf("%s: at event %d of %q, rings is %t", name, i+1, c.script, rings)
			}
		}
		if b.phase() != c.end {
			t.Errorf("%s: it ends in phase %d, want %d", name, b.phase(), c.end)
		}
	}
}
