package sim

import (
	"time"

	"github.com/relay/relay/protocol"
)

// A bucket is kept as the time at which it will be full again.
type bucket struct{ full time.Time }

// tokenTime is how long x takes to gain one token.
func (x *session) tokenTime() time.Duration {
	if x.agent {
		return time.Duration(float64(time.Second) / agentRate)
	}
	return time.Duration(float64(time.Second) / shellRate)
}

// outOfTokens judges a request that got a code. At the very moment when a token is due, either outcome is right.
func (x *session) outOfTokens(now time.Time, code protocol.Code) bool {
	delay := x.full.Sub(now.Add((burst - 1) * x.tokenTime()))
	return delay > 0 || delay == 0 && code == protocol.RateLimited
}

func (x *session) takeToken(now time.Time) {
	if x.full.Before(now) {
		x.full = now
	}
	x.full = x.full.Add(x.tokenTime())
}
