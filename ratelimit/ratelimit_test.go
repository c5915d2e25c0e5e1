package ratelimit

import (
	"testing"
	"time"
)

func TestABucketAllowsItsBurstAndThenSaysHowLongToWait(t *testing.T) {
	var b Bucket
	r, now := Rate{PerSecond: 0.5, Burst: 3}, time.Unix(1e9, 0)
	for range r.Burst {
		if d := b.Delay(r, now); d != 0 {
			t.Fatalf("within the burst, the delay is %s", d)
		}
		b.Take(r, now)
	}
	d := b.Delay(r, now)
	if d.Round(time.Millisecond) != 2*time.Second || b.Delay(r, now.Add(d/2)) == 0 || b.Delay(r, now.Add(d)) != 0 {
		t.Fatalf("the delay of %s is not the time to wait", d)
	}
}
