package heap

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

func TestTheLimitFollowsWhatIsLive(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	t.Setenv("GOGC", "")
	until := func(least, most int64) {
		t.Helper()
		for late := time.Now().Add(time.Minute); ; runtime.GC() {
			limit := debug.SetMemoryLimit(-1)
			if least <= limit && limit <= most {
				return
			}
			if time.Now().After(late) {
				t.Fatalf("the limit is %d, and not from %d to %d", limit, least, most)
			}
		}
	}
	Limit()
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	if metrics.Read(percent); percent[0].Value.Uint64() != 400 {
		t.Errorf("a small heap has room for %d%%", percent[0].Value.Uint64())
	}
	until(lowestLimit, lowestLimit)
	text := make([]byte, 400<<20)
	until(400<<20+leastRoom, 450<<20)
	runtime.KeepAlive(text)
	until(lowestLimit, lowestLimit)
}

func TestAHeapOfPointersMayDoubleAsUsual(t *testing.T) {
	if limit := (usage{live: 1 << 30, pointers: 1 << 30}).limit(); limit < 2<<30 {
		t.Errorf("the limit is %d", limit)
	}
}

func TestOnlyASmallHeapGetsMoreRoom(t *testing.T) {
	for live, want := range map[uint64]int{0: 400, 4 << 20: 400, 8 << 20: 200, 16 << 20: 100, 1 << 30: 100} {
		if got := (usage{live: live}).percent(); got != want {
			t.Errorf("with %d bytes live, the room is %d%%, and not %d%%", live, got, want)
		}
	}
}
