package ratelimit

import "time"

// Depth is how far along a chain a session stands, and since when.
type Depth struct {
	Hops int
	// Since is the last delivery.
	Since time.Time
}

// At returns the depth at now for a session that returns to 0 after reset
// without a delivery. With a reset of zero it never does.
func (d Depth) At(now time.Time, reset time.Duration) int {
	if reset > 0 && now.Sub(d.Since) >= reset {
		return 0
	}
	return d.Hops
}

// Next returns the hop of a message sent from depth, and whether it may pass.
func Next(depth, maxHops int) (hop int, ok bool) { return depth + 1, depth < maxHops }
