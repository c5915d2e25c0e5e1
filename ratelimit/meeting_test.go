package ratelimit

import (
	"testing"

	"github.com/relay/relay/protocol"
)

func TestWhatBecomesOfASendAtEachStateOfItsSlot(t *testing.T) {
	// Each row has the action at a slot that is Free, Unread, Leased and Overdue.
	for name, c := range map[string]struct {
		send Meeting
		want [4]Action
	}{
		"no choice": {Meeting{}, [4]Action{Take, Refuse, Linger, Refuse}},
		"wait":      {Meeting{Choice: protocol.Wait}, [4]Action{Take, Block, Block, Block}},
		"append":    {Meeting{Choice: protocol.Append, Fits: true}, [4]Action{Take, Join, Linger, Take}},
		"replace":   {Meeting{Choice: protocol.Replace}, [4]Action{Take, Evict, Linger, Refuse}},

		"append to what is partly read": {Meeting{Choice: protocol.Append, Fits: true, PartlyRead: true}, [4]Action{Take, Take, Linger, Take}},
		"replace an unseen answer":      {Meeting{Choice: protocol.Replace, Fits: true, HoldsAnswer: true}, [4]Action{Take, Join, Linger, Take}},
		"no choice at an unseen answer": {Meeting{Fits: true, HoldsAnswer: true}, [4]Action{Take, Refuse, Linger, Refuse}},

		"an answer":                      {Meeting{Answers: true, Fits: true}, [4]Action{Take, Join, Linger, Take}},
		"an answer that would replace":   {Meeting{Choice: protocol.Replace, Answers: true, Fits: true}, [4]Action{Take, Join, Linger, Take}},
		"an answer that does not fit":    {Meeting{Answers: true}, [4]Action{Take, Take, Take, Take}},
		"an answer whose asker is there": {Meeting{Answers: true, AskerWaits: true}, [4]Action{Take, Pass, Pass, Pass}},

		"from another machine":         {Meeting{CannotWait: true}, [4]Action{Take, Refuse, Refuse, Refuse}},
		"append from another machine":  {Meeting{Choice: protocol.Append, Fits: true, CannotWait: true}, [4]Action{Take, Join, Take, Take}},
		"replace from another machine": {Meeting{Choice: protocol.Replace, CannotWait: true}, [4]Action{Take, Evict, Take, Take}},
	} {
		for slot, want := range c.want {
			c.send.Slot = Slot(slot)
			if got := c.send.Decide(); got != want {
				t.Errorf("%s, at slot %d: the action is %d, want %d", name, slot, got, want)
			}
		}
	}
}
