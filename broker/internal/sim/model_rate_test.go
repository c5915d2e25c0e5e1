package sim

import "time"

// A bucket is kept as the time at which it will be full again.
type bucket struct{ full time.Time }

// tokenTime is how long x takes to gain one token.
func (x *session) tokenTime() time.Duration {
	if x.agent {
		return time.Duration(float64(time.Second) / agentRate)
	}
	return time.Duration(float64(time.Second) / shellRate)
}

func (x *session) outOfTokens(now time.Time) bool {
	return x.full.Sub(now) > (burst-1)*x.tokenTime()
}

func (x *session) takeToken(now time.Time) {
	if x.full.Before(now) {
		x.full = now
	}
	x.full = x.full.Add(x.tokenTime())
}
