// Package ratelimit holds the arithmetic of relay's guards: pair slots, hop
// depth and token buckets. It does no I/O and has no clock: time is an argument.
package ratelimit

import (
	"time"

	"golang.org/x/time/rate"
)

// Rate is a token bucket's size and the tokens it gains each second. A
// PerSecond of zero is no limit.
type Rate struct {
	PerSecond float64
	Burst     int
}

// Bucket limits one sender. The zero Bucket is full.
type Bucket struct {
	limiter *rate.Limiter
}

// Delay returns how long after now a token will be there. It takes none.
func (b *Bucket) Delay(r Rate, now time.Time) time.Duration {
	if r.PerSecond == 0 || b.limiter == nil {
		return 0
	}
	missing := 1 - b.limiter.TokensAt(now)
	if missing <= 0 {
		return 0
	}
	return time.Duration(missing/r.PerSecond*float64(time.Second)) + 1
}

// Take removes a token.
func (b *Bucket) Take(r Rate, now time.Time) {
	if r.PerSecond == 0 {
		return
	}
	if b.limiter == nil {
		b.limiter = rate.NewLimiter(rate.Limit(r.PerSecond), r.Burst)
	}
	b.limiter.ReserveN(now, 1)
}
