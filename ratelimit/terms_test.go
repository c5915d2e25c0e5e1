package ratelimit

import (
	"testing"
	"time"
)

func TestAChainPassesUpToTheLimitAndNoFurther(t *testing.T) {
	for depth, want := range []bool{true, true, true, true, false, false} {
		if hop, ok := Next(depth, 4); hop != depth+1 || ok != want {
			t.Errorf("from depth %d: hop %d, passes %t", depth, hop, ok)
		}
	}
}

func TestADepthReturnsToZeroOnlyAfterItsReset(t *testing.T) {
	d := Depth{Hops: 3, Since: time.Unix(1e9, 0)}
	for _, c := range []struct {
		quiet, reset time.Duration
		want         int
	}{{time.Minute - 1, time.Minute, 3}, {time.Minute, time.Minute, 0}, {time.Hour, 0, 3}} {
		if got := d.At(d.Since.Add(c.quiet), c.reset); got != c.want {
			t.Errorf("after %s with a reset of %s: depth %d, want %d", c.quiet, c.reset, got, c.want)
		}
	}
}

func TestTheTermsOfEachKindOfMessage(t *testing.T) {
	for _, c := range []struct {
		message Message
		depth   int
		want    Terms
	}{
		{Message{}, 1, Terms{Hop: 2, Weight: 2}},
		{Message{Asks: true}, 1, Terms{Hop: 2, Weight: 2}},
		{Message{Answers: true}, 1, Terms{Hop: 2, AnyDepth: true, Free: true}},
		{Message{Answers: true}, 4, Terms{Hop: 4, AnyDepth: true, Free: true}},
		{Message{Answers: true, Asks: true}, 1, Terms{Hop: 2, Weight: 2}},
		{Message{Progress: true}, 1, Terms{Hop: 2}},
		{Message{Progress: true, Asks: true}, 1, Terms{Hop: 2, Weight: 2}},
		{Message{Asks: true, AsksBack: true}, 2, Terms{Hop: 2, AnyDepth: true}},
		{Message{ToPerson: true}, 4, Terms{Hop: 4, AnyDepth: true}},
		{Message{Attended: true}, 4, Terms{Hop: 1, Weight: 1, AnyDepth: true, Free: true}},
	} {
		if got := c.message.Terms(c.depth, 4); got != c.want {
			t.Errorf("%+v from depth %d: %+v, want %+v", c.message, c.depth, got, c.want)
		}
	}
}
