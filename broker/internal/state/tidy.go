package state

import (
	"maps"
	"time"

	"github.com/relay/relay/broker/internal/format1/record"
)

const (
	tidyEvery = 5 * time.Minute
	// sessionLife is how long a session with no mail and no activity is kept.
	sessionLife = 30 * 24 * time.Hour
	// activityStep is how far the stored time of a session's activity may lag.
	activityStep = time.Hour
)

func (s *State) tidyLater(d time.Duration) {
	s.after(d, func() {
		s.Tidy()
		s.tidyLater(tidyEvery)
	})
}

// Tidy drops what has outlived its use. It also stores the sessions' times of
// activity, which a request that changes nothing else does not.
func (s *State) Tidy() {
	now := s.now.UnixNano()
	for _, x := range s.sessions.Values() {
		if x.inUse() {
			x.activeAt = now
		}
		life := sessionLife
		if x.Helper != nil && x.Place.ID == 0 {
			life = keyLife // It never started, and only a retry can ask about it.
		}
		// Forgetting a session would lift its policy, since the name could come back without one.
		restricted := (x.Inbound != "" || x.Reach != "") && !x.Gone && !x.far()
		if now-x.activeAt > int64(life) && len(x.inbox) == 0 && !restricted {
			s.forget(x)
			continue
		}
		if x.activeAt-x.guard.ActiveAt > int64(activityStep) {
			s.putGuard(x.guard)
		}
		if x.keys.newest != nil && !s.fresh(x.keys.newest) {
			s.emit(record.Event{DropKeys: x.ID})
		}
		maps.DeleteFunc(x.refusals, func(_ refusalKey, last *record.Message) bool { return !s.recurs(last) })
	}
	s.tidyTasks()
	for _, m := range s.messages.Values() {
		if row := *m.Message; !row.State.Pending() && now-row.DeliveredAt > int64(s.settings.MessageTTL) {
			row.Open, row.Owed = false, false
			s.putMessage(row)
		}
	}
}
