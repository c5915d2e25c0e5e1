package speed

import (
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/relay/relay/integration/rig"
)

// leaveUnread sends as many copies of a text as the default max_pending_bytes takes,
// each on a pair of its own, and returns how long each send took.
func leaveUnread(w *rig.World, text string, senders int) samples {
	const readers, pending = 64, 256 << 20
	for i := range readers {
		_ = w.Client("web", fmt.Sprint("r", i)).Close()
	}
	times := make(samples, pending/len(text))
	var next atomic.Int64
	var sending sync.WaitGroup
	for range senders {
		sending.Go(func() {
			for from := int(next.Add(1) - 1); from*readers < len(times); from = int(next.Add(1) - 1) {
				sender := w.Client("api", fmt.Sprint("s", from))
				for n := from * readers; n < min((from+1)*readers, len(times)); n++ {
					times[n] = timed(func() {
						if _, err := sender.Send(w.T.Context(), fmt.Sprint("r", n%readers), text); err != nil {
							w.T.Error(err)
						}
					})
				}
				_ = sender.Close()
			}
		})
	}
	sending.Wait()
	return times
}

func BenchmarkUnread(b *testing.B) {
	for _, senders := range []int{1, 16} {
		w := world(b)
		peak := func(what, beside string) {
			broker, _ := w.Broker()
			row(what, fmt.Sprintf("%.0f MiB", memory(w, broker.PID, "VmHWM")), beside, "320 MiB")
		}
		times := leaveUnread(w, large, senders)
		peak(fmt.Sprintf("peak memory while 256 MiB of unread text is sent, %d at a time", senders), "a send takes "+ms(times.median()))
		for _, end := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
			w.Signal(end)
			start := command(w, "web", "recv")()
			w.Run("api", "doctor") // It makes a checkpoint, and reads every row.
			peak(fmt.Sprintf("the same, in the next broker after one is %s", end), "it starts in "+ms(start))
		}
	}
}
